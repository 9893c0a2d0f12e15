"""Predictors whose own effects are reported: numbers, and labels compared with the first."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.models.columns import check_labels
from neuromultiscale.models.covariates import as_numbers, column_of, is_numeric, labels_of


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
                f"{listing(X.index[column.isna()])}. Leave them out."
            )
        if self.labels is None:
            if column.isin([np.inf, -np.inf]).any():
                raise InputError(f"The predictor {self.column} holds infinity. Correct it.")
            return as_numbers(column)[:, None]
        if unseen := sorted(set(labels := labels_of(column)) - set(self.labels)):
            raise InputError(
                f"Training had no {self.column} {listing(unseen)}, only {listing(self.labels)}."
            )
        return 1.0 * (labels[:, None] == np.array(self.labels[1:]))


def learn_predictor(column: pd.Series, most_labels: int) -> Predictor:
    name = str(column.name)
    if column.nunique() < 2:
        raise InputError(
            f"The predictor {name} is the same in every row. Leave it out: the model has an "
            "intercept of its own."
        )
    if is_numeric(column):
        return Predictor(name, None)
    if column.dtype.kind in "mM":
        raise InputError(f"The predictor {name} holds dates or times. Convert it to numbers.")
    check_labels(present := column.dropna())
    labels = sorted(set(labels_of(present).tolist()), key=str.casefold)
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = list(dict.fromkeys(labels_of(present.sort_values()).tolist()))
    if len(labels) > most_labels:
        raise InputError(
            f"The predictor {name} is text with {len(labels):,} labels ({listing(labels, 3)}), and "
            f"at most {most_labels} can be compared. If it is a number, convert it."
        )
    return Predictor(name, labels)


def refuse_redundant(values: np.ndarray, names: list[str]) -> None:
    """`values` had unit variance, before the intercept and any covariates were taken out."""
    sizes = np.zeros(len(names))
    sizes[: len(values)] = abs(np.linalg.qr(values).R.diagonal()) / np.sqrt(len(values))
    if (redundant := sizes < 1e-3).any():
        raise InputError(
            f"{listing(np.array(names)[redundant])} cannot be told apart from the other terms. "
            "Leave out one of those that repeat each other."
        )
