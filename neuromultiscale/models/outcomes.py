"""Continuous and binary outcomes: how they enter a sampler, and how they are predicted."""

import json
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize.elementwise import find_root
from scipy.special import expit, ndtr
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.models.base import BayesianModel
from neuromultiscale.models.covariates import Adjustment, covariate_names
from neuromultiscale.models.posterior import interval, pooled, tails
from neuromultiscale.models.validation import check_between, check_choice, check_numbers
from neuromultiscale.samplers.core.likelihoods import FAMILIES, GAUSSIAN, Outcome

_INVERSE_LINKS = {"logit": expit, "probit": ndtr}


class Target(NamedTuple):
    """An outcome as samplers take it. The user's units are `centre + scale * value`."""

    outcome: Outcome
    centre: float
    scale: float
    notes: dict[str, str]  # Kept as attributes of the training dataset.


class Design(NamedTuple):
    """Training subjects as a model sees them, for baselines and permutations to see them alike."""

    centred: np.ndarray  # (subjects, columns in use), with missing values as zero.
    adjustment: Adjustment
    columns: pd.Index
    centre: Callable[[Any], np.ndarray]  # The same for new subjects.


class ScalarModel(BayesianModel):
    """A model of one value for each subject."""

    def _encode(self, y: np.ndarray) -> Target:
        raise NotImplementedError

    def _predictor_draws(self, X: Any, module: int = -1) -> Iterator[np.ndarray]:
        """The linear predictor up to a module, as (subjects, draws) arrays of a few subjects."""
        raise NotImplementedError

    def _design(self, X: Any, y: Any) -> Design:
        raise NotImplementedError

    def covariate_names(self) -> list[str]:
        return covariate_names(self.covariates)

    def encode_outcome(self, y: Any) -> np.ndarray:
        return self._encode(y).outcome.values

    def design(self, X: Any, y: Any) -> Design:
        return self._design(X, y)

    def stability_summary(self) -> pd.DataFrame:
        return self._findings()

    @property
    def likelihood_(self) -> str:
        check_is_fitted(self)
        return getattr(self, "link_", "gaussian")

    def effect_unit(self) -> str:
        from neuromultiscale.models.reading import effect_unit

        return effect_unit(self)

    def predict_expected(self, X: Any) -> np.ndarray:
        return np.concatenate([self._expected(d).mean(axis=1) for d in self._predictor_draws(X)])

    def predict_table(self, X: Any) -> pd.DataFrame:
        is_binary = hasattr(self, "classes_")
        lower, upper = self.proba_interval(X) if is_binary else self.predict_interval(X)
        columns = {"predicted": self.predict_expected(X), "lower": lower, "upper": upper}
        if is_binary:
            columns |= {"positive_class": self.positive_class_, "likelier_class": self.predict(X)}
        return pd.DataFrame(columns, X.index)

    def _findings(self) -> pd.DataFrame:
        """The `level`, `region`, `mean` and `selected` that folds are compared by."""
        return self.summary()

    def _expected(self, predictor: np.ndarray) -> np.ndarray:
        """The outcome's mean, or the positive class's probability, given the linear predictor."""
        return predictor

    def predict_by_module(self, X: Any) -> dict[str, np.ndarray]:
        """What the model would predict if it ended at the covariates, or at each level.

        For two classes these are probabilities of the positive one. Nothing flows from fine to
        coarse, so no refit is needed.
        """
        check_is_fitted(self)
        return {
            str(name): np.concatenate(
                [self._expected(draws).mean(axis=1) for draws in self._predictor_draws(X, place)]
            )
            for place, name in enumerate(self.posterior_["module"].values)
        }


def _mixture_quantile(means: np.ndarray, sds: np.ndarray, level: float) -> np.ndarray:
    """For each row of `means`, a quantile of the equal mixture of normals."""
    sds = np.broadcast_to(sds, means.shape)

    def excess(value: np.ndarray, row: np.ndarray) -> np.ndarray:
        return ndtr((value[..., None] - means[row]) / sds[row]).mean(axis=-1) - level

    bracket = (means - 10 * sds).min(axis=1), (means + 10 * sds).max(axis=1)
    return find_root(excess, bracket, args=(np.arange(len(means)),), tolerances={"fatol": 1e-9}).x


class Regressor(RegressorMixin, ScalarModel):
    """Gaussian errors."""

    noise_variance: float | None

    def _noise_draws(self, X: Any) -> Iterator[np.ndarray]:
        """The noise SDs that go with each array of `_predictor_draws`."""
        return repeat(pooled(self.posterior_["noise_sd"])[:, -1])

    def _encode(self, y: np.ndarray) -> Target:
        y = check_numbers(y)
        centre, scale, variance = y.mean(), y.std(), np.nan
        if self.noise_variance is not None:
            check_between("noise_variance", self.noise_variance, 0)
            variance = self.noise_variance / scale**2
        outcome = Outcome(GAUSSIAN, (y - centre) / scale, len(y), float(variance))
        return Target(outcome, centre, scale, {})

    def predict(self, X: Any) -> np.ndarray:
        """The posterior mean of each subject's outcome."""
        return np.concatenate([draws.mean(axis=1) for draws in self._predictor_draws(X)])

    def predict_interval(self, X: Any, prob: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds that hold a new subject's outcome with probability `prob`."""
        check_is_fitted(self)
        bounds = [
            [_mixture_quantile(draws, noise, level) for level in tails(prob)]
            for draws, noise in zip(self._predictor_draws(X), self._noise_draws(X), strict=False)
        ]
        lower, upper = np.hstack(bounds)
        return lower, upper


class Classifier(ClassifierMixin, ScalarModel):
    """Two classes, through a logit or probit link."""

    link: str
    positive_class: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _encode(self, y: np.ndarray) -> Target:
        check_choice("link", self.link, _INVERSE_LINKS)
        if type_of_target(y, input_name="y") == "continuous":
            raise InputError("y is continuous, and a classifier needs labels. Use the regressor.")
        classes, counts = np.unique(y, return_counts=True)
        labels = classes.tolist()
        found = listing(f"{label!r} ({n:,})" for label, n in zip(labels, counts, strict=True))
        if len(labels) != 2:
            raise InputError(
                f"Only binary classification is supported, but y has {found}. "
                f"Give it subjects of two classes, not {'one class' if len(labels) < 2 else 'more'}"
                f" ({counted(len(y), 'subject')} in all)."
            )
        positive = labels[1] if self.positive_class is None else self.positive_class
        if positive not in labels:
            raise InputError(f"positive_class is {positive!r}, but y has {found}.")
        outcome = Outcome(FAMILIES[self.link], (y == positive).astype(float), len(y))
        coding = {"classes": labels, "positive": labels.index(positive), "link": self.link}
        return Target(outcome, 0.0, 1.0, {"coding": json.dumps(coding)})

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        super()._adopt(posterior, training)
        coding = json.loads(training.attrs["coding"])
        self.classes_ = np.array(coding["classes"])
        self.positive_class_ = coding["classes"][coding["positive"]]
        self.link_ = coding["link"]

    def _expected(self, predictor: np.ndarray) -> np.ndarray:
        return _INVERSE_LINKS[self.link_](predictor)

    def proba_interval(self, X: Any, prob: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper credible bounds on each subject's probability of the positive class."""
        bounds = [interval(self._expected(draws).T, prob) for draws in self._predictor_draws(X)]
        lower, upper = np.hstack(bounds)
        return lower, upper

    def predict_proba(self, X: Any) -> np.ndarray:
        """The posterior probability of each class, with columns in the order of `classes_`."""
        batches = [
            [self._expected(sign * draws).mean(axis=1) for sign in (-1, 1)]
            for draws in self._predictor_draws(X)
        ]
        negative_first = np.hstack(batches).T
        in_order = self.positive_class_ == self.classes_[1]
        return negative_first if in_order else negative_first[:, ::-1]

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of `classes_[1]` under `predict_proba`, as scikit-learn expects."""
        first, second = np.log(np.maximum(self.predict_proba(X), np.finfo(float).tiny)).T
        return second - first

    def predict(self, X: Any) -> np.ndarray:
        """The more probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
