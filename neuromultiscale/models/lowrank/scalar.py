"""Fitting and summaries for a scalar on a tensor."""

import math
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
import xarray as xr

from neuromultiscale.errors import InputError, counted
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.memory import blocks
from neuromultiscale.models.chains import Schedule
from neuromultiscale.models.diagnostics import diagnose
from neuromultiscale.models.linear import COVARIATE_SD, module_terms
from neuromultiscale.models.lowrank.products import MOST_RANKS, Products
from neuromultiscale.models.outcomes import Target
from neuromultiscale.models.points.adjusted import Adjusted
from neuromultiscale.models.points.places import Places
from neuromultiscale.models.points.spatial import SpatialModel
from neuromultiscale.models.points.summaries import Painter, PointSummaries
from neuromultiscale.models.posterior import summarise
from neuromultiscale.models.validation import check_count
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.lowrank.predictor import PredictorSampler

_MOST_CELLS_A_POINT = 100
_SWEEPS, _BRIEF_SWEEPS = 2, 1  # For each draw.
_MOST_WORK = 3e12  # Multiplications, after which a chain is not extended: a few minutes' worth.


def _grid(coords: np.ndarray) -> tuple[tuple[int, ...], np.ndarray]:
    """The tensor's shape, without slices that hold no point, and each point's entry in it."""
    axes = [np.unique(axis, return_inverse=True)[1] for axis in coords.T if np.ptp(axis) > 0]
    shape = tuple(int(axis.max()) + 1 for axis in axes)
    if len(shape) < 2:
        raise InputError(
            "PARAFAC needs points along two axes or more. Give X as subjects by rows by columns, "
            "or a table with coords=layout.indices from a flat or voxel layout."
        )
    if math.prod(shape) > _MOST_CELLS_A_POINT * len(coords):
        raise InputError(
            f"The {counted(len(coords), 'point')} do not lie on a grid, which PARAFAC needs. Use "
            "a flat or voxel layout, and coords=layout.indices."
        )
    entries = np.ravel_multi_index(axes, shape)
    if np.unique(entries).size < entries.size:
        raise InputError("Some points have the same coords. Give each its own place on the grid.")
    return shape, entries


def _as_tensor(adjusted: Adjusted, shape: tuple[int, ...], entries: np.ndarray) -> np.ndarray:
    """The points' variances then sum to 1, so that coefficients near 1 suit an outcome of SD 1."""
    n_points, n_subjects = adjusted.values.shape
    tensor = np.zeros((n_subjects, math.prod(shape)), np.float32)
    for block in blocks(n_points, n_subjects):
        tensor[:, entries[block]] = adjusted.values[block].T / math.sqrt(n_points)
    return tensor.reshape(n_subjects, *shape)


def _work_a_draw(sampler: PredictorSampler) -> float:
    n_subjects, *shape = sampler.tensor.shape
    sides = (sorted([n_subjects, sampler.rank * size]) for size in shape)
    solving = sum(2 * fewer**2 * more + 3 * fewer**3 for fewer, more in sides)
    return sampler.sweeps * (4.0 * sampler.rank * sampler.tensor.size + solving)


def _results(draws: Draws, adjusted: Adjusted, target: Target) -> tuple[xr.Dataset, xr.Dataset]:
    shape, entries = adjusted.record["tensor_shape"].values, adjusted.record["tensor_entry"].values
    unit = target.scale / adjusted.scale / math.sqrt(adjusted.n_points)
    products, mean = Products(draws["margins"], shape), np.zeros(entries.size)
    shifts = np.zeros(draws["fixed"].shape)
    for block in blocks(entries.size, shifts[..., 0, 0].size):
        coef = unit * products.at(entries[block]).astype(float)
        mean[block] = coef.mean(axis=0)
        shifts[:, :, 1] += (coef @ adjusted.taken_out[:, block].T).reshape(shifts[:, :, 1].shape)
    modules = np.s_[:, :, 1 - adjusted.first_level :]
    terms = {
        "fixed": COVARIATE_SD * draws["fixed"][modules],
        "variance": draws["variance"][modules],
    }
    posterior = module_terms(terms, shifts[modules], adjusted.adjustment, target, [TOTAL])
    posterior["margins"] = ("chain", "draw", "rank", "place"), draws["margins"]
    posterior["correlation"] = ("chain", "draw", "tensor_axis"), draws["correlation"]
    training = adjusted.record.assign(
        coef=("point", mean), point_pattern=("point", adjusted.pattern(mean)), unit=unit
    )
    return posterior, training.assign_attrs(target.notes)


class ParafacModel(SpatialModel, PointSummaries):
    model_name = "parafac"

    rank: int
    smooth: bool

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("rank", self.rank, 1, MOST_RANKS)

    def _arrange(self, places: Places, entries: np.ndarray) -> tuple[np.ndarray, xr.Dataset]:
        shape, own = _grid(places.coords[entries])
        grid = {"tensor_shape": ("tensor_axis", np.array(shape)), "tensor_entry": ("point", own)}
        return np.argsort(own), xr.Dataset(grid)

    def memory_needed(self, n_subjects: int, n_points: int) -> float:
        """About how many bytes a fit allocates, if the points fill a third of their tensor."""
        side = math.sqrt(3 * n_points)
        chain = (40 * n_subjects + 2e4) * self.rank * side + 48 * min(
            n_subjects, self.rank * side
        ) ** 2
        at_once = min(self.n_chains, joblib.effective_n_jobs(self.n_jobs))
        return 16 * n_subjects * n_points + at_once * chain

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior given `X`, with subjects on its first axis, and their outcomes.

        Points that are constant, or missing for over half of the subjects, are left out. Other
        missing values take the point's mean. A `DataWarning` reports both.
        """
        points, target = self._set_up(X, y)
        adjusted, entries = Adjusted(points), points.record["tensor_entry"].values
        shape, n_subjects = tuple(points.record["tensor_shape"].values), target.outcome.n_subjects
        self._require_memory(n_subjects, math.prod(shape), 6 * n_subjects * math.prod(shape))
        sampler = PredictorSampler(
            target.outcome,
            _as_tensor(adjusted, shape, entries),
            COVARIATE_SD * adjusted.fixed.T,
            self.rank,
            bool(self.smooth),
            _SWEEPS if self._diagnosing else _BRIEF_SWEEPS,
        )
        most = int(np.clip(_MOST_WORK / _work_a_draw(sampler), 300, 6000))
        draws, diagnostics = self._sample(
            sampler,
            lambda draws: Products(draws["margins"], shape).watched(entries),
            Schedule(warmup=100, most=most, kept=400),
        )
        del sampler
        posterior, training = _results(draws, adjusted, target)
        self._adopt(posterior, training.assign(diagnostics.as_variables("watched")))
        return self

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        super()._adopt(posterior, training)
        self.coef_, self.level_coef_ = self._shaped(training["coef"].values), {}

    def _painter(self, place: int) -> Painter:
        training = self._training
        products = Products(self.posterior_["margins"].values, training["tensor_shape"].values)
        entries, unit = training["tensor_entry"].values, training["unit"].item()
        return lambda points: unit * products.at(entries[points]).astype(float)

    def _brain_draws(self, centred: np.ndarray, module: int) -> np.ndarray:
        if self.posterior_["module"].values[module] != TOTAL:
            return np.zeros((len(centred), self._n_draws))
        return self._predicted(centred, self._painter(0))

    def _summarise_regions(self) -> pd.DataFrame:
        names, weights = self._regions()
        if "entry_region" not in self._training:
            return names.join(self.coef_summary().reset_index(drop=True))
        draws = self._region_draws(self._painter(0), weights)
        by_chain = draws.reshape(self.posterior_.sizes["chain"], -1, len(names))
        pattern = self._training["point_pattern"].values @ weights
        return names.assign(**summarise(draws), pattern=pattern, **diagnose(by_chain)._asdict())
