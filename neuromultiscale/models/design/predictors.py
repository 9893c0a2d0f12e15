"""Predictors whose effects are reported: numbers, and labels compared with the first."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.models.design import categories
from neuromultiscale.models.design.columns import column_of, is_numeric
from neuromultiscale.models.design.outliers import NumberLimits, limited


class Predictor(NamedTuple):
    column: str
    labels: list[str] | None  # None for a number. Each is compared with the first.
    limits: NumberLimits | None = None

    @classmethod
    def learn(
        cls, X: pd.DataFrame, name: str, most_labels: int, has_outliers: bool = True
    ) -> "Predictor":
        column = column_of(X, name).dropna()
        if column.nunique() < 2:
            remedy = "Leave it out: the model has an intercept of its own."
            raise InputError(f"The predictor {name} is the same in every row. {remedy}")
        if is_numeric(column):
            values = column.to_numpy(float)
            is_limited = has_outliers and np.isfinite(values).all()
            return cls(name, None, NumberLimits.learn(values) if is_limited else None)
        if column.dtype.kind in "mM":
            raise InputError(f"The predictor {name} holds dates or times. Convert it to numbers.")
        labels = categories.learn_categories(column, most_labels, "Otherwise merge some.")
        if isinstance(column.dtype, pd.CategoricalDtype):
            return cls(name, categories.in_declared_order(column, labels))
        return cls(name, sorted(labels, key=str.casefold))

    @property
    def terms(self) -> list[str]:
        if self.labels is None:
            return [self.column]
        return [f"{self.column}: {label} against {self.labels[0]}" for label in self.labels[1:]]

    def is_outlier(self, X: pd.DataFrame) -> np.ndarray:
        if self.limits is None:
            return np.zeros(len(X), bool)
        return self.limits.as_limits.winsorise(column_of(X, self.column).to_numpy(float))[1]

    def encode(self, X: pd.DataFrame) -> np.ndarray:
        """Return (rows, terms). Missing values and unseen labels are refused."""
        column = column_of(X, self.column)
        if self.labels is None:
            if column.isin([np.inf, -np.inf]).any():
                raise InputError(f"The predictor {self.column} holds infinity. Correct it.")
            column = pd.Series(limited(column, self.limits), column.index)
        if column.isna().any():
            raise InputError(
                f"The predictor {self.column} is missing in {counted(column.isna().sum(), 'row')}: "
                f"{listing(X.index[column.isna()])}. Leave them out."
            )
        if self.labels is None:
            return column.to_numpy()[:, None]
        codes = categories.category_codes(column, self.labels)
        if (codes < 0).any():
            seen = listing(self.labels)
            unseen = listing(np.unique(categories.labels_of(column[codes < 0])))
            raise InputError(f"Training had no {self.column} {unseen}, only {seen}.")
        return 1.0 * (codes[:, None] == np.arange(1, len(self.labels)))


def term_names(predictors: list[Predictor]) -> list[str]:
    return [term for predictor in predictors for term in predictor.terms]


def refuse_redundant(values: np.ndarray, names: list[str]) -> None:
    """`values` had unit variance, before the intercept and any covariates were taken out."""
    sizes = np.zeros(len(names))
    sizes[: len(values)] = abs(np.linalg.qr(values).R.diagonal()) / np.sqrt(len(values))
    if (sizes < 1e-3).any():
        raise InputError(
            f"{listing(np.array(names)[sizes < 1e-3])} cannot be told apart from the other terms. "
            "Leave out one of those that repeat each other."
        )
