"""Draws of the curves in the user's units, and their values for new subjects."""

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
    return summaries.as_posterior(
        variables, module=summaries.numbered_levels(n_levels), covariate=names
    )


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
