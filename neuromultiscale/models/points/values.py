"""From the user's tensors or table to a matrix of the points that hold information."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from sklearn.utils import check_array

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.memory import blocks
from neuromultiscale.models.columns import as_floats, check_shape, column_names, is_informative
from neuromultiscale.models.covariates import Adjustment, Coding
from neuromultiscale.models.validation import check_magnitude

_MOST_RATIO = 1e3


class Points(NamedTuple):
    centred: np.ndarray  # (points in use, subjects), in single precision. Missing values are zero.
    adjustment: Adjustment
    record: xr.Dataset  # What `centre_points` needs to treat new subjects the same way.


def as_subjects(X: Any, least: int) -> Any:
    """A DataFrame or an array with a row for each subject. A large one is not copied."""
    if np.ma.is_masked(X):
        X = X.astype(np.result_type(X, np.float32)).filled(np.nan)
    if sparse.issparse(X) or not isinstance(X, pd.DataFrame | np.ndarray):
        X = check_array(X, allow_nd=True, ensure_all_finite=False, ensure_min_samples=least)
    if X.ndim < 2 or len(X) < least or not X.size:
        check_array(X, allow_nd=True, ensure_min_samples=least)  # Says which of those it is.
        raise InputError(f"X has the shape {X.shape}, which holds no values.")
    return X


def shape_text(shape: Any) -> str:
    return " x ".join(f"{size:,}" for size in shape)


def _read(X: Any, columns: np.ndarray) -> np.ndarray:
    if isinstance(X, pd.DataFrame):
        return as_floats(X.iloc[:, columns])
    return as_floats(X[:, *np.unravel_index(columns, X.shape[1:])])


def _report_gaps(gaps: np.ndarray) -> None:
    if gaps.any():
        report(
            f"Filled {counted(gaps.sum(), 'missing value')} of "
            f"{counted((gaps > 0).sum(), 'subject')} with the training mean."
        )


def _check_one_unit(sd: np.ndarray, columns: np.ndarray, X: Any) -> None:
    """Points share one prior, so a few that vary vastly more would hide all the others."""
    if sd.max() > _MOST_RATIO * (usual := np.quantile(sd, 0.95, method="lower")):
        wild = columns[sd > _MOST_RATIO * usual]
        names = listing(X.columns[wild] if isinstance(X, pd.DataFrame) else wild, 3)
        raise InputError(
            f"X varies up to {sd.max() / usual:.0e} times as much at {counted(len(wild), 'point')} "
            f"({names}) as at the rest, and all must share one unit. Rescale them, or make a code "
            "for missing data NaN."
        )
    if (faint := int((_MOST_RATIO**2 * sd < usual).sum())) > 0:
        report(
            f"X varies so little at {counted(faint, 'point')}, beside the rest, that no effect can "
            "show there. If they are in another unit, rescale them."
        )


def prepare_points(X: Any, columns: np.ndarray, coding: Coding) -> Points:
    """`columns` are the brain's, counted through a DataFrame's columns or a tensor in C order."""
    adjustment, n_used, largest = Adjustment.learn(X, coding), 0, 0.0
    centred, gaps = np.empty((len(columns), len(X)), np.float32), np.zeros(len(X), int)
    used, (mean, sd) = np.zeros(len(columns), bool), np.zeros((2, len(columns)))
    for block in blocks(len(columns), len(X)):
        values = _read(X, columns[block])
        used[block], largest = (
            is_informative(values),
            np.fmax.reduce(abs(values), None, initial=largest),
        )
        values = values[:, used[block]]
        own, n_used = slice(n_used, n_used + values.shape[1]), n_used + values.shape[1]
        gaps += np.isnan(values).sum(axis=1)
        mean[own] = np.nanmean(values, axis=0)
        with np.errstate(over="ignore"):  # That is refused below.
            centred[own] = values = np.nan_to_num(values - mean[own]).T
            sd[own] = values.std(axis=1)
    if not n_used:
        raise InputError("Every point is constant, or missing for most subjects. Check the maps.")
    check_magnitude(np.array(largest), "X")
    _check_one_unit(sd[:n_used], columns[used], X)
    if n_used < len(columns):
        report(
            f"Left out {len(columns) - n_used:,} of {counted(len(columns), 'point')}, constant or "
            "missing for most subjects."
        )
    _report_gaps(gaps)
    is_table, shape = isinstance(X, pd.DataFrame), X.shape[1:]
    record = xr.Dataset(
        {
            "point_column": ("point", columns[used]),
            "point_mean": ("point", mean[:n_used]),
            "point_sd": ("point", sd[:n_used]),
            "shape": ("axis", np.array(shape)),
        },
        {"column": column_names(X).to_numpy(str) if is_table else np.arange(math.prod(shape))},
        {
            "names_from": "columns" if is_table else "none",
            "covariates": adjustment.coding.to_json(),
        },
    )
    return Points(centred[:n_used], adjustment, record)


def _find_columns(X: Any, record: xr.Dataset, estimator: str) -> np.ndarray:
    columns, shape = record["point_column"].values, tuple(record["shape"].values)
    if isinstance(X, pd.DataFrame) and record.attrs["names_from"] == "columns":
        names = record["column"].values[columns]
        columns = column_names(X).get_indexer(names)
        if len(absent := names[columns < 0]):
            raise InputError(
                f"X lacks {counted(len(absent), 'point')} that the model was fitted on: "
                f"{listing(absent)}. Lay the new maps out as those of the fit were."
            )
    else:
        check_shape(X.shape[1:], shape, estimator)
    return columns


def centre_points(X: Any, record: xr.Dataset, estimator: str) -> np.ndarray:
    """New subjects' values of the points in use, less the training means."""
    X = as_subjects(X, 1)
    columns, mean = _find_columns(X, record, estimator), record["point_mean"].values
    centred, gaps = np.empty((len(X), len(columns)), np.float32), np.zeros(len(X), int)
    for block in blocks(len(columns), len(X)):
        values = _read(X, columns[block]) - mean[block]
        gaps += np.isnan(values).sum(axis=1)
        centred[:, block] = np.nan_to_num(values)
    _report_gaps(gaps)
    return centred
