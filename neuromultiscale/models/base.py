"""What every estimator shares: running chains, and saving."""

from typing import Any

import numpy as np
import xarray as xr
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.files import PathLike
from neuromultiscale.models.storage import StoredModel, write_model
from neuromultiscale.models.validation import check_count
from neuromultiscale.progress import progress_bar
from neuromultiscale.samplers.runner import Draws, Sampler, run_chains


def _seed_sequence(random_state: Any) -> np.random.SeedSequence:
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
    n_draws: int
    random_state: Any
    n_jobs: int | None
    progress: bool

    def _sample(self, sampler: Sampler, n_warmup: int) -> Draws:
        total = self.n_chains * (n_warmup + self.n_draws)
        with progress_bar("Sampling", total, self.progress) as advance:
            return run_chains(
                sampler,
                n_chains=self.n_chains,
                n_warmup=n_warmup,
                n_draws=self.n_draws,
                seed=_seed_sequence(self.random_state),
                n_jobs=self.n_jobs,
                advance=advance,
            )

    def _check_parameters(self) -> None:
        check_count("n_chains", self.n_chains, 1)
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
