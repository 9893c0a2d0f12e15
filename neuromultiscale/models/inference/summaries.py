"""Summaries of draws. Unless it says otherwise, a function takes a (draws, ...) array."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize.elementwise import find_root
from scipy.special import ndtr

from neuromultiscale.errors import choose
from neuromultiscale.models.core.outcomes import CLASS
from neuromultiscale.models.core.validation import check_between
from neuromultiscale.thresholds import INTERVAL_PROBABILITY, SELECTION_THRESHOLD

Bounds = tuple[np.ndarray, np.ndarray]  # Lower and upper.
STATISTICS = ("mean", "sd", "lower", "upper", "sign_probability")


def as_posterior(variables: Mapping[str, tuple[Any, ...]], **coords: Any) -> xr.Dataset:
    """Label (chain, draw, ...) arrays. Each comes first in a tuple, before its other dimensions."""
    arrays = {key: (("chain", "draw", *dims), values) for key, (values, *dims) in variables.items()}
    posterior = xr.Dataset(arrays)
    numbered = {dim: range(posterior.sizes[dim]) for dim in ("chain", "draw")}
    return posterior.assign_coords(numbered | coords)


def pooled(draws: xr.DataArray) -> np.ndarray:
    """Reshape (chain, draw, ...) as (draws, ...)."""
    return draws.to_numpy().reshape(draws.shape[0] * draws.shape[1], *draws.shape[2:])


def with_class(
    tables: Sequence[pd.DataFrame], labels: Sequence[Any], ignore_index: bool = True
) -> pd.DataFrame:
    """Stack a table for each class, under a first column that names it."""
    stacked = pd.concat(tables, ignore_index=ignore_index)
    stacked.insert(0, CLASS, np.repeat(labels, [len(table) for table in tables]))
    return stacked


def numbered_levels(n_levels: int) -> list[str]:
    return [f"level {number + 1}" for number in range(n_levels)]


def level_index(level: str | int, names: Sequence[str]) -> int:
    """Find a level by its name, or if the levels are numbered, by its number."""
    wanted = level if isinstance(level, str) else f"level {level}"
    return names.index(choose(wanted, names, "level"))


def tails(prob: float) -> tuple[float, float]:
    """Return the quantiles that bound a central interval."""
    check_between("prob", prob, 0, 1)
    return (1 - prob) / 2, (1 + prob) / 2


def interval(draws: np.ndarray, prob: float = INTERVAL_PROBABILITY) -> Bounds:
    """Return the equal-tailed credible interval."""
    lower, upper = np.quantile(draws, tails(prob), axis=0)
    return lower, upper


def mixture_quantile(means: np.ndarray, sds: np.ndarray, level: float) -> np.ndarray:
    """For each row of `means`, find a quantile of the equal mixture of normals."""
    sds = np.broadcast_to(sds, means.shape)

    def excess(value: np.ndarray, row: np.ndarray) -> np.ndarray:
        return ndtr((value[..., None] - means[row]) / sds[row]).mean(axis=-1) - level

    bracket = (means - 10 * sds).min(axis=1), (means + 10 * sds).max(axis=1)
    return find_root(excess, bracket, args=(np.arange(len(means)),), tolerances={"fatol": 1e-9}).x


def join_bounds(batches: Iterable[Sequence[np.ndarray]]) -> Bounds:
    """Concatenate the lower and upper bounds of one batch after another."""
    lower, upper = np.hstack(list(batches))
    return lower, upper


def stratified_uniforms(n_draws: int, seed: int = 0) -> np.ndarray:
    """Give each draw its own evenly spaced quantile, in a fixed random order."""
    return (np.random.default_rng(seed).permutation(n_draws) + 0.5) / n_draws


def summarise(draws: np.ndarray) -> dict[str, np.ndarray]:
    """Return moments, the credible interval, and the probabilities of inclusion and of the sign."""
    lower, upper = interval(draws)
    sign_probability = np.maximum((draws > 0).mean(axis=0), (draws < 0).mean(axis=0))
    return {
        "mean": draws.mean(axis=0),
        "sd": draws.std(axis=0, ddof=1),
        "lower": lower,
        "upper": upper,
        "inclusion": (draws != 0).mean(axis=0),
        "sign_probability": sign_probability,
        "selected": sign_probability >= SELECTION_THRESHOLD,
    }
