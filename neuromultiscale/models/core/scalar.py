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

from neuromultiscale.errors import InputError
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
    outcome_ = outcomes.OutcomeKind(outcomes.CONTINUOUS, [])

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
    """A model of classes, with a logit or probit link. Most families take only two."""

    link: str = "logit"
    positive_class: Any = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _scale_outcome(self, y: Any, n_subjects: int) -> outcomes.ScaledOutcome:
        labels = check_target(y, n_subjects)
        return binary_outcome(labels, self.link, self.positive_class, type(self).__name__)

    @property
    def _classes(self) -> outcomes.Classes:
        check_is_fitted(self)
        assert self._state.classes is not None
        return self._state.classes

    def _probability_draws(self, X: Any, module: int = -1) -> Iterator[np.ndarray]:
        """Yield (classes, subjects, draws) batches, with the classes in the order of `outcome_`."""
        classes = self._classes
        if classes.kind == outcomes.UNORDERED and outcomes.CLASS not in self.posterior_.dims:
            raise InputError("One class's part of a model cannot predict. Ask the whole model.")
        thresholds = None
        if classes.kind == outcomes.ORDERED:
            thresholds = pooled(self.posterior_["threshold"])[:, module]
        for predictor in self._predictor_draws(X, module):
            yield outcomes.class_probabilities(predictor, classes, thresholds)

    def _probabilities(self, X: Any, module: int = -1) -> np.ndarray:
        """Return (subjects, classes), in the order of `outcome_`."""
        means = np.hstack([draws.mean(axis=2) for draws in self._probability_draws(X, module)]).T
        is_whole = module in (-1, self.posterior_.sizes["module"] - 1)
        return outcomes.tempered(means, self._classes.temperature if is_whole else 1)

    def _as_in_classes(self, values: np.ndarray) -> np.ndarray:
        return values[:, np.argsort(self._classes.coded)]

    def restore(self, posterior: xr.Dataset, state: ScalarStateT) -> Self:
        assert state.classes is not None
        self.classes_ = np.array(state.classes.labels)
        self.outcome_ = state.classes.describe()
        self.positive_class_ = state.classes.labels[state.classes.positive]
        if outcomes.CLASS in posterior.dims:
            self.positive_class_ = None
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
            1 for the positive class, and 0 for the other. More classes are numbered from 0, in the
            order that `describe_outcome` gives.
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
        favoured = self.positive_class_
        if self.outcome_.kind == outcomes.ORDERED:
            favoured = "a higher rating"
        return f"Change in the {scale} of {'the class' if favoured is None else favoured}"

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
            The posterior probability of the positive class. With over two classes, it has a column
            for each, in the order of `outcome_.labels`.
        """
        probabilities = self._probabilities(X, module)
        return probabilities[:, 1] if self._classes.kind == outcomes.BINARY else probabilities

    def predict_by_module(self, X: Any) -> dict[str, np.ndarray]:
        """Predict as if the model ended at the covariates, or at each level.

        Nothing flows from fine to coarse, so no refit is needed.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)

        Returns
        -------
        dict of ndarrays of shape (n_subjects,)
            They are as in `predict_expected`. The last entry is the whole model's.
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
        ndarray of shape (n_subjects, n_classes)
            The columns are in the order of `classes_`.
        """
        self._check_units(X)
        return self._as_in_classes(self._probabilities(X))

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
            With over two classes, they are shaped like `predict_proba`, and are widened to hold it
            if it was calibrated.
        """
        self._check_units(X)
        batches = self._probability_draws(X)
        if self._classes.kind == outcomes.BINARY:
            return join_bounds(interval(draws[1].T, prob) for draws in batches)
        lower, upper = join_bounds(interval(draws.T, prob) for draws in batches)
        if self._classes.temperature < 1:
            calibrated = self._probabilities(X)
            lower = np.minimum(lower, calibrated)
            upper = np.maximum(upper, calibrated)
        return self._as_in_classes(lower), self._as_in_classes(upper)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each subject as scikit-learn expects.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)

        Returns
        -------
        ndarray of shape (n_subjects,)
            The log odds of `classes_[1]` under `predict_proba`. With over two classes, it is the
            logarithm of `predict_proba`.
        """
        logs = np.log(np.maximum(self.predict_proba(X), np.finfo(float).tiny))
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def predict(self, X: Any) -> np.ndarray:
        """Predict each subject's class.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)

        Returns
        -------
        ndarray of shape (n_subjects,)
            The most probable label.
        """
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def _table_of_classes(self, X: Any) -> pd.DataFrame:
        probability = self.predict_proba(X)
        lower, upper = self.proba_interval(X)
        columns = {"predicted": self.classes_[probability.argmax(axis=1)]}
        for index in self._classes.coded:
            for name, values in [("probability", probability), ("lower", lower), ("upper", upper)]:
                columns[f"{name}_{self.classes_[index]}"] = values[:, index]
        return pd.DataFrame(columns, X.index if isinstance(X, pd.DataFrame) else None)

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Tabulate predictions as the `predict` command writes them.

        Parameters
        ----------
        X : array-like of shape (n_subjects, ...)

        Returns
        -------
        DataFrame with a row for each subject
            The `predicted` probability of the `positive_class`, the `lower` and `upper` bounds of
            `proba_interval`, and the `likelier_class`. With over two classes, `predicted` is the
            likeliest, and each label has `probability_LABEL`, `lower_LABEL` and `upper_LABEL`.
        """
        if self._classes.kind != outcomes.BINARY:
            return self._table_of_classes(X)
        table = _table(X, self.predict_expected(X), self.proba_interval(X))
        return table.assign(positive_class=self.positive_class_, likelier_class=self.predict(X))
