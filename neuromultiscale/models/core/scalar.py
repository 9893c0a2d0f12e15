"""Regressors and classifiers: predictions of one outcome for each subject."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.models.core import outcomes
from neuromultiscale.models.core.classes import binary_outcome
from neuromultiscale.models.core.estimator import Estimator
from neuromultiscale.models.core.states import ScalarState
from neuromultiscale.models.core.subjects import ScreenedOutcome, outcome_name
from neuromultiscale.models.core.validation import check_numbers, check_target
from neuromultiscale.models.design.outliers import subject_names, winsorised
from neuromultiscale.models.inference.summaries import (
    Bounds,
    interval,
    join_bounds,
    mixture_quantile,
    pooled,
    tails,
)
from neuromultiscale.thresholds import INTERVAL_PROBABILITY

ScalarStateT = TypeVar("ScalarStateT", bound=ScalarState)


def _by_module(model: Estimator, predict: Callable[[int], np.ndarray]) -> dict[str, np.ndarray]:
    check_is_fitted(model)
    names = model.posterior_["module"].values
    return {str(name): predict(module) for module, name in enumerate(names)}


def _table(X: Any, predicted: np.ndarray, bounds: Bounds) -> pd.DataFrame:
    columns = {"predicted": predicted, "lower": bounds[0], "upper": bounds[1]}
    return pd.DataFrame(columns, X.index if isinstance(X, pd.DataFrame) else None)


@dataclass(kw_only=True, repr=False, eq=False)
class Regressor(RegressorMixin, Estimator[ScalarStateT]):
    """A model of a number, with Gaussian errors."""

    noise_variance: float | None = None

    likelihood_ = "gaussian"

    def _scale_outcome(self, y: Any, n_subjects: int) -> outcomes.ScaledOutcome:
        values = self._winsorised(y, n_subjects, self._outlier_margin())
        return outcomes.continuous_outcome(values, self.noise_variance)

    def _outlier_margin(self) -> float:
        """Say how many ranges of the other outcomes an outlier may stay beyond their edge."""
        return 0.0

    def _winsorised(self, y: Any, n_subjects: int, margin: float) -> np.ndarray:
        values = check_numbers(check_target(y, n_subjects))
        if isinstance(y, ScreenedOutcome):
            return values
        return check_numbers(winsorised(values, subject_names(y), outcome_name(y), margin))

    def _noise_draws(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the noise SDs that go with each batch of `_predictor_draws`."""
        noise = pooled(self.posterior_["noise_sd"])
        return repeat(noise.reshape(len(noise), -1)[:, -1])  # That of the last module.

    def encode_outcome(self, y: Any) -> np.ndarray:
        """Check an outcome, and code it as `predict_expected` predicts it.

        Parameters
        ----------
        y : array-like of shape (n_subjects,)

        Returns
        -------
        ndarray of shape (n_subjects,)
            The same numbers, as floats, with each outlier moved to the edge of the others.
        """
        values = self._winsorised(y, len(y), 0.0)
        self._scale_outcome(values, len(y))
        return values

    def effect_unit(self) -> str:
        """Say what a covariate's effect is measured in.

        Returns
        -------
        str
        """
        return "Change in the outcome"

    def predict_expected(self, X: Any, module: int = -1) -> np.ndarray:
        """Predict the outcome from the modules up to one, and by default from all of them.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)
        module : int
            An index into `posterior_["module"]`.

        Returns
        -------
        ndarray of shape (n_subjects,)
        """
        return np.concatenate([draws.mean(axis=1) for draws in self._predictor_draws(X, module)])

    def predict(self, X: Any) -> np.ndarray:
        """Predict each subject's outcome.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)
            New subjects, with the columns of the fit.

        Returns
        -------
        ndarray of shape (n_subjects,)
            The posterior mean.
        """
        self._check_units(X)
        return self.predict_expected(X)

    def predict_by_module(self, X: Any) -> dict[str, np.ndarray]:
        """Predict as if the model ended at the covariates, or at each level.

        Nothing flows from fine to coarse, so no refit is needed.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)

        Returns
        -------
        dict of ndarrays of shape (n_subjects,)
            The last entry is the whole model's prediction.
        """
        return _by_module(self, lambda module: self.predict_expected(X, module))

    def predict_interval(self, X: Any, prob: float = INTERVAL_PROBABILITY) -> Bounds:
        """Find bounds that hold a new subject's outcome, noise included.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)
        prob : float
            The probability that the outcome lies between the bounds.

        Returns
        -------
        lower, upper : ndarrays of shape (n_subjects,)
        """
        check_is_fitted(self)
        self._check_units(X)
        return join_bounds(
            [mixture_quantile(draws, noise, level) for level in tails(prob)]
            for draws, noise in zip(self._predictor_draws(X), self._noise_draws(X), strict=False)
        )

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Tabulate predictions as the `predict` command writes them.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)

        Returns
        -------
        DataFrame with a row for each subject
            `predicted`, and the `lower` and `upper` bounds of `predict_interval`.
        """
        return _table(X, self.predict(X), self.predict_interval(X))


@dataclass(kw_only=True, repr=False, eq=False)
class Classifier(ClassifierMixin, Estimator[ScalarStateT]):
    """A model of two classes, with a logit or probit link."""

    link: str = "logit"
    positive_class: Any = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _scale_outcome(self, y: Any, n_subjects: int) -> outcomes.ScaledOutcome:
        labels = check_target(y, n_subjects)
        return binary_outcome(labels, self.link, self.positive_class, type(self).__name__)

    def _probability(self, predictor: np.ndarray) -> np.ndarray:
        return outcomes.INVERSE_LINKS[self.link_](predictor)

    def restore(self, posterior: xr.Dataset, state: ScalarStateT) -> Self:
        assert state.classes is not None
        self.classes_ = np.array(state.classes.labels)
        self.positive_class_ = state.classes.labels[state.classes.positive]
        self.link_ = self.likelihood_ = state.classes.link
        return super().restore(posterior, state)

    def encode_outcome(self, y: Any) -> np.ndarray:
        """Check an outcome, and code it as `predict_expected` predicts it.

        Parameters
        ----------
        y : array-like of shape (n_subjects,)

        Returns
        -------
        ndarray of shape (n_subjects,)
            1 for the positive class, and 0 for the other.
        """
        return self._scale_outcome(y, len(y)).outcome.values

    def effect_unit(self) -> str:
        """Say what a covariate's effect is measured in.

        Returns
        -------
        str
        """
        check_is_fitted(self)
        scale = "log odds" if self.link_ == "logit" else "probit"
        return f"Change in the {scale} of {self.positive_class_}"

    def predict_expected(self, X: Any, module: int = -1) -> np.ndarray:
        """Predict the positive class from the modules up to one, and by default from all of them.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)
        module : int
            An index into `posterior_["module"]`.

        Returns
        -------
        ndarray of shape (n_subjects,)
            The posterior probability of the positive class.
        """
        batches = self._predictor_draws(X, module)
        return np.concatenate([self._probability(draws).mean(axis=1) for draws in batches])

    def predict_by_module(self, X: Any) -> dict[str, np.ndarray]:
        """Predict as if the model ended at the covariates, or at each level.

        Nothing flows from fine to coarse, so no refit is needed.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)

        Returns
        -------
        dict of ndarrays of shape (n_subjects,)
            Probabilities of the positive class. The last entry is the whole model's.
        """
        return _by_module(self, lambda module: self.predict_expected(X, module))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict each class's posterior probability.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)
            New subjects, with the columns of the fit.

        Returns
        -------
        ndarray of shape (n_subjects, 2)
            The columns are in the order of `classes_`.
        """
        self._check_units(X)
        batches = [
            [self._probability(sign * draws).mean(axis=1) for sign in (-1, 1)]
            for draws in self._predictor_draws(X)
        ]
        negative_first = np.hstack(batches).T
        in_order = self.positive_class_ == self.classes_[1]
        return negative_first if in_order else negative_first[:, ::-1]

    def proba_interval(self, X: Any, prob: float = INTERVAL_PROBABILITY) -> Bounds:
        """Find credible bounds on each subject's probability of the positive class.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)
        prob : float
            The posterior probability between the bounds.

        Returns
        -------
        lower, upper : ndarrays of shape (n_subjects,)
        """
        self._check_units(X)
        batches = self._predictor_draws(X)
        return join_bounds(interval(self._probability(draws).T, prob) for draws in batches)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each subject as scikit-learn expects.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)

        Returns
        -------
        ndarray of shape (n_subjects,)
            The log odds of `classes_[1]` under `predict_proba`.
        """
        first, second = np.log(np.maximum(self.predict_proba(X), np.finfo(float).tiny)).T
        return second - first

    def predict(self, X: Any) -> np.ndarray:
        """Predict each subject's class.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)

        Returns
        -------
        ndarray of shape (n_subjects,)
            The more probable label.
        """
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Tabulate predictions as the `predict` command writes them.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)

        Returns
        -------
        DataFrame with a row for each subject
            The `predicted` probability of the `positive_class`, the `lower` and `upper` bounds of
            `proba_interval`, and the `likelier_class`.
        """
        table = _table(X, self.predict_expected(X), self.proba_interval(X))
        return table.assign(positive_class=self.positive_class_, likelier_class=self.predict(X))
