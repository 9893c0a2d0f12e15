"""The predictors and covariates of a response model, and a separate regression at each entry."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.models.core.validation import NO_TARGET, check_magnitude
from neuromultiscale.models.design.columns import column_of
from neuromultiscale.models.design.covariates import Adjustment, CovariateCoding
from neuromultiscale.models.design.predictors import Predictor, refuse_redundant, term_names

LEAST_SPARE_ROWS = 10
_MOST_LABELS = 12


def _refuse_single_subjects(X: pd.DataFrame, predictors: list[Predictor]) -> None:
    """The effect of a label that only one subject has would be that subject's own response."""
    for predictor in predictors:
        column = column_of(X, predictor.column)
        alone = column.index[~column.duplicated(keep=False)]
        if len(alone) and (predictor.labels or column.nunique() == 2):
            raise InputError(
                f"Nobody else has the same {predictor.column} as {listing(alone)}, so its effect "
                "cannot be estimated. Leave them out, or merge their label with another."
            )


class ResponseDesign(NamedTuple):
    """Predictors of unit variance, orthogonal to the intercept and covariates that follow them."""

    predictors: list[Predictor]
    coding: CovariateCoding
    matrix: np.ndarray
    scales: np.ndarray  # The predictors' SDs, net of the covariates.
    to_matrix: np.ndarray  # From the predictors, a one, and the covariates' terms.
    is_moved: np.ndarray  # For each row, whether a predictor was an outlier.

    @classmethod
    def learn(cls, X: pd.DataFrame, covariates: list[str], are_subjects: bool) -> "ResponseDesign":
        """Every column that is not a covariate is a predictor. The rows are subjects, or scans."""
        varying = [name for name in covariates if column_of(X, name).nunique(dropna=False) > 1]
        predictors = [
            Predictor.learn(X, name, _MOST_LABELS, are_subjects)
            for name in X.columns.drop(covariates)
        ]
        if not predictors:
            raise InputError("Every column of X is a covariate. Add a predictor.")
        adjustment = Adjustment.learn(X, CovariateCoding.learn(X, varying, are_subjects))
        values = np.hstack([predictor.encode(X) for predictor in predictors])
        if are_subjects:
            _refuse_single_subjects(X, predictors)
        fixed = adjustment.fixed
        n_predictors = values.shape[1]
        needed = fixed.shape[1] + n_predictors + LEAST_SPARE_ROWS
        if len(X) < needed:
            raise InputError(
                f"There are {counted(len(X), 'row')}, and these predictors and covariates need "
                f"{needed}. Use more data, or fewer terms."
            )
        slopes = np.linalg.lstsq(fixed, values)[0]
        residuals = values - fixed @ slopes
        refuse_redundant(residuals / values.std(axis=0), term_names(predictors))
        scales = residuals.std(axis=0)
        to_fixed = block_diag(1.0, adjustment.to_terms)
        to_matrix = block_diag(np.diag(1 / scales), to_fixed)
        to_matrix[n_predictors:, :n_predictors] = -to_fixed @ slopes / scales
        matrix = np.c_[residuals / scales, fixed]
        is_moved = np.any([predictor.is_outlier(X) for predictor in predictors], axis=0)
        return cls(predictors, adjustment.coding, matrix, scales, to_matrix, is_moved)

    @property
    def names(self) -> list[str]:
        return term_names(self.predictors)

    @property
    def n_predictors(self) -> int:
        return len(self.scales)

    @property
    def n_spare(self) -> int:
        """The residual degrees of freedom."""
        return self.matrix.shape[0] - self.matrix.shape[1]


class SeparateFits(NamedTuple):
    """A regression at each entry on its own, in the units of the design's matrix."""

    in_use: np.ndarray  # (entries,)
    coef: np.ndarray  # (columns, entries)
    sd: np.ndarray  # (entries,): of the noise, and infinite where an entry is not in use.


@dataclass(frozen=True)
class LeastSquares:
    """What a fitted model keeps of the separate regressions, for the entries in use."""

    predictors: list[Predictor]
    coding: CovariateCoding
    columns: np.ndarray  # The names of the columns of `X`.
    separate: np.ndarray  # (terms, entries), in the user's units.
    noise_sd: np.ndarray
    inverse: np.ndarray  # Of the terms' cross-products.
    n_spare: int

    @classmethod
    def of(cls, design: ResponseDesign, fits: SeparateFits, X: pd.DataFrame) -> "LeastSquares":
        inverse = np.linalg.inv(design.matrix.T @ design.matrix)
        inverse = design.to_matrix @ inverse @ design.to_matrix.T
        separate = design.to_matrix @ fits.coef[:, fits.in_use]
        terms = design.predictors, design.coding, X.columns.to_numpy(str)
        return cls(*terms, separate, fits.sd[fits.in_use], inverse, design.n_spare)

    def encode(self, X: pd.DataFrame) -> np.ndarray:
        """Return (rows, terms): the predictors, a one, and the covariates' terms."""
        predictors = (predictor.encode(X) for predictor in self.predictors)
        return np.hstack([*predictors, np.ones((len(X), 1)), self.coding.encode_new(X)[0]])

    def given(self, effects: np.ndarray) -> np.ndarray:
        """Return (terms, entries): these effects of the predictors, and the others' best fit."""
        first = slice(len(effects))
        shrinkage = np.linalg.solve(self.inverse[first, first], effects - self.separate[first])
        return self.separate + self.inverse[:, first] @ shrinkage


def as_responses(Y: Any, n_rows: int, noun: str) -> np.ndarray:
    """Return numbers, with a first axis that matches `X`. A large array is not copied."""
    if Y is None:
        raise InputError(NO_TARGET)
    try:
        values = Y.astype(float).filled(np.nan) if np.ma.is_masked(Y) else np.asarray(Y)
    except ValueError as error:
        raise InputError(f"Every {noun} of Y must have the same shape.") from error
    if values.dtype.kind not in "biuf" or values.ndim < 2:
        raise InputError(
            f"Y must hold numbers, with a {noun} on each row of its first axis, but it holds "
            f"{values.dtype} in the shape {values.shape}."
        )
    if len(values) != n_rows:
        message = f"X has {counted(n_rows, 'row')}, but Y has the shape {values.shape}."
        if values.shape[-1] == n_rows:
            message += " Its last axis matches: use np.moveaxis(Y, -1, 0)."
        raise InputError(message)
    check_magnitude(values, "Y")
    return values
