"""What every estimator shares: running chains, and saving."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.files import PathLike
from neuromultiscale.models.diagnostics import Diagnostics, diagnose, warn_unless_converged
from neuromultiscale.models.storage import StoredModel, write_model
from neuromultiscale.models.validation import check_count
from neuromultiscale.progress import progress_bar
from neuromultiscale.samplers.runner import Chains, Draws, Sampler, join

_BRIEF_DRAWS = 100


class Schedule(NamedTuple):
    """Draws for each chain, when the user gives no number."""

    warmup: int = 50
    first: int = 300
    most: int = 4000
    kept: int = 4000  # Of a longer run, so many are kept, evenly spread over all but its start.

    def thinned(self, draws: Draws, n_draws: int) -> Draws:
        if n_draws <= self.kept:
            return draws
        start = min(n_draws // 5, n_draws - self.kept)
        places = np.linspace(start, n_draws - 1, self.kept).round().astype(int)
        return {name: values[:, places] for name, values in draws.items()}


def seed_sequence(random_state: Any) -> np.random.SeedSequence:
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return np.random.SeedSequence(int.from_bytes(random_state.bytes(16)))
    if random_state is not None:
        check_count("random_state", random_state, 0)
    return np.random.SeedSequence(random_state)


class BayesianModel(BaseEstimator):
    """An estimator whose whole fitted state is two datasets.

    `posterior` holds the draws. `training` holds what else is needed to summarise and predict,
    and nothing about single subjects. `fit` and `load_model` both end in `_adopt`, which derives
    the public attributes from them, so a loaded model cannot differ from the fitted one.
    """

    n_chains: int
    n_draws: int | None
    random_state: Any
    n_jobs: int | None
    progress: bool
    _diagnosing = True

    def brief(self) -> Self:
        """An unfitted copy with one short, unchecked chain: enough to predict, not to summarise."""
        model = clone(self).set_params(n_chains=1, n_draws=_BRIEF_DRAWS)
        model._diagnosing = False
        return model

    def _sample(
        self, sampler: Sampler, watch: Callable[[Draws], np.ndarray], schedule: Schedule
    ) -> tuple[Draws, Diagnostics]:
        """Without `n_draws`, run until what `watch` makes of the draws supports its summaries."""
        chains = Chains(sampler, self.n_chains, seed_sequence(self.random_state), self.n_jobs)
        n_draws = self.n_draws or schedule.first
        n_warmup = max(n_draws // 8, schedule.warmup if self._diagnosing else Schedule().warmup)
        total = self.n_chains * (n_warmup + n_draws)
        with progress_bar("Sampling", total, self.progress) as advance:
            chains.run(n_warmup, advance)
            draws = kept = chains.run(n_draws, advance)
        if not self._diagnosing:
            return draws, Diagnostics(*np.full((2, watch(draws).shape[2]), np.nan))
        diagnostics = diagnose(watch(draws))
        while self.n_draws is None and n_draws < schedule.most and diagnostics.shortfall() > 1:
            growth = min(max(1.3 * diagnostics.shortfall(), 1.4), 4)
            more = min(round(n_draws * growth), schedule.most) - n_draws
            with progress_bar("Sampling further", self.n_chains * more, self.progress) as advance:
                draws = join([draws, chains.run(more, advance)], axis=1)
            n_draws += more
            diagnostics = diagnose(watch(kept := schedule.thinned(draws, n_draws)))
        warn_unless_converged(diagnostics, n_draws)
        return kept, diagnostics

    def _check_parameters(self) -> None:
        check_count("n_chains", self.n_chains, 1)
        if self.n_draws is not None:
            check_count("n_draws", self.n_draws, 8)

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        self.posterior_, self._training = posterior, training

    def _stored_parameters(self) -> dict[str, Any]:
        parameters = self.get_params()
        if isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            parameters["random_state"] = None  # A used generator would not repeat the fit.
        return parameters

    def save(self, path: PathLike) -> None:
        """Write the fitted model as one netCDF file, which `load_model` and ArviZ read."""
        check_is_fitted(self)
        name, parameters = type(self).__name__, self._stored_parameters()
        write_model(StoredModel(name, parameters, self.posterior_, self._training), path)
