"""Draws of the curves in the user's units, at each resolution, and for new subjects."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
import xarray as xr

from neuromultiscale.models.core.outcomes import ScaledOutcome
from neuromultiscale.models.design.bins import Bins, split_curves
from neuromultiscale.models.inference import summaries
from neuromultiscale.samplers.core.runner import Draws

SUBJECTS_AT_ONCE = 2000


def noise_variables(draws: Draws, y: ScaledOutcome) -> dict[str, tuple[Any, ...]]:
    """For the posterior: the SD of the errors, in each bin if it is uneven, and the outliers."""
    if not y.is_gaussian:
        return {}
    noise = y.scale * np.sqrt(draws["variance"])
    noise_sd = (noise, "bin") if noise.ndim == 3 else (noise,)
    return {"noise_sd": noise_sd, "n_outliers": (draws["n_outliers"],)}


def monomer_posterior(
    draws: Draws, covariates: Sequence[Bins], y: ScaledOutcome, n_levels: int
) -> xr.Dataset:
    """Every curve is centred."""
    curves = zip(split_curves(draws["curves"], covariates), covariates, strict=True)
    means = np.stack([curve @ bins.shares for curve, bins in curves], -1)
    effect = draws["curves"] - means.repeat([bins.n_bins for bins in covariates], -1)
    variables = {
        "intercept": (y.centre + y.scale * (draws["intercept"] + means.sum(-1)),),
        "effect": (y.scale * effect, "bin"),
        "n_pieces": (draws["number"], "covariate"),
        "slab_sd": (y.scale * draws["slab_sd"],),
        **noise_variables(draws, y),
    }
    names = [bins.name for bins in covariates]
    levels = summaries.numbered_levels(n_levels)
    return summaries.as_posterior(variables, module=levels, covariate=names)


def _at(curves: np.ndarray, bins: Bins, found: np.ndarray) -> np.ndarray:
    """Return (subjects, draws). Between two bins, the mean is interpolated.

    A jump may lie anywhere in that gap, so the draws take turns over its places. For what training
    never saw, they take turns over the bins.
    """
    known = np.nan_to_num(found)
    draws = np.arange(len(curves))
    turns = summaries.stratified_uniforms(len(curves))
    values = curves[draws, (known[:, None] + turns).astype(int)]
    means = np.interp(known, range(curves.shape[1]), curves.mean(axis=0))
    values[np.isnan(found)] = curves[draws, np.searchsorted(bins.shares.cumsum(), turns)]
    means[np.isnan(found)] = curves.mean(axis=0) @ bins.shares
    return values + (means - values.mean(axis=1))[:, None]


def summed_curves(
    curves: Sequence[np.ndarray], covariates: Sequence[Bins], found: Sequence[np.ndarray]
) -> Iterator[np.ndarray]:
    """Yield (subjects, draws) batches of the sum of the curves, where the subjects were found."""
    for start in range(0, len(found[0]), SUBJECTS_AT_ONCE):
        batch = slice(start, start + SUBJECTS_AT_ONCE)
        parts = zip(curves, covariates, found, strict=True)
        yield reduce(np.add, (_at(curve, bins, at[batch]) for curve, bins, at in parts))


def _best_steps(curves: np.ndarray, weights: np.ndarray, n_jumps: list[int]) -> list[np.ndarray]:
    """Add the jump that most lowers the weighted squared error, one after another."""
    n_draws, size = curves.shape
    mass = np.append(0, weights.cumsum())
    edges = np.arange(size + 1)
    sums = np.pad((curves * weights).cumsum(axis=1), ((0, 0), (1, 0)))
    is_cut = np.tile(edges % size == 0, (n_draws, 1))
    fits = []
    for made in range(n_jumps[-1] + 1):
        start = np.maximum.accumulate(np.where(is_cut, edges, 0), axis=1)[:, :-1]
        stop = np.minimum.accumulate(np.where(is_cut, edges, size)[:, ::-1], axis=1)[:, -2::-1]
        before, after = (np.take_along_axis(sums, end, axis=1) for end in (start, stop))
        means = (after - before) / (mass[stop] - mass[start])
        if made in n_jumps:
            fits.append(means)
        left = mass[:-1] - mass[start]
        right = mass[stop] - mass[:-1]
        excess = sums[:, :-1] - before - means * left
        gains = excess**2 * (left + right) / np.where(left > 0, left * right, np.inf)
        is_cut[np.arange(n_draws), gains.argmax(axis=1)] = True
    return fits


def by_resolution(
    curves: np.ndarray, shares: np.ndarray, n_ordered: int, n_jumps: list[int]
) -> np.ndarray:
    """Return (levels, draws, bins): the curves as far as each level, and last the whole curves.

    Categories have no scale, so their effects are whole from the first level on.
    """
    levels = np.tile(curves, (len(n_jumps) + 1, 1, 1))
    if n_ordered and n_jumps:
        levels[:-1, :, :n_ordered] = _best_steps(curves[:, :n_ordered], shares[:n_ordered], n_jumps)
    return levels
