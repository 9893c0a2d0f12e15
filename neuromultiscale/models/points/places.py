"""Where each column of `X` lies, from its shape, a mask or coordinates."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.models.columns import column_names
from neuromultiscale.models.points.values import shape_text


class Places(NamedTuple):
    """An entry for each of `coef_`."""

    shape: tuple[int, ...]  # Of `coef_`.
    columns: np.ndarray  # In `X`: through a DataFrame's columns, or a tensor in C order.
    inside: np.ndarray  # The mask.
    coords: np.ndarray
    domains: np.ndarray


def brain_columns(X: Any, covariates: list[str]) -> np.ndarray:
    if not isinstance(X, pd.DataFrame):
        return np.arange(math.prod(X.shape[1:]))
    if not len(columns := np.flatnonzero(~column_names(X).isin(covariates))):
        raise InputError("Every column of X is a covariate. Add the brain's columns.")
    return columns


def is_by_name(table: Any, X: Any) -> bool:
    """A table with a row for each point is matched by name, if both it and `X` have names.

    Whole numbers are not names: sorting or sampling a table leaves them behind.
    """
    tables = isinstance(table, pd.DataFrame) and isinstance(X, pd.DataFrame)
    return tables and not pd.api.types.is_integer_dtype(table.index)


def rows_by_name(table: pd.DataFrame, names: pd.Index, what: str) -> np.ndarray:
    """The table's row for each name, or -1."""
    index = table.index.map(str)
    if index.has_duplicates:
        raise InputError(f"{what} lists {listing(index[index.duplicated()])} more than once.")
    if ((rows := index.get_indexer(names)) < 0).all():
        raise InputError(
            f"No column of X ({listing(names, 3)}) is a row of {what} ({listing(index, 3)}). Use "
            f"the layout that X came from, or {what}.reset_index(drop=True) to match by position."
        )
    return rows


def _read_coords(coords: Any) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, and which domain the columns of text put each point in."""
    if np.ndim(coords) not in (1, 2):
        raise InputError(f"coords must be points by axes, but its shape is {np.shape(coords)}.")
    table = pd.DataFrame(coords).infer_objects()
    numbers = table.select_dtypes("number").to_numpy(float, na_value=np.nan)
    if not numbers.size or not np.isfinite(numbers).all() or table.isna().any(axis=None):
        raise InputError("coords must hold numbers, with none missing or infinite.")
    text = table.select_dtypes(exclude="number")
    domains = text.groupby(list(text)).ngroup().to_numpy() if text.size else np.zeros(len(table))
    if domains.max() >= max(len(table) // 4, 2):
        raise InputError(
            f"The text in coords ({listing(text.columns)}) splits {counted(len(table), 'point')} "
            f"into {domains.max() + 1:,.0f} separate surfaces. Put names in the index instead."
        )
    return numbers, domains.astype(np.int64)


def read_mask(mask: Any) -> np.ndarray:
    values = np.asarray(mask)
    if values.dtype.kind not in "biuf" or not values.ndim or not np.isin(values, (0, 1)).all():
        raise InputError(
            "mask must be an array of True and False, or of 1 and 0. For an image, pass "
            "image.get_fdata() > 0."
        )
    if not values.any():
        raise InputError(
            "mask is empty: it is False everywhere. Make it True at the points to use."
        )
    return values.astype(bool)


def _on_grid(shape: tuple[int, ...], columns: np.ndarray, mask: Any) -> Places:
    """A table's columns are all the mask's positions in C order, or only those inside it."""
    grid = np.ones(shape, bool) if mask is None else read_mask(mask)
    if shape in (grid.shape, (grid.size,)):
        inside, coords = grid.ravel(), np.indices(grid.shape).reshape(grid.ndim, -1).T
    elif shape == (grid.sum(),):
        inside, coords = np.ones(shape, bool), np.argwhere(grid)
    else:
        raise InputError(
            f"Each subject of X has {shape_text(shape)} values, but mask is "
            f"{shape_text(grid.shape)}, with {grid.sum():,} inside. Give them the same shape."
        )
    return Places(shape, columns, inside, coords, np.zeros(len(columns), np.int64))


def locate(X: Any, covariates: list[str], coords: Any, mask: Any) -> Places:
    columns = brain_columns(X, covariates)
    shape = X.shape[1:] if X.ndim > 2 else columns.shape
    if coords is None:
        return _on_grid(shape, columns, mask)
    numbers, domains = _read_coords(coords)
    inside = np.ones(len(numbers), bool) if mask is None else read_mask(mask)
    if inside.shape != (len(numbers),):
        raise InputError(
            f"mask is {shape_text(inside.shape)}, but coords has {counted(len(numbers), 'row')}. "
            "Give the mask a value for each row."
        )
    if is_by_name(coords, X):
        names = column_names(X)[columns]
        rows = rows_by_name(coords, names, "coords")
        if len(extra := names[rows < 0]):
            report(f"Ignored {counted(len(extra), 'column')} with no coords: {listing(extra)}.")
        order = np.argsort(rows)[len(extra) :]  # `coef_` follows coords, as its layout expects.
        columns, rows = columns[order], rows[order]
        if not inside[rows].any():
            raise InputError("mask is False for every column of X.")
        return Places(columns.shape, columns, inside[rows], numbers[rows], domains[rows])
    if shape != (len(numbers),):
        raise InputError(
            f"Each subject of X has {shape_text(shape)} values, but coords has "
            f"{counted(len(numbers), 'row')}. Give X as subjects by points, and a row for each "
            "point. A tensor needs no coords."
        )
    return Places(shape, columns, inside, numbers, domains)


def match_regions(regions: Any, X: Any, places: Places) -> pd.DataFrame:
    """A row for each entry of `coef_`, and a column of names for each level."""
    if not isinstance(regions, pd.DataFrame | dict) or pd.DataFrame(regions).empty:
        raise InputError(
            "regions must be a DataFrame with a row for each point and a column for each level, "
            "such as layout.regions(atlas)."
        )
    table = pd.DataFrame(regions).rename(columns=str)
    if is_by_name(regions, X):
        rows = rows_by_name(table, column_names(X)[places.columns], "regions")
        return table.reset_index(drop=True).reindex(rows)
    if len(table) != len(places.columns):
        raise InputError(
            f"regions has {counted(len(table), 'row')}, but each subject of X has "
            f"{shape_text(places.shape)} values. Give it a row for each."
        )
    return table
