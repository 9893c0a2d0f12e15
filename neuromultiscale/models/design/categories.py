"""Columns of labels: which categories they hold, and which of those each subject is in."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted_rows, listing, report

MISSING_CATEGORY = "(missing)"
_LIKE_A_NUMBER = re.compile(r"[-+(]?(?:\d{1,3}(?:[.,]\d{3})+|\d*)[.,]?\d+(?:[eE][-+]?\d+)?[-)]?")
_FEW_VALUES = 5  # So few numbers may well be codes.


def _label(value: Any) -> str:
    if pd.isna(value):
        return MISSING_CATEGORY
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def labels_of(column: pd.Series | pd.Index) -> np.ndarray:
    """Site 1 is the same site whether a missing value made its column floats or not."""
    return np.array([_label(value) for value in column.tolist()], str)


def _refuse_numbers(column: pd.Series) -> None:
    """Refuse text that is really numbers, such as ages among which one cell says `unknown`."""
    cells = column.dropna().map(str)
    if isinstance(column.dtype, pd.CategoricalDtype) or cells.str.isdecimal().all():
        return
    is_number = cells.map(_LIKE_A_NUMBER.fullmatch).notna()
    if cells[is_number].nunique() > _FEW_VALUES and is_number.mean() > 0.5:
        odd = cells[pd.to_numeric(cells, errors="coerce").isna()]
        cause = f", since row {odd.index[0]} has {odd.iloc[0]!r}" if len(odd) else ""
        raise InputError(
            f"{column.name} holds mostly numbers, but is text{cause}. Convert it to numbers, or "
            "if they are codes, use astype('category'), or --categorical."
        )


def learn_categories(column: pd.Series, most: int, remedy: str) -> list[str]:
    """Return the labels that occur, sorted. A missing value has one too, which is not limited."""
    _refuse_numbers(column)
    categories = np.unique(labels_of(column)).tolist()
    count = len(categories) - (MISSING_CATEGORY in categories)
    if count > most:
        raise InputError(
            f"{column.name} is text with {count:,} categories for "
            f"{counted_rows(column.index)} ({listing(categories, 3)}), and at most {most:,} are "
            f"allowed. If it is a number, convert it. {remedy}"
        )
    return categories


def in_declared_order(column: pd.Series, categories: Sequence[str]) -> list[str]:
    """Order the categories that occur in a pandas Categorical as it declares them."""
    declared = dict.fromkeys(labels_of(column.cat.categories).tolist())
    return [label for label in declared if label in categories]


def category_codes(column: pd.Series, categories: Sequence[Any]) -> np.ndarray:
    """Return the index of each subject's category, or -1 if it is not among these."""
    return pd.Index(categories).get_indexer(labels_of(column))


def first_of_subject(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Say which rows are the first in which their subject has their value."""
    return ~pd.DataFrame({"value": values, "subject": subjects}).duplicated().to_numpy()


def subjects_in_each(codes: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Count the subjects who have each code, from 0 up, in any of their rows."""
    return np.bincount(codes[first_of_subject(codes, subjects)])


def report_unseen(name: str, column: pd.Series, is_unseen: np.ndarray) -> None:
    if is_unseen.any():
        labels = np.unique(labels_of(column)[is_unseen]).tolist()
        what = f"missing {name}" if labels == [MISSING_CATEGORY] else f"{name} {listing(labels)}"
        report(
            f"Training had no {what}, so for {counted_rows(column.index[is_unseen])} it counts as "
            "a random draw from those it had."
        )
