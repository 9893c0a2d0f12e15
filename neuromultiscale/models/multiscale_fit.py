"""Samples the modular posterior on a known hierarchy, and restores the user's units."""

import math
from collections.abc import Sequence

import numpy as np
import xarray as xr

from neuromultiscale.models.levels import Level
from neuromultiscale.models.outcomes import Target
from neuromultiscale.samplers.likelihoods import GAUSSIAN
from neuromultiscale.samplers.modules import Prior
from neuromultiscale.samplers.multiscale import MultiscaleSampler, build_module
from neuromultiscale.samplers.runner import Draws


def build_sampler(
    centred: np.ndarray,
    target: Target,
    levels: Sequence[Level],
    priors: Sequence[Prior],
    n_sweeps: int,
) -> MultiscaleSampler:
    """A Gaussian likelihood sees only inner products, so many subjects shrink to few rows."""
    outcome, fixed = target.outcome, np.ones((len(centred), 1))
    if outcome.family == GAUSSIAN and len(centred) > centred.shape[1] + 2:
        rows = np.asarray(np.linalg.qr(np.column_stack([fixed, centred, outcome.values]), "r"))
        fixed, centred = rows[:, :1], rows[:, 1:-1]
        outcome = outcome._replace(values=rows[:, -1].copy())
    modules = [
        build_module(fixed, level.standardised(centred), prior)
        for level, prior in zip(levels, priors, strict=True)
    ]
    return MultiscaleSampler(outcome, modules, n_sweeps)


def as_posterior(
    draws: Draws, target: Target, levels: Sequence[Level], prior: Prior, parcel_mean: np.ndarray
) -> xr.Dataset:
    """Draws in the units of `X` and `y`. A level's intercept is that of the model ending there."""
    coef = draws["regions"] * target.scale / np.concatenate([level.sd for level in levels])
    ends = np.cumsum([len(level.regions) for level in levels])
    region_mean = np.concatenate([parcel_mean @ level.membership for level in levels])
    at_mean = np.stack([coef[..., :end] @ region_mean[:end] for end in ends], axis=-1)
    by_level = {"intercept": target.centre + target.scale * draws["fixed"][..., 0] - at_mean}
    if target.outcome.family == GAUSSIAN:
        by_level["noise_sd"] = target.scale * np.sqrt(draws["variance"])
    if math.isnan(prior.slab_sd) and math.isnan(prior.g):
        by_level["slab_scale"] = draws["slab_sd"]
    if math.isnan(prior.rate):
        by_level["inclusion_rate"] = draws["rate"]
    variables = {name: (("chain", "draw", "level"), values) for name, values in by_level.items()}
    coords = {
        "chain": np.arange(coef.shape[0]),
        "draw": np.arange(coef.shape[1]),
        "level": [level.name for level in levels],
        "region": [f"{level.name}:{region}" for level in levels for region in level.regions],
    }
    return xr.Dataset({"coef": (("chain", "draw", "region"), coef), **variables}, coords)
