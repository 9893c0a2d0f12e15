"""The predictors and covariates of a response model, as columns of numbers."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from sklearn.utils import check_array

from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.models.covariates import (
    Adjustment,
    Coding,
    as_numbers,
    column_of,
    covariate_names,
    is_numeric,
    labels_of,
)
from neuromultiscale.models.predictors import column_names

LEAST_SPARE_ROWS = 10
_MOST_LABELS = 12


class Predictor(NamedTuple):
    column: str
    labels: list[str] | None  # None for a number. Each is compared with the first.

    @property
    def terms(self) -> list[str]:
        if self.labels is None:
            return [self.column]
        return [f"{self.column}: {label} against {self.labels[0]}" for label in self.labels[1:]]

    def encode(self, X: pd.DataFrame) -> np.ndarray:
        column = column_of(X, self.column)
        if column.isna().any():
            raise InputError(
                f"The predictor {self.column} is missing in {counted(column.isna().sum(), 'row')}: "
                f"{listing(X.index[column.isna()])}. Leave them out of X and Y."
            )
        if self.labels is None:
            return as_numbers(column)[:, None]
        if unseen := sorted(set(labels := labels_of(column)) - set(self.labels)):
            raise InputError(
                f"Training had no {self.column} {listing(unseen)}, only {listing(self.labels)}."
            )
        return 1.0 * (labels[:, None] == np.array(self.labels[1:]))


def as_table(X: Any) -> pd.DataFrame:
    """An array's columns are named x0, x1 and so on."""
    if isinstance(X, pd.Series):
        X = X.to_frame("x0" if X.name is None else X.name)
    if isinstance(X, pd.DataFrame):
        return X.set_axis(column_names(X), axis=1)
    X = check_array(np.reshape(X, (-1, 1)) if np.ndim(X) == 1 else X, dtype=float, input_name="X")
    return pd.DataFrame(X).add_prefix("x")


def _learn(column: pd.Series) -> Predictor:
    name = str(column.name)
    if column.nunique() < 2:
        raise InputError(
            f"The predictor {name} is the same in every row. Leave it out: the model has an "
            "intercept of its own."
        )
    if is_numeric(column):
        return Predictor(name, None)
    present = column.dropna()
    labels = sorted(set(labels_of(present).tolist()), key=str.casefold)
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = list(dict.fromkeys(labels_of(present.sort_values()).tolist()))
    if len(labels) > _MOST_LABELS:
        raise InputError(
            f"The predictor {name} is text with {len(labels):,} labels ({listing(labels, 3)}), and "
            f"at most {_MOST_LABELS} can be compared. If it is a number, convert it."
        )
    return Predictor(name, labels)


class Terms(NamedTuple):
    predictors: Sequence[Predictor]
    coding: Coding  # Of the covariates.

    @classmethod
    def from_json(cls, text: str) -> "Terms":
        predictors, coding = json.loads(text)
        return cls([Predictor(*entry) for entry in predictors], Coding.from_json(coding))

    def to_json(self) -> str:
        return json.dumps([self.predictors, self.coding.to_json()])

    @property
    def names(self) -> list[str]:
        return [term for predictor in self.predictors for term in predictor.terms]

    def encode(self, X: pd.DataFrame) -> np.ndarray:
        return np.hstack([predictor.encode(X) for predictor in self.predictors])


class Design(NamedTuple):
    """Predictors of unit variance, orthogonal to the intercept and covariates that follow them."""

    terms: Terms
    matrix: np.ndarray
    scales: np.ndarray  # The predictors' SDs, net of the covariates.
    to_matrix: np.ndarray  # From the predictors, a one, and the covariates' terms.

    @property
    def n_predictors(self) -> int:
        return len(self.scales)

    @property
    def n_spare(self) -> int:
        return self.matrix.shape[0] - self.matrix.shape[1]


def learn_design(X: pd.DataFrame, covariates: Any) -> Design:
    """Every column that is not a covariate is a predictor."""
    adjusted = covariate_names(covariates)
    varying = [name for name in adjusted if column_of(X, name).nunique(dropna=False) > 1]
    predictors = [_learn(column_of(X, name)) for name in X if name not in adjusted]
    if not predictors:
        raise InputError("Every column of X is a covariate. Add a predictor.")
    terms = Terms(predictors, Coding.learn(X, varying))
    adjustment, values = Adjustment.learn(X, terms.coding), terms.encode(X)
    fixed = np.c_[np.ones(len(X)), adjustment.basis]
    if len(X) < (needed := fixed.shape[1] + values.shape[1] + LEAST_SPARE_ROWS):
        raise InputError(
            f"There are {counted(len(X), 'row')}, and these predictors and covariates need "
            f"{needed}. Use more data, or fewer terms."
        )
    slopes = np.linalg.lstsq(fixed, values)[0]
    own = values - fixed @ slopes
    unexplained = abs(np.linalg.qr(own / values.std(axis=0)).R.diagonal()) / np.sqrt(len(X))
    if (redundant := unexplained < 1e-3).any():
        raise InputError(
            f"{listing(np.array(terms.names)[redundant])} cannot be told apart from the other "
            "predictors and the covariates. Leave out one of those that repeat each other."
        )
    scales, n_predictors = own.std(axis=0), values.shape[1]
    to_fixed = block_diag(1.0, adjustment.to_terms)
    to_matrix = block_diag(np.diag(1 / scales), to_fixed)
    to_matrix[n_predictors:, :n_predictors] = -to_fixed @ slopes / scales
    return Design(terms, np.c_[own / scales, fixed], scales, to_matrix)
