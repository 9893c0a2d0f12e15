"""The predictors and covariates of a response model, as columns of numbers."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from neuromultiscale.errors import InputError, counted
from neuromultiscale.models.covariates import (
    Adjustment,
    Coding,
    column_of,
    covariate_names,
)
from neuromultiscale.models.terms import Predictor, learn_predictor, refuse_redundant

LEAST_SPARE_ROWS = 10
_MOST_LABELS = 12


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
    predictors = [
        learn_predictor(column_of(X, name), _MOST_LABELS) for name in X if name not in adjusted
    ]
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
    refuse_redundant(own / values.std(axis=0), terms.names)
    scales, n_predictors = own.std(axis=0), values.shape[1]
    to_fixed = block_diag(1.0, adjustment.to_terms)
    to_matrix = block_diag(np.diag(1 / scales), to_fixed)
    to_matrix[n_predictors:, :n_predictors] = -to_fixed @ slopes / scales
    return Design(terms, np.c_[own / scales, fixed], scales, to_matrix)
