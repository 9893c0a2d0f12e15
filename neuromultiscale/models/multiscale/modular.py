"""Sets up the modular posterior on a known hierarchy, and restores the user's units."""

import math
from collections.abc import Sequence
from operator import itemgetter

import numpy as np
import xarray as xr

from neuromultiscale.models.core.outcomes import ScaledOutcome
from neuromultiscale.models.inference.chains import ChainSample, SamplerSettings, run_chains
from neuromultiscale.models.inference.modules import (
    COVARIATE_SD,
    covariate_precision,
    covariate_sds,
    module_posterior,
)
from neuromultiscale.models.multiscale.levels import ParcelDesign
from neuromultiscale.models.multiscale.priors import SCHEDULE
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.multiscale.modular import ModularSampler, build_module
from neuromultiscale.samplers.multiscale.modules import Prior


def _fixed_scales(parcels: ParcelDesign) -> np.ndarray:
    """The sampler gives all covariates one prior, so a column is scaled down to shrink it more."""
    return covariate_sds(parcels.adjustment) / COVARIATE_SD


def modular_sampler(
    parcels: ParcelDesign, y: ScaledOutcome, priors: Sequence[Prior], n_sweeps: int
) -> ModularSampler:
    """A Gaussian likelihood sees only inner products, so many subjects shrink to few rows."""
    outcome = y.outcome
    values = parcels.adjusted
    fixed = parcels.adjustment.fixed * _fixed_scales(parcels)
    n_fixed = fixed.shape[1]
    if y.is_gaussian and len(values) > n_fixed + values.shape[1] + 1:
        rows = np.asarray(np.linalg.qr(np.column_stack([fixed, values, outcome.values]), "r"))
        fixed, values, last = np.split(rows, [n_fixed, -1], axis=1)
        outcome = outcome._replace(values=last[:, 0].copy())
    designs = [values @ level.membership / level.sd for level in parcels.levels]
    if parcels.adjustment.coding.covariates:  # Their module has no regions.
        designs = [values[:, :0], *designs]
        priors = [Prior(1.0, 1.0), *priors]
    modules = [
        build_module(fixed, design, prior._replace(covariate_precision=covariate_precision(y)))
        for design, prior in zip(designs, priors, strict=True)
    ]
    return ModularSampler(outcome, modules, n_sweeps)


def modular_posterior(
    draws: Draws, parcels: ParcelDesign, y: ScaledOutcome, prior: Prior
) -> xr.Dataset:
    """Put draws in the user's units. A module's terms are those of the model ending there."""
    levels = parcels.levels
    coef = draws["regions"] * y.scale / np.concatenate([level.sd for level in levels])
    ends = np.cumsum([len(level.regions) for level in levels]).tolist()
    if parcels.adjustment.coding.covariates:
        ends = [0, *ends]
    taken_out = parcels.taken_out @ parcels.membership
    shifts = np.stack([coef[..., :end] @ taken_out[:, :end].T for end in ends], axis=2)
    names = [level.name for level in levels]
    posterior = module_posterior(
        draws["fixed"] * _fixed_scales(parcels),
        draws["variance"],
        shifts,
        parcels.adjustment,
        y,
        names,
        draws["group_variance"],
    )
    posterior["coef"] = ("chain", "draw", "region"), coef / parcels.region_unit
    posterior["region"] = parcels.region_labels
    by_level = ("chain", "draw", "level")
    if math.isnan(prior.slab_sd) and math.isnan(prior.g):
        posterior["slab_scale"] = by_level, draws["slab_sd"][..., -len(levels) :]
    if math.isnan(prior.rate):
        posterior["inclusion_rate"] = by_level, draws["rate"][..., -len(levels) :]
    return posterior


def fit_modular(
    parcels: ParcelDesign,
    y: ScaledOutcome,
    settings: SamplerSettings,
    n_sweeps: int,
    priors: Sequence[Prior],
) -> tuple[ChainSample, xr.Dataset]:
    sampler = modular_sampler(parcels, y, priors, n_sweeps)
    sample = run_chains(sampler, settings, SCHEDULE, itemgetter("regions"))
    return sample, modular_posterior(sample.draws, parcels, y, priors[0])
