"""Fitting and prediction for the estimators whose regions are learned."""

import math
from functools import partial
from typing import Any, ClassVar, Self

import joblib
import numpy as np
import pandas as pd
import xarray as xr

from neuromultiscale.errors import counted
from neuromultiscale.memory import FEWER_POINTS, require_memory
from neuromultiscale.models import validation
from neuromultiscale.models.diagnostics import LEAST_ESS
from neuromultiscale.models.learned import priors
from neuromultiscale.models.learned.fitting import Problem, stored_maps
from neuromultiscale.models.learned.geometry import Geometry
from neuromultiscale.models.learned.places import Places
from neuromultiscale.models.learned.points import as_subjects, centre_points, prepare_points
from neuromultiscale.models.learned.sampling import sample
from neuromultiscale.models.learned.summaries import LearnedSummaries
from neuromultiscale.models.outcomes import Design
from neuromultiscale.models.settling import Settling

_BRIEF_DRAWS, _BRIEF_MOVES = 8, 300
_BYTES_A_POINT = 300  # For its coordinates, its orders and the like.


class LearnedModel(LearnedSummaries):
    """Nested partitions of the points, each fitted to what the coarser ones left."""

    default_cells: ClassVar[tuple[int, ...]]
    default_moves: ClassVar[int]
    _geometry: ClassVar[type[Geometry]]

    n_cells: Any
    n_moves: Any

    def _locate(self, X: Any) -> Places:
        raise NotImplementedError

    def _arrange(self, places: Places, entries: np.ndarray) -> tuple[np.ndarray, xr.Dataset]:
        """The sampler's order for these entries of `coef_`, and what the geometry needs."""
        raise NotImplementedError

    def _name_regions(self, X: Any, places: Places) -> xr.Dataset:
        """What `summary` needs, with a value for each entry of `coef_`."""
        return xr.Dataset()

    def brief(self) -> Self:
        return super().brief().set_params(n_draws=_BRIEF_DRAWS, n_moves=_BRIEF_MOVES)

    def memory_needed(self, n_subjects: int, n_points: int) -> float:
        """About how many bytes a fit allocates."""
        cells = 2 * priors.cell_counts(self.n_cells, self.default_cells, n_points)[-1] + 180
        chain = 16 * cells * n_subjects + 24 * cells**2 + 80 * n_points
        values = 4 * n_subjects * n_points * (1 + self._geometry.copies)
        at_once = min(self.n_chains, joblib.effective_n_jobs(self.n_jobs))
        return values + _BYTES_A_POINT * n_points + at_once * chain

    def _require_memory(self, n_subjects: int, n_points: int, needed: float) -> None:
        job = f"Fitting {counted(n_subjects, 'subject')} by {counted(n_points, 'point')}"
        require_memory(needed, job, FEWER_POINTS)

    def _design(self, X: Any, y: Any) -> Design:
        X = as_subjects(X, 2)
        places = self._locate(X)
        centred, adjustment, record = prepare_points(
            X, places.columns[places.inside], self._training_code(X, y)
        )
        columns = pd.Index(record["column"].values[record["point_column"].values])
        centre = partial(centre_points, record=record, estimator=type(self).__name__)
        return Design(centred.T, adjustment, columns, centre)

    def _set_up(self, X: Any, y: Any) -> Problem:
        validation.check_subjects(X, y)
        X = as_subjects(X, 2)
        n_values = math.prod(X.shape[1:])
        self._require_memory(len(X), n_values, 16 * X.ndim * n_values)  # To say where each lies.
        places = self._locate(X)
        regions = self._name_regions(X, places)
        target = self._encode(validation.check_target(y, len(X)))
        columns = places.columns[places.inside]
        self._require_memory(len(X), len(columns), self.memory_needed(len(X), len(columns)))

        points = prepare_points(X, columns, self._code(X, y))
        entries = pd.Index(places.columns).get_indexer(points.record["point_column"].values)
        order, geometry = self._arrange(places, entries)
        record = points.record.assign(point_entry=("point", entries)).assign(geometry)
        record = record.isel(point=order).assign(regions)
        record["coef_shape"] = "coef_axis", np.array(places.shape)
        points = points._replace(centred=points.centred[order], record=record)
        return Problem(points, self._geometry(record), target)

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior given `X`, with subjects on its first axis, and their outcomes.

        Points that are constant, or missing for over half of the subjects, are left out. Other
        missing values take the point's mean. A `DataWarning` reports both.
        """
        self._check_parameters()
        problem = self._set_up(X, y)
        n_cells = priors.cell_counts(self.n_cells, self.default_cells, problem.n_points)
        n_moves = priors.move_counts(self.n_moves, self.default_moves, n_cells)
        sampled = sample(
            self, problem.sampler(n_cells, n_moves), problem.maps, self.n_moves is None
        )
        posterior, training = problem.results(sampled.draws)
        by_level = {"r_hat": sampled.settling.r_hat, "gain": sampled.settling.gain}
        by_level |= {"n_moves": np.array(sampled.n_moves), "prior_cells": np.array(n_cells)}
        training = training.assign({name: ("level", own) for name, own in by_level.items()})
        self._adopt(posterior, training)
        return self

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        super()._adopt(posterior, training)
        self._maps = stored_maps(self._geometry(training), posterior, training)
        self._sd, self._tables = training["point_sd"].values, {}
        columns = training["point_column"].values[np.argsort(training["point_entry"].values)]
        self.features_in_use_ = pd.Index(training["column"].values[columns])
        names, means = posterior["level"].values.tolist(), training["level_mean"].values
        self.level_coef_ = {
            name: self._shaped(mean) for name, mean in zip(names, means, strict=True)
        }
        self.coef_ = self._shaped(means.sum(axis=0))
        settling = Settling(training["r_hat"].values, training["gain"].values)
        self.converged_ = self._maps.n_draws >= LEAST_ESS and not settling.unsettled().any()

    def _centre(self, X: Any) -> np.ndarray:
        return centre_points(X, self._training, type(self).__name__)

    def _brain_draws(self, centred: np.ndarray, module: int) -> np.ndarray:
        n_modules, mean = self.posterior_.sizes["module"], self._training["point_mean"].values
        n_levels = module % n_modules + 1 - (n_modules - self._maps.n_levels)
        draws = np.zeros((len(centred), self._maps.n_draws))
        for points in self._maps.blocks() if n_levels else []:
            coef = self._maps.paint(points, n_levels).sum(axis=1).T
            draws += centred[:, points] @ coef + mean[points] @ coef
        return draws
