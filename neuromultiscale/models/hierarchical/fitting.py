"""Sets up the modular posterior on a known hierarchy, and restores the user's units."""

import math
from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy import sparse

from neuromultiscale.models.diagnostics import Diagnostics
from neuromultiscale.models.hierarchical.levels import Level
from neuromultiscale.models.hierarchical.parcels import Predictors
from neuromultiscale.models.linear import covariate_precision, module_terms
from neuromultiscale.models.outcomes import Target
from neuromultiscale.models.posterior import activation_pattern
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.multiscale.modular import ModularSampler, build_module
from neuromultiscale.samplers.multiscale.modules import Prior


def build_sampler(
    predictors: Predictors,
    target: Target,
    levels: Sequence[Level],
    priors: Sequence[Prior],
    n_sweeps: int,
) -> ModularSampler:
    """A Gaussian likelihood sees only inner products, so many subjects shrink to few rows."""
    outcome, parcels = target.outcome, predictors.adjusted
    fixed = np.column_stack([np.ones(len(parcels)), predictors.adjustment.basis])
    n_fixed = fixed.shape[1]
    if outcome.family == GAUSSIAN and len(parcels) > n_fixed + parcels.shape[1] + 1:
        rows = np.asarray(np.linalg.qr(np.column_stack([fixed, parcels, outcome.values]), "r"))
        fixed, parcels = rows[:, :n_fixed], rows[:, n_fixed:-1]
        outcome = outcome._replace(values=rows[:, -1].copy())
    designs = [level.standardised(parcels) for level in levels]
    if predictors.adjustment.coding.covariates:
        designs, priors = [parcels[:, :0], *designs], [Prior(1.0, 1.0), *priors]
    precision = covariate_precision(outcome)
    modules = [
        build_module(fixed, design, prior._replace(covariate_precision=precision))
        for design, prior in zip(designs, priors, strict=True)
    ]
    return ModularSampler(outcome, modules, n_sweeps)


def as_posterior(
    draws: Draws, predictors: Predictors, target: Target, levels: Sequence[Level], prior: Prior
) -> xr.Dataset:
    """Draws in the units of `X` and `y`. A module's terms are those of the model ending there."""
    adjustment, names = predictors.adjustment, [level.name for level in levels]
    members = sparse.hstack([level.membership for level in levels], format="csc")
    coef = draws["regions"] * target.scale / np.concatenate([level.sd for level in levels])
    ends = np.cumsum([len(level.regions) for level in levels]).tolist()
    if adjustment.coding.covariates:
        ends = [0, *ends]

    parcel_mean = predictors.record["parcel_mean"].values
    taken_out = np.vstack([parcel_mean, adjustment.slopes(predictors.centred)]) @ members
    shifts = np.stack([coef[..., :end] @ taken_out[:, :end].T for end in ends], axis=2)
    posterior = module_terms(draws, shifts, adjustment, target, names)
    regions = [f"{level.name}:{region}" for level in levels for region in level.regions]
    posterior["coef"], posterior["region"] = (("chain", "draw", "region"), coef), regions
    by_level = ("chain", "draw", "level")
    if math.isnan(prior.slab_sd) and math.isnan(prior.g):
        posterior["slab_scale"] = by_level, draws["slab_sd"][..., -len(levels) :]
    if math.isnan(prior.rate):
        posterior["inclusion_rate"] = by_level, draws["rate"][..., -len(levels) :]
    return posterior


def describe_regions(
    coef: np.ndarray, diagnostics: Diagnostics, levels: Sequence[Level], adjusted: np.ndarray
) -> dict[str, tuple[str, np.ndarray]]:
    """The facts about each region that need the training subjects, or are slow to work out."""
    members = sparse.hstack([level.membership for level in levels], format="csc")
    sums = adjusted @ members
    facts = {
        "region_level": np.array([level.name for level in levels for _ in level.regions], str),
        "name": np.concatenate([level.regions for level in levels]),
        "pattern": activation_pattern(sums / members.sum(axis=0), sums @ coef.mean(axis=(0, 1))),
        **diagnostics._asdict(),
    }
    return {name: ("region", values) for name, values in facts.items()}
