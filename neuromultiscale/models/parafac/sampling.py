"""From points on a grid to the PARAFAC sampler, and from its draws to the user's units."""

import math
from dataclasses import replace

import numpy as np
import xarray as xr
from scipy import stats

from neuromultiscale.errors import InputError, counted
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.memory import blocks
from neuromultiscale.models.core.outcomes import ScaledOutcome
from neuromultiscale.models.design.adjusted import AdjustedPoints
from neuromultiscale.models.inference.chains import SamplerSettings, Schedule
from neuromultiscale.models.inference.modules import covariate_sds, module_posterior
from neuromultiscale.models.inference.outer_products import OuterProducts
from neuromultiscale.models.parafac.maps import TensorGrid
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, LOGIT, Outcome
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.lowrank.boxes import box_design
from neuromultiscale.samplers.lowrank.overrelaxation import n_sweeps
from neuromultiscale.samplers.lowrank.predictor import PredictorSampler

_MOST_CELLS_PER_POINT = 100
_PILOT_SWEEPS = 30
_STRONG = 80  # A gain in log likelihood: that of 80 subjects at an R2 of 0.86, or of 1,000 at 0.15.
_MOST_WORK = 3e12  # Multiplications, after which a chain is not extended: a few minutes' worth.


def arrange_on_grid(coords: np.ndarray, domains: np.ndarray) -> tuple[np.ndarray, TensorGrid]:
    """Return the points' order in their tensor, and its grid. Empty slices are left out."""
    axes = [np.unique(axis, return_inverse=True)[1] for axis in coords.T if np.ptp(axis) > 0]
    shape = tuple(int(axis.max()) + 1 for axis in axes)
    if len(shape) < 2:
        raise InputError(
            "PARAFAC needs points along two axes or more. Give X as subjects by rows by columns, "
            "or a table with coords=layout.indices from a flat or voxel layout."
        )
    if math.prod(shape) > _MOST_CELLS_PER_POINT * len(coords):
        problem = f"The {counted(len(coords), 'point')} do not lie on a grid, which PARAFAC needs."
        raise InputError(f"{problem} Use a flat or voxel layout, and coords=layout.indices.")
    entries = np.ravel_multi_index(axes, shape)
    if np.unique(entries).size < entries.size:
        raise InputError("Some points have the same coords. Give each its own place on the grid.")
    return np.argsort(entries), TensorGrid(np.array(shape), np.sort(entries))


def as_tensor(points: AdjustedPoints[TensorGrid]) -> np.ndarray:
    """Return (d1, ..., dD, subjects) values whose variances sum to 1, as the outcome's does."""
    grid = points.geometry
    n_points, n_subjects = points.values.shape
    tensor = np.zeros((grid.tensor_shape.prod(), n_subjects), np.float32)
    for block in blocks(n_points, n_subjects):
        tensor[grid.tensor_entry[block]] = points.values[block] / math.sqrt(n_points)
    return tensor.reshape(*grid.tensor_shape, n_subjects)


def log_likelihood_gain(outcome: Outcome, signal: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return about how much a signal raises the log likelihood, from its variance and the noise's.

    Classes tell less than their latent outcome would, and least when one is rare. The share of
    their variance that is explained is that of a point-biserial correlation.
    """
    if outcome.family == LOGIT:
        noise = noise * math.pi**2 / 3
    unexplained = noise / (signal + noise)
    if outcome.family != GAUSSIAN:
        share = outcome.values.mean()
        efficiency = stats.norm.pdf(stats.norm.ppf(share)) ** 2 / (share * (1 - share))
        unexplained = 1 - efficiency * (1 - unexplained)
    return -outcome.n_subjects / 2 * np.log(unexplained)


def _information(sampler: PredictorSampler, draws: Draws) -> np.ndarray:
    """Return about how much each draw's map raises the log likelihood."""
    *shape, n_subjects = sampler.tensor.shape
    values = sampler.tensor.reshape(-1, n_subjects)
    products = OuterProducts(draws["margins"], shape)
    entries = np.arange(len(values))
    signals = sum(
        products.at(entries[part]) @ values[part] for part in products.blocks(len(values))
    )
    noise = np.concatenate(draws["variance"])[:, 1]
    return log_likelihood_gain(sampler.outcome, np.var(signals, axis=1), noise)


def adapt_to_data(sampler: PredictorSampler, settings: SamplerSettings) -> PredictorSampler:
    """Add boxes, unless a pilot run without them shows that the data are strong.

    Strong data make free margins compact by themselves. They would also hold each chain to one of
    the many ways of building a round shape from boxes. The pilot run always takes the same random
    numbers, so that the user's seed cannot change the model.

    If there is so little noise that sweeps may be overrelaxed, one of them is enough for a draw.
    """
    settings = settings._replace(n_chains=1, random_state=0)
    pilot = settings.start(replace(sampler, sweeps=1))
    settings.draw(pilot, _PILOT_SWEEPS, "Warming up a pilot run")
    draws = settings.draw(pilot, _PILOT_SWEEPS, "Pilot run")
    if _information(sampler, draws).min() <= _STRONG:
        return replace(sampler, box_design=box_design(sampler.tensor))
    noise_sd = math.sqrt(np.median(draws["variance"][..., 1]))
    return replace(sampler, sweeps=1) if n_sweeps(noise_sd) else sampler


def schedule_for(sampler: PredictorSampler) -> Schedule:
    """The dearer a draw is, the sooner chains stop being extended."""
    *shape, n_subjects = sampler.tensor.shape
    sides = (sorted([n_subjects, sampler.rank * size]) for size in shape)
    solving = sum(2 * fewer**2 * more + 3 * fewer**3 for fewer, more in sides)
    work = sampler.sweeps * (4.0 * sampler.rank * sampler.tensor.size + solving)
    return Schedule(warmup=100, most=int(np.clip(_MOST_WORK / work, 300, 6000)), kept=400)


def parafac_posterior(
    draws: Draws, points: AdjustedPoints[TensorGrid], y: ScaledOutcome, unit: float
) -> tuple[xr.Dataset, np.ndarray]:
    """Return the posterior and each point's mean. `unit` takes the tensor to the user's units."""
    products = OuterProducts(draws["margins"], points.geometry.tensor_shape)
    mean = np.zeros(points.n_points)
    shifts = np.zeros(draws["fixed"].shape)
    for block in products.blocks(points.n_points):
        coef = unit * products.at(points.geometry.tensor_entry[block]).astype(float)
        mean[block] = coef.mean(axis=0)
        shifts[:, :, 1] += (coef @ points.taken_out[:, block].T).reshape(shifts[:, :, 1].shape)
    kept = np.s_[:, :, 1 - points.first_level :]  # The first module is the covariates alone.
    fixed = covariate_sds(points.adjustment) * draws["fixed"][kept]
    variance = draws["variance"][kept]
    posterior = module_posterior(
        fixed, variance, shifts[kept], points.adjustment, y, [TOTAL], draws["group_variance"][kept]
    )
    posterior["margins"] = ("chain", "draw", "rank", "place"), draws["margins"]
    posterior["correlation"] = ("chain", "draw", "tensor_axis"), draws["correlation"]
    return posterior, mean
