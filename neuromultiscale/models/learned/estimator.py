"""Fitting and prediction for the estimators whose regions are learned."""

from typing import Any, ClassVar, Self

import joblib
import numpy as np
import xarray as xr

from neuromultiscale.models.diagnostics import Verdict
from neuromultiscale.models.learned import priors
from neuromultiscale.models.learned.fitting import Problem, stored_maps
from neuromultiscale.models.learned.geometry import Geometry
from neuromultiscale.models.learned.sampling import sample
from neuromultiscale.models.learned.summaries import LearnedSummaries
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

    def brief(self) -> Self:
        return super().brief().set_params(n_draws=_BRIEF_DRAWS, n_moves=_BRIEF_MOVES)

    def memory_needed(self, n_subjects: int, n_points: int) -> float:
        """About how many bytes a fit allocates."""
        cells = 2 * priors.cell_counts(self.n_cells, self.default_cells, n_points)[-1] + 180
        chain = 16 * cells * n_subjects + 24 * cells**2 + 80 * n_points
        values = 4 * n_subjects * n_points * (1 + self._geometry.copies)
        at_once = min(self.n_chains, joblib.effective_n_jobs(self.n_jobs))
        return values + _BYTES_A_POINT * n_points + at_once * chain

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior given `X`, with subjects on its first axis, and their outcomes.

        Points that are constant, or missing for over half of the subjects, are left out. Other
        missing values take the point's mean. A `DataWarning` reports both.
        """
        points, target = self._set_up(X, y)
        problem = Problem(points, self._geometry(points.record), target)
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
        names, means = posterior["level"].values.tolist(), training["level_mean"].values
        self.level_coef_ = {
            name: self._shaped(mean) for name, mean in zip(names, means, strict=True)
        }
        self.coef_ = self._shaped(means.sum(axis=0))

    def _verdict(self) -> Verdict:
        r_hat, gain, n_moves = (
            self._training[name].values for name in ("r_hat", "gain", "n_moves")
        )
        return Settling(r_hat, gain).verdict(self._n_draws, n_moves.max())

    def _brain_draws(self, centred: np.ndarray, module: int) -> np.ndarray:
        n_modules = self.posterior_.sizes["module"]
        n_levels = module % n_modules + 1 - (n_modules - self._maps.n_levels)
        return self._predicted(centred, self._sum_of(n_levels))
