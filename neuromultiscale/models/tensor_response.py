"""Bayesian tensor response regression: which voxels a stimulus activates."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError, counted
from neuromultiscale.memory import require_memory
from neuromultiscale.models.base import Schedule
from neuromultiscale.models.lowrank.design import as_table, learn_design
from neuromultiscale.models.lowrank.diagnosed import as_variables
from neuromultiscale.models.lowrank.products import Products
from neuromultiscale.models.lowrank.response import (
    NEGLIGIBLE,
    ResponseModel,
    as_responses,
    record_of,
)
from neuromultiscale.models.lowrank.scans import build_sampler, regress_scans
from neuromultiscale.models.points.places import read_mask
from neuromultiscale.models.points.values import shape_text
from neuromultiscale.models.posterior import SELECTION_THRESHOLD, pooled
from neuromultiscale.samplers.runner import Draws

_SWEEPS = 20  # For each draw.
_SCHEDULE = Schedule(warmup=200, most=2000, kept=300)


def require_room(n_scans: int, n_voxels: int, bytes_a_value: float = 0) -> None:
    """For a fit, and for `bytes_a_value` more."""
    require_memory(
        n_voxels * ((5 + bytes_a_value) * n_scans + 1500) + 16 * n_scans**2,
        f"Fitting {counted(n_scans, 'scan')} of {counted(n_voxels, 'voxel')}",
        "Crop the volumes, or resample them to larger voxels.",
    )


class TensorResponseRegressor(ResponseModel):
    """DOC"""

    def __init__(
        self,
        *,
        mask: Any = None,
        covariates: Any = None,
        rank: int = 20,
        n_chains: int = 4,
        n_draws: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.mask = mask
        self.covariates = covariates
        self.rank = rank
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def _inside(self, shape: tuple[int, ...]) -> np.ndarray:
        if len(shape) > 3:
            raise InputError(f"Each scan of Y is {shape_text(shape)}. At most 3 axes are allowed.")
        inside = np.ones(shape, bool) if self.mask is None else read_mask(self.mask)
        if inside.shape != shape:
            raise InputError(
                f"Each scan of Y is {shape_text(shape)}, but mask is {shape_text(inside.shape)}. "
                "Give them the same shape."
            )
        return inside.ravel()

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior given the (scans, terms) design `X` and the (scans, ...) response.

        The scans must be in order, and evenly spaced in time. Voxels that are constant or have
        a missing value are left out, and a `DataWarning` reports them.
        """
        self._check_parameters()
        table = as_table(X)
        Y = as_responses(y, len(table), "scan")
        require_room(len(Y), math.prod(shape := Y.shape[1:]))
        inside, design = self._inside(shape), learn_design(table, self.covariates)
        scans = regress_scans(Y, design, inside)
        training, rng = record_of(design, scans.separate, table), self._calibration_rng()
        sampler, units = build_sampler(scans, design, shape, self.rank, _SWEEPS, rng)
        del scans

        def watch(draws: Draws) -> np.ndarray:
            maps = (Products(own, sampler.shape) for own in np.moveaxis(draws["margins"], 2, 0))
            watched = np.dstack([own.watched(training["entry"].values) for own in maps])
            return np.dstack([np.round(watched * 0.5 / NEGLIGIBLE), draws["ar"]])

        draws, diagnostics = self._sample(sampler, watch, _SCHEDULE)
        posterior = xr.Dataset(
            {
                "margins": (("chain", "draw", "predictor", "rank", "place"), draws["margins"]),
                "ar": (("chain", "draw"), draws["ar"]),
            }
        )
        training = training.assign(as_variables(diagnostics)).assign(
            shape=("axis", np.array(shape)),
            unit=("predictor", units),
            inflation=sampler.inflation,
        )
        self._finish(posterior, training)
        return self

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        super()._adopt(posterior, training)
        self.ar_ = float(pooled(posterior["ar"]).mean())

    def _draws(self, predictor: int) -> Iterator[np.ndarray]:
        training, margins = self._training, self.posterior_["margins"].values[:, :, predictor]
        products = Products(margins, (1, 1, *training["shape"].values)[-3:])
        for draws in products.in_blocks(training["entry"].values):
            yield training["unit"].values[predictor] * draws

    def _shaped(self, values: np.ndarray, elsewhere: float = 0.0) -> np.ndarray:
        shape = self._training["shape"].values
        shaped = np.full((len(values), shape.prod()), elsewhere)
        shaped[:, self._training["entry"].values] = values
        return shaped.reshape(-1, *shape)

    def summary(self) -> pd.DataFrame:
        """A row for each cluster of touching voxels whose sign has probability 0.95 or more.

        It has the cluster's `size` in voxels, its `peak` as indices, and the posterior there.
        """
        check_is_fitted(self)
        names = ("mean", "sd", "lower", "upper", "sign_probability")
        maps, rows = {name: self._shaped(self._training[name].values) for name in names}, []
        for place, predictor in enumerate(self.predictors_):
            mean, sure = maps["mean"][place], maps["sign_probability"][place] >= SELECTION_THRESHOLD
            for sign in (1, -1):
                labels, count = ndimage.label(sure & (sign * mean > 0), np.ones((3,) * mean.ndim))
                peaks = ndimage.maximum_position(sign * mean, labels, range(1, count + 1))
                for size, peak in zip(np.bincount(labels.ravel())[1:], peaks, strict=True):
                    values = (maps[name][place][peak] for name in names)
                    rows.append((place, -size, predictor, size, tuple(map(int, peak)), *values))
        columns = ["predictor", "size", "peak", *names]
        return pd.DataFrame([row[2:] for row in sorted(rows)], columns=columns)
