"""What every estimator shares: the sampler's settings, the fitted state, and saving."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import xarray as xr
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.files import PathLike
from neuromultiscale.limits import MOST_CHAINS, MOST_DRAWS
from neuromultiscale.models.core.outcomes import CONTINUOUS, OutcomeKind, ScaledOutcome
from neuromultiscale.models.core.records import as_values
from neuromultiscale.models.core.states import FittedState
from neuromultiscale.models.core.storage import StoredModel, write_model
from neuromultiscale.models.core.subjects import drop_coded_outcomes
from neuromultiscale.models.core.validation import check_count, check_optional_count, check_subjects
from neuromultiscale.models.design.columns import as_names
from neuromultiscale.models.inference.chains import RANDOM_GENERATORS, SamplerSettings

StateT = TypeVar("StateT", bound=FittedState)


@dataclass(kw_only=True, repr=False, eq=False)
class Estimator(BaseEstimator, Generic[StateT]):
    """An estimator whose fields are its parameters, and whose fit is its draws and one state.

    `fit` and `load_model` both end in `restore`, which derives every public attribute from those
    two. A loaded model therefore cannot differ from the fitted one.
    """

    n_chains: int = 4
    n_draws: int | None = None
    random_state: Any = None
    n_jobs: int | None = -1
    progress: bool = True
    predict_only: bool = False

    state_type: ClassVar[type[FittedState]]
    _name_lists: ClassVar[tuple[str, ...]] = ()  # The parameters that name columns of `X`.

    def _check_parameters(self) -> None:
        check_count("n_chains", self.n_chains, 1, MOST_CHAINS)
        check_optional_count("n_draws", self.n_draws, 8, MOST_DRAWS)
        if not isinstance(self.random_state, RANDOM_GENERATORS):
            check_optional_count("random_state", self.random_state, 0)

    def _sampler_settings(self) -> SamplerSettings:
        return SamplerSettings(*(getattr(self, name) for name in SamplerSettings._fields))

    def _usable_subjects(self, X: Any, y: Any, groups: Any = None) -> tuple[Any, Any, Any]:
        """Check that the arguments of `fit` agree, and leave out subjects whose `y` is a code."""
        check_subjects(X, y)
        check_subjects(X, groups, "groups")
        return (X, y, groups) if is_classifier(self) else drop_coded_outcomes(X, y, groups)

    def _check_units(self, X: Any) -> None:
        """Refuse new subjects who were measured in other units. Folds are spared this."""

    def _scale_outcome(self, y: Any, n_subjects: int) -> ScaledOutcome:
        """Check and code one outcome for each subject. `Regressor` and `Classifier` do this."""
        raise NotImplementedError

    def _predictor_draws(self, X: Any, module: int = -1) -> Iterator[np.ndarray]:
        """Yield the linear predictor up to a module, as (subjects, draws) batches.

        `Regressor` and `Classifier` predict from it, so a family that has them supplies it.
        """
        raise NotImplementedError

    def _name_features(self, names: np.ndarray, from_columns: bool) -> None:
        self.n_features_in_ = names.size
        if from_columns:
            self.feature_names_in_ = names.astype(object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _stored_parameters(self) -> dict[str, Any]:
        parameters = self.get_params() | {"predict_only": self._is_brief}
        for name in self._name_lists:
            parameters[name] = as_names(parameters[name]) or None
        if isinstance(self.random_state, RANDOM_GENERATORS):
            parameters["random_state"] = None  # A used generator would not repeat the fit.
        return parameters

    def restore(self, posterior: xr.Dataset, state: StateT) -> Self:
        """Become the fitted model with these draws and this state. `fit` and `load_model` call it.

        Parameters
        ----------
        posterior : xarray.Dataset
            Draws, whose first two dimensions are `chain` and `draw`.
        state : instance of `state_type`

        Returns
        -------
        self
        """
        self.posterior_ = posterior
        self._state = state
        self._is_brief = bool(self.predict_only)  # The parameter may change after the fit.
        self.converged_ = state.diagnostics.converged and not self._is_brief
        self.diagnostics_ = state.diagnostics.as_dict()
        if self._is_brief:
            self.diagnostics_ = dict.fromkeys(self.diagnostics_, np.nan)
        return self

    def brief(self) -> Self:
        """Make a copy that samples just enough to predict, as permutation tests do.

        Returns
        -------
        estimator
            Unfitted, with one short chain and `predict_only=True`.
        """
        return clone(self).set_params(n_chains=1, n_draws=100, predict_only=True)

    def companions(self) -> dict[str, Self]:
        """Make the models that a study fits and scores beside this one.

        Returns
        -------
        dict
            Unfitted estimators, by their names in tables of scores. The joint multiscale model has
            the modular one, as `bmms`. Other models have none.
        """
        return {}

    def map_subsets(self, X: Any) -> dict[str, tuple[Self, np.ndarray]]:
        """Make the models that show what each of several maps adds.

        Parameters
        ----------
        X : array-like of shape (n_subjects, n_columns)

        Returns
        -------
        dict
            For `only_NAME` and `without_NAME`, it has an unfitted estimator and the positions of
            the columns of `X` that it takes. It is empty for one map.
        """
        return {}

    def describe_outcome(self, y: Any) -> OutcomeKind:
        """Say what this model would take an outcome for.

        Parameters
        ----------
        y : array-like of shape (n_subjects,)

        Returns
        -------
        OutcomeKind
            Its `kind` is "continuous", "binary", "unordered" or "ordered". Its `labels` are those
            that `encode_outcome` numbers 0, 1 and so on.
        """
        classes = self._scale_outcome(y, len(y)).classes if is_classifier(self) else None
        return classes.describe() if classes else OutcomeKind(CONTINUOUS, [])

    def for_encoded(self, y: Any) -> Self:
        """Make a copy that fits any subjects' values of `encode_outcome(y)`, as folds do.

        Parameters
        ----------
        y : array-like of shape (n_subjects,)

        Returns
        -------
        estimator
            Unfitted.
        """
        return clone(self).set_params(positive_class=None) if is_classifier(self) else clone(self)

    def covariate_names(self) -> list[str]:
        """List the columns of `X` that the model adjusts for.

        Returns
        -------
        list of str
        """
        return as_names(self.get_params().get("covariates"))

    def save(self, path: PathLike) -> None:
        """Write the fitted model as one netCDF file, which `load_model` and ArviZ read.

        Parameters
        ----------
        path : str or Path
            It is replaced if it exists.
        """
        check_is_fitted(self)
        parameters = self._stored_parameters()
        state = as_values(self._state)
        write_model(StoredModel(type(self).__name__, parameters, self.posterior_, state), path)
