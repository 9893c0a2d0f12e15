"""The covariance's parameters in the user's units: given, and reported."""

from itertools import combinations
from typing import Any

import numpy as np

from neuromultiscale.errors import InputError, listing
from neuromultiscale.models.varying.table import Frame
from neuromultiscale.samplers.varying.covariance import Covariance, Structure


def _to_units(frame: Frame) -> np.ndarray:
    return frame.to_units[np.ix_(frame.varying, frame.varying)]


def _group_names(frame: Frame, structure: Structure) -> list[str]:
    """Slopes are for one SD of their predictor."""
    sets = [listing((frame.terms[term] for term in own), 2) for own in structure.group_terms[1:]]
    names = ["processes", "constants", *(f"slopes on {own}" for own in sets)]
    return [f"sd of group {name}" for name in names] * structure.has_groups


def given_parameters(given: Any, frame: Frame, structure: Structure) -> np.ndarray:
    """From the estimator's `covariance`."""
    count, ranges = structure.n_varying, [f"{domain.name}_range" for domain in frame.domains]
    keys = ["cross", *ranges, *["group_sds"] * structure.has_groups, "noise_sd"]
    if not isinstance(given, dict) or set(given) != set(keys):
        raise InputError(f"For this model, covariance must be a dict of {listing(keys)}.")
    try:
        cross = np.reshape(given["cross"], (count, count))
        loadings = np.linalg.solve(_to_units(frame), np.linalg.cholesky(cross))
        scaled = [
            np.broadcast_to(given[key], count + structure.has_groups) / domain.scale
            for key, domain in zip(ranges, frame.domains, strict=True)
        ]
        groups = np.reshape(given.get("group_sds", []), structure.n_group_sds) / frame.scale
        own = Covariance(loadings, np.transpose(scaled), groups, given["noise_sd"] / frame.scale)
        with np.errstate(divide="ignore", invalid="ignore"):
            parameters = structure.pack(own)
        if np.isfinite(parameters).all() and np.allclose(cross, cross.T, atol=0):
            return parameters
    except (ValueError, TypeError):
        pass
    raise InputError(
        f"In covariance, cross must be a positive definite {count} x {count} matrix, for "
        f"{listing(frame.terms[term] for term in frame.varying)}. The others must be positive, and "
        "a range is one number or one for each process."
        + f" group_sds is {listing(_group_names(frame, structure), 9)}."
        * structure.has_groups
    )


def parameter_names(frame: Frame, structure: Structure) -> list[str]:
    terms = [frame.terms[term] for term in frame.varying]
    processes = [*terms, *["groups"] * structure.has_groups]
    return [
        *(f"sd of {term}" for term in terms),
        *(f"correlation of {first} and {second}" for first, second in combinations(terms, 2)),
        *(f"{domain.name} range of {name}" for name in processes for domain in frame.domains),
        *_group_names(frame, structure),
        "noise sd",
    ]


def unbounded(parameters: np.ndarray, frame: Frame, structure: Structure) -> np.ndarray:
    """(..., parameters) as `parameter_names` has them: as logarithms, or for correlations z."""
    count = structure.n_varying
    below, (firsts, seconds) = np.tril_indices(count, -1), np.triu_indices(count, 1)
    loadings = np.exp(parameters[..., :count, None]) * np.eye(count)
    loadings[..., *below] = parameters[..., count : count + firsts.size]
    loadings = _to_units(frame) @ loadings
    sds = np.linalg.norm(loadings, axis=-1)
    correlations = (
        (loadings @ loadings.mT)[..., firsts, seconds] / sds[..., firsts] / sds[..., seconds]
    )
    scales = [domain.scale for domain in frame.domains] * (count + structure.has_groups)
    scales += [frame.scale] * (structure.n_group_sds + 1)
    rest = parameters[..., count + firsts.size :] + np.log(scales)
    return np.concatenate([np.log(sds), np.arctanh(correlations * (1 - 1e-12)), rest], axis=-1)


def bounded(values: np.ndarray, structure: Structure) -> np.ndarray:
    """From `unbounded` to SDs, correlations and ranges."""
    count, result = structure.n_varying, np.exp(values)
    own = np.s_[..., count : count * (count + 1) // 2]
    result[own] = np.tanh(values[own])
    return result
