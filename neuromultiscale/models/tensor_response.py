"""Bayesian tensor response regression: which voxels a stimulus activates."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage
from scipy.special import ndtr, ndtri
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError, counted
from neuromultiscale.memory import blocks, require_memory
from neuromultiscale.models.columns import as_table
from neuromultiscale.models.diagnostics import ConvergenceWarning, Verdict
from neuromultiscale.models.lowrank.design import learn_design
from neuromultiscale.models.lowrank.outlines import correct_map
from neuromultiscale.models.lowrank.products import MOST_RANKS, Products
from neuromultiscale.models.lowrank.response import (
    STATISTICS,
    ResponseModel,
    as_responses,
    record_of,
)
from neuromultiscale.models.lowrank.restarts import pool_runs
from neuromultiscale.models.lowrank.scans import MOST_MISFIT, enough_rank, regress_scans, set_up
from neuromultiscale.models.points.places import read_mask
from neuromultiscale.models.points.values import shape_text
from neuromultiscale.models.posterior import SELECTION_THRESHOLD, interval, pooled
from neuromultiscale.models.settling import Settling
from neuromultiscale.models.validation import check_count
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.lowrank.response import DRAWS_A_RUN

_MOVES = 480


class TensorResponseRegressor(ResponseModel):
    """Find which voxels a stimulus activates, from a series of images or volumes.

    Each predictor's map is a sum of outer products under a stick-breaking prior, and the errors
    are AR(1) in time (Guhaniyogi and Spencer 2021). The map takes the place of smoothing.

    `fit(X, Y)` takes (scans, terms) and (scans, d1, ..., dD), with up to three axes. Each voxel
    has an intercept, so `X` needs no constant.

    Parameters
    ----------
    mask : boolean array, optional
        The voxels to use, shaped like one scan.
    covariates : list of str, optional
        Columns of `X` that are nuisance terms, such as drift and motion. They get no map.
    rank : int, optional
        The most outer products in a map. By default the first of 16, 32 and 64 that leaves no
        clear effect out.
    n_chains : int
    n_draws : int, optional
        For each chain. Every four draws come from one independent run, and by default there are
        100 runs in all.
    n_moves : int, optional
        Sweeps in a run. By default 480, or three times that if a map is still changing.
    random_state : int, optional
        Fixes the result, whatever `n_jobs` is.
    n_jobs : int
        Chains that run at once, in threads. -1 uses every core.
    progress : bool
        Show a progress bar, if there is a terminal.

    Attributes
    ----------
    coef_ : array of shape (n_predictors, d1, ..., dD)
        The posterior mean, in units of `Y` per unit of the predictor. Zero where left out.
    intercept_ : array shaped like one scan
    predictors_ : list of str
    ar_ : float
        The posterior mean of the AR coefficient, which all voxels share.
    inflation_ : float
        The factor on the error variance that allows for noise that voxels share.
    rank_ : int
    converged_ : bool
    diagnostics_ : dict
        As in `MonomerRegressor`. The fit is not watched, so `gain` is zero.
    posterior_ : xarray.Dataset
        Draws of `ar`. The `margins` mean nothing until they are multiplied.

    Examples
    --------
    >>> from neuromultiscale.datasets.responses import fmri_run
    >>> run = fmri_run(0, side=12, effect=1)
    >>> model = TensorResponseRegressor(random_state=0).fit(run.X, run.Y)
    >>> len(model.summary().query("size > 10")), round(model.ar_, 1)
    (3, 0.4)
    """

    def __init__(
        self,
        *,
        mask: Any = None,
        covariates: Any = None,
        rank: int | None = None,
        n_chains: int = 4,
        n_draws: int | None = None,
        n_moves: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.mask = mask
        self.covariates = covariates
        self.rank = rank
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.n_moves = n_moves
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.rank is not None:
            check_count("rank", self.rank, 1, MOST_RANKS)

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
        a missing value are left out, and spikes are replaced. A `DataWarning` reports both.
        """
        self._check_parameters()
        table = as_table(X)
        Y = as_responses(y, len(table), "scan")
        size = math.prod(shape := Y.shape[1:])
        require_memory(
            size * (5 * len(Y) + 1500) + 16 * len(Y) ** 2,
            f"Fitting {counted(len(Y), 'scan')} of {counted(size, 'voxel')}",
            "Crop the volumes, or resample them to larger voxels.",
        )
        inside, design = self._inside(shape), learn_design(table, self.covariates)
        scans = regress_scans(Y, design, inside)
        training, rng = record_of(design, scans.separate, table), self._calibration_rng()
        problem = set_up(scans, design, (1, 1, *shape)[-3:], rng)
        del scans
        rank = self.rank or enough_rank(problem.sampler, self.n_moves or _MOVES, rng)
        sampler = replace(problem.sampler, rank=rank, n_moves=_MOVES)

        def watch(draws: Draws, predictor: int) -> np.ndarray:
            maps = Products(draws["margins"][:, :, predictor], sampler.shape)
            return maps.watched(training["entry"].values)

        draws, settling, n_moves = pool_runs(self, sampler, design.terms.names, watch)
        margins = draws["margins"]
        corrections, misfits = zip(
            *(correct_map(problem, margins[:, :, n], n) for n in range(design.n_predictors)),
            strict=True,
        )
        if max(misfits) > MOST_MISFIT:
            warnings.warn(
                f"The map of {design.terms.names[np.argmax(misfits)]} leaves out a clear effect "
                f"(z = {math.sqrt(max(misfits)):.0f}). Fit again with a rank above "
                f"{margins.shape[3]}: rank=, or --rank.",
                ConvergenceWarning,
                stacklevel=2,
            )
        training = training.assign(
            corrections=(("predictor", "part", "entry_in_use"), np.array(corrections, "f4")),
            shape=("axis", np.array(shape)),
            unit=("predictor", problem.units),
            inflation=problem.calibration.inflation,
            r_hat=("predictor", settling.r_hat),
            misfit=max(misfits),
            n_moves=n_moves,
        )
        axes = "chain", "draw", "predictor", "rank", "place"
        self._finish(
            xr.Dataset({"margins": (axes, margins), "ar": (axes[:2], draws["ar"])}), training
        )
        return self

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        super()._adopt(posterior, training)
        self.ar_, self.rank_ = float(pooled(posterior["ar"]).mean()), posterior.sizes["rank"]

    def _verdict(self) -> Verdict:
        training, sizes = self._training, self.posterior_.sizes
        r_hat, n_runs = training["r_hat"].values, sizes["chain"] * (sizes["draw"] // DRAWS_A_RUN)
        settled, facts = Settling(r_hat, 0 * r_hat).verdict(n_runs, training["n_moves"].item())
        return settled and training["misfit"].item() <= MOST_MISFIT, facts

    def _mixtures(self, predictor: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each block: the (draws, entries) means, the SDs around them, and draws from those."""
        training, margins = self._training, self.posterior_["margins"].values[:, :, predictor]
        products = Products(margins, (1, 1, *training["shape"].values)[-3:])
        n_draws, unit = math.prod(margins.shape[:2]), training["unit"].values[predictor]
        scores = ndtri((np.random.default_rng(0).permutation(n_draws) + 0.5) / n_draws)
        for block in blocks(training.sizes["entry_in_use"], n_draws):
            kept, offset, sd = training["corrections"].values[predictor, :, block]
            means = unit * (kept * products.at(training["entry"].values[block]) + offset)
            yield means, unit * sd, means + np.outer(scores, unit * sd)

    def _draws(self, predictor: int) -> Iterator[np.ndarray]:
        return (draws for _, _, draws in self._mixtures(predictor))

    def _summaries(self, predictor: int) -> Iterator[pd.DataFrame]:
        for means, sd, draws in self._mixtures(predictor):
            positive = ndtr(means / sd).mean(axis=0)
            moments = means.mean(axis=0), np.sqrt(means.var(axis=0) + sd**2)
            values = *moments, *interval(draws, 0.95), np.maximum(positive, 1 - positive)
            yield pd.DataFrame(dict(zip(STATISTICS, values, strict=True)))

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
        maps, rows = {name: self._shaped(self._training[name].values) for name in STATISTICS}, []
        for place, predictor in enumerate(self.predictors_):
            mean, sure = maps["mean"][place], maps["sign_probability"][place] >= SELECTION_THRESHOLD
            for sign in (1, -1):
                labels, count = ndimage.label(sure & (sign * mean > 0), np.ones((3,) * mean.ndim))
                peaks = ndimage.maximum_position(sign * mean, labels, range(1, count + 1))
                for size, peak in zip(np.bincount(labels.ravel())[1:], peaks, strict=True):
                    values = (maps[name][place][peak] for name in STATISTICS)
                    rows.append((place, -size, predictor, size, tuple(map(int, peak)), *values))
        columns = ["predictor", "size", "peak", *STATISTICS]
        return pd.DataFrame([row[2:] for row in sorted(rows)], columns=columns)
