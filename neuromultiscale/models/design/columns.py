"""The columns of a user's `X`: their names, and their values as numbers."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from neuromultiscale.errors import InputError, listing


def shape_text(shape: Any) -> str:
    return " x ".join(f"{size:,}" for size in shape)


def as_names(names: Any) -> list[str]:
    """Read a parameter that names no column, one, or several."""
    if names is None:
        return []
    return list(dict.fromkeys(map(str, [names] if np.ndim(names) == 0 else names)))


def column_names(X: pd.DataFrame) -> pd.Index:
    names = pd.Index(list(map(str, X.columns.tolist())), name=X.columns.name)
    if names.has_duplicates:
        twice = listing(names[names.duplicated()].unique())
        raise InputError(f"X has more than one column named {twice}. Keep one of each.")
    return names


def column_of(X: Any, name: str) -> pd.Series:
    """Return a covariate's column."""
    if not isinstance(X, pd.DataFrame) or name not in X.columns.map(str):
        raise InputError(
            f"The covariate {name!r} is not a column of X. Pass a DataFrame that holds the "
            "brain's columns and the covariates, such as X.join(phenotypes[covariates])."
        )
    return X.iloc[:, X.columns.map(str).get_loc(name)].infer_objects()


def is_numeric(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def as_numbers(column: pd.Series) -> np.ndarray:
    """Return a numeric covariate's values, with NaN where they are missing."""
    if not is_numeric(column) and column.notna().any():
        raise InputError(f"The covariate {column.name} was a number in training, but is text here.")
    values = column.to_numpy(float, na_value=np.nan)
    if np.isinf(values).any():
        raise InputError(f"The covariate {column.name} holds infinity. Correct it, or make it NaN.")
    return values


def check_shape(found: tuple[int, ...], fitted: tuple[int, ...], estimator: str) -> None:
    """Compare the shapes of one subject's values, in scikit-learn's words."""
    if found != fitted:
        has, expected = (" x ".join(map(str, shape)) for shape in (found, fitted))
        raise InputError(
            f"X has {has} features, but {estimator} is expecting {expected} features as input."
        )


def as_floats(X: Any, least: int = 1) -> np.ndarray:
    """Return a matrix of at least so many rows, with NaN where values are missing."""
    if isinstance(X, pd.DataFrame) and all(dtype.kind == "f" for dtype in set(X.dtypes)):
        X = X.to_numpy(float, na_value=np.nan)  # scikit-learn checks a DataFrame slowly.
    is_matrix = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2
    if is_matrix and len(X) >= least and X.size and not np.isinf(X).any():
        return X.astype(float, copy=False)
    settings = {"dtype": float, "ensure_all_finite": "allow-nan", "input_name": "X"}
    return check_array(X, ensure_min_samples=least, **settings)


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


def as_subjects(X: Any, least: int) -> Any:
    """Return a DataFrame or an array with a row for each subject. A large one is not copied."""
    if np.ma.is_masked(X):
        X = X.astype(np.result_type(X, np.float32)).filled(np.nan)
    if sparse.issparse(X) or not isinstance(X, pd.DataFrame | np.ndarray):
        X = check_array(X, allow_nd=True, ensure_all_finite=False, ensure_min_samples=least)
    if X.ndim < 2 or len(X) < least or not X.size:
        check_array(X, allow_nd=True, ensure_min_samples=least)  # It says which of those it is.
        raise InputError(f"X has the shape {X.shape}, which holds no values.")
    return X
