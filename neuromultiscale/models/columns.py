"""The columns of a user's `X`: their names, their kinds, and whether they hold anything."""

import re
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from neuromultiscale.errors import InputError, listing

# Averaging a constant map leaves rounding error about this large, relative to the constant.
_ROUNDING = 1e-13
_LIKE_A_NUMBER = re.compile(r"[-+(]?(?:\d{1,3}(?:[.,]\d{3})+|\d*)[.,]?\d+(?:[eE][-+]?\d+)?[-)]?")
_FEW_VALUES = 5  # So few numbers may well be codes.


def column_names(X: pd.DataFrame) -> pd.Index:
    names = X.columns.map(str)
    if names.has_duplicates:
        twice = listing(names[names.duplicated()].unique())
        raise InputError(f"X has more than one column named {twice}. Keep one of each.")
    return names


def check_shape(found: tuple[int, ...], fitted: tuple[int, ...], estimator: str) -> None:
    """Of one subject's values, in scikit-learn's words."""
    if found != fitted:
        has, expected = (" x ".join(map(str, shape)) for shape in (found, fitted))
        raise InputError(
            f"X has {has} features, but {estimator} is expecting {expected} features as input."
        )


def as_table(X: Any, columns: Any = None, estimator: str = "") -> pd.DataFrame:
    """An array's columns are named x0, x1 and so on, or after a fit, as the `columns` were."""
    if isinstance(X, pd.Series):
        X = X.to_frame("x0" if X.name is None else X.name)
    if isinstance(X, pd.DataFrame):
        if not len(X):
            raise InputError("X has no rows.")
        return X.set_axis(column_names(X), axis=1)
    X = as_floats(np.reshape(X, (-1, 1)) if np.ndim(X) == 1 else X)
    if columns is None:
        return pd.DataFrame(X).add_prefix("x")
    check_shape(X.shape[1:], (len(columns),), estimator)
    return pd.DataFrame(X, None, columns)


def as_floats(X: Any, least_subjects: int = 1) -> np.ndarray:
    """Missing values are NaN. scikit-learn checks a DataFrame slowly, a column at a time."""
    if isinstance(X, pd.DataFrame) and all(dtype.kind == "f" for dtype in set(X.dtypes)):
        X = X.to_numpy(float, na_value=np.nan)
    return check_array(
        X,
        dtype=float,
        ensure_all_finite="allow-nan",
        ensure_min_samples=least_subjects,
        input_name="X",
    )


def is_informative(values: np.ndarray) -> np.ndarray:
    """Which columns vary, and are present for at least half of the subjects."""
    high, low = np.fmax.reduce(values), np.fmin.reduce(values)
    return (high - low > _ROUNDING * np.abs(high)) & (np.isnan(values).mean(axis=0) <= 0.5)


def check_labels(column: pd.Series) -> None:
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
