"""What every estimator shares: running chains, and saving."""

from typing import Any, Self

import numpy as np
import xarray as xr
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.files import PathLike
from neuromultiscale.limits import MOST_CHAINS, MOST_DRAWS
from neuromultiscale.models.chains import Request, Schedule, Watch, run_chains
from neuromultiscale.models.diagnostics import Diagnostics, Verdict, warn_unless_converged
from neuromultiscale.models.storage import StoredModel, write_model
from neuromultiscale.models.validation import check_count
from neuromultiscale.samplers.core.runner import Draws, Sampler

_BRIEF_DRAWS = 100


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

    def _request(self) -> Request:
        seed = seed_sequence(self.random_state)
        return Request(self.n_chains, self.n_draws, seed, self.n_jobs, self.progress)

    def _sample(
        self, sampler: Sampler, watch: Watch, schedule: Schedule
    ) -> tuple[Draws, Diagnostics]:
        """Without `n_draws`, run until what `watch` makes of the draws supports its summaries."""
        if not self._diagnosing:
            draws = run_chains(sampler, self._request(), Schedule(), None).draws
            return draws, Diagnostics(*np.full((2, watch(draws).shape[2]), np.nan))
        draws, diagnostics, n_draws = run_chains(sampler, self._request(), schedule, watch)
        warn_unless_converged(diagnostics, n_draws)
        return draws, diagnostics

    def _check_parameters(self) -> None:
        check_count("n_chains", self.n_chains, 1, MOST_CHAINS)
        if self.n_draws is not None:
            check_count("n_draws", self.n_draws, 8, MOST_DRAWS)

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        self.posterior_, self._training = posterior, training
        self._n_draws = posterior.sizes["chain"] * posterior.sizes["draw"]
        self.converged_, self.diagnostics_ = self._verdict()

    def _verdict(self) -> Verdict:
        """For chains. Models that pool independent runs judge those instead."""
        return Diagnostics.stored(self._training).verdict(self._n_draws)

    def _name_features(self, columns: xr.DataArray) -> None:
        self.n_features_in_ = columns.size
        if self._training.attrs["names_from"] == "columns":
            self.feature_names_in_ = columns.values.astype(object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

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
