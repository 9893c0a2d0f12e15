"""What is kept of the subsets' fits, and the one posterior that is combined from it."""

import json

import numpy as np
import xarray as xr

from neuromultiscale.models.diagnostics import Diagnostics
from neuromultiscale.models.varying import parameters, work
from neuromultiscale.models.varying.subsets import split
from neuromultiscale.models.varying.table import Frame
from neuromultiscale.samplers.varying.covariance import Rows, Structure

_WORST_SUBSETS = 0.05  # This share of them may fall short: each has little weight.


def typical_worst(fits: list[work.Fitted]) -> Diagnostics:
    r_hat, ess = np.swapaxes([fit.diagnostics for fit in fits], 0, 1)
    return Diagnostics(
        np.quantile(r_hat, 1 - _WORST_SUBSETS, axis=0, method="higher"),
        np.quantile(ess, _WORST_SUBSETS, axis=0, method="lower"),
    )


def as_subsets(rows: Rows, subset_of: np.ndarray, structure: Structure) -> list[work.Subset]:
    parts = split(rows, subset_of)
    return [work.Subset(own, structure, len(subset_of) / len(own.values)) for own in parts]


def record(rows: Rows, subset_of: np.ndarray, fits: list[work.Fitted]) -> xr.Dataset:
    by_draw = "subset", "chain", "draw"
    return xr.Dataset(
        {
            **{f"place_{n}": (("row", f"axis_{n}"), own) for n, own in enumerate(rows.places)},
            "fixed": (("row", "term"), rows.fixed),
            "value": ("row", rows.values),
            "group": ("row", rows.groups),
            "subset_of": ("row", subset_of),
            "parameters": ((*by_draw, "parameter"), np.array([fit.parameters for fit in fits])),
            "effects": ((*by_draw, "term"), np.array([fit.effects for fit in fits])),
            **typical_worst(fits).as_variables("parameter"),
        }
    )


def description(training: xr.Dataset) -> tuple[Frame, Structure]:
    structure = Structure(*json.loads(training.attrs["structure"]))
    return Frame.from_json(training.attrs["frame"]), structure


def _thinned(draws: np.ndarray, count: int) -> np.ndarray:
    """Of `count` draws from each subset in turn, `count` in all, with the moments of them all."""
    by_subset, places = draws.reshape(-1, count, draws.shape[1]), np.arange(count)
    some = by_subset[places * len(by_subset) // count, places]
    ratio = np.divide(draws.std(0), some.std(0), np.ones(draws.shape[1]), where=some.std(0) > 0)
    return draws.mean(axis=0) + (some - some.mean(axis=0)) * ratio


def combine(training: xr.Dataset, method: str) -> xr.Dataset:
    """The fixed effects are combined jointly, and so are the covariance's parameters."""
    (frame, structure), sizes = description(training), np.bincount(training["subset_of"].values)
    effects = training["effects"].values @ frame.to_units.T
    effects[..., -1] += frame.centre
    shape, pooled = effects.shape[1:3], []
    for draws in (effects, parameters.unbounded(training["parameters"].values, frame, structure)):
        draws = draws.reshape(len(sizes), -1, draws.shape[-1])
        result = work.combined(draws, method, sizes.sum() / sizes)
        pooled.append(_thinned(result, draws.shape[1]).reshape(*shape, -1))
    return xr.Dataset(
        {
            "coef": (("chain", "draw", "term"), pooled[0]),
            "covariance": (
                ("chain", "draw", "parameter"),
                parameters.bounded(pooled[1], structure),
            ),
        },
        {
            "chain": range(shape[0]),
            "draw": range(shape[1]),
            "term": frame.terms,
            "parameter": parameters.parameter_names(frame, structure),
        },
        {"combine": method},
    )
