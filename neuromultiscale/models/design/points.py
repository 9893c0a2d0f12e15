"""Where each column of `X` lies, by its shape, a mask or coordinates, and in which regions."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.memory import FEWER_POINTS, require_memory
from neuromultiscale.models.design.centring import Features
from neuromultiscale.models.design.columns import as_subjects, column_names, shape_text


@dataclass(frozen=True)
class NamedRegions:
    entry_region: np.ndarray  # (entries of `coef_`, levels): an index into the names, or -1.
    region_level: np.ndarray
    region_name: np.ndarray


@dataclass(frozen=True)
class PointIndex:
    """How the points in use, in the sampler's order, relate to `coef_` and to named regions."""

    entry: np.ndarray  # Each point's position in `coef_`, counted in C order.
    coef_shape: np.ndarray
    regions: NamedRegions | None


class Points(NamedTuple):
    """The arrays have a row for each entry of `coef_`."""

    X: Any
    shape: tuple[int, ...]  # Of `coef_`.
    positions: np.ndarray  # In `X`: through a DataFrame's columns, or a tensor in C order.
    inside: np.ndarray  # The mask.
    coords: np.ndarray
    domains: np.ndarray  # No cell spans two of them.
    regions: NamedRegions | None = None

    @property
    def features(self) -> Features:
        return Features(self.X, self.positions[self.inside], "point")


def _brain_positions(X: Any, covariates: list[str]) -> np.ndarray:
    if not isinstance(X, pd.DataFrame):
        return np.arange(math.prod(X.shape[1:]))
    positions = np.flatnonzero(~column_names(X).isin(covariates))
    if not len(positions):
        raise InputError("Every column of X is a covariate. Add the brain's columns.")
    return positions


def _is_by_name(table: Any, X: Any) -> bool:
    """A table with a row for each point is matched by name, if both it and `X` have names.

    Whole numbers are not names: sorting or sampling a table leaves them behind.
    """
    are_tables = isinstance(table, pd.DataFrame) and isinstance(X, pd.DataFrame)
    return are_tables and not pd.api.types.is_integer_dtype(table.index)


def _rows_by_name(table: pd.DataFrame, names: pd.Index, what: str) -> np.ndarray:
    """Return the table's row for each name, or -1."""
    index = table.index.map(str)
    if index.has_duplicates:
        raise InputError(f"{what} lists {listing(index[index.duplicated()])} more than once.")
    rows = index.get_indexer(names)
    if (rows < 0).all():
        raise InputError(
            f"No column of X ({listing(names, 3)}) is a row of {what} ({listing(index, 3)}). Use "
            f"the layout that X came from, or {what}.reset_index(drop=True) to match by position."
        )
    return rows


def _read_coords(coords: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers, and which domain the columns of text put each point in."""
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


def read_mask(mask: Any, default_shape: tuple[int, ...]) -> np.ndarray:
    """Return the mask as booleans, or if there is none, one that is True everywhere."""
    values = np.ones(default_shape, bool) if mask is None else np.asarray(mask)
    if values.dtype.kind not in "biuf" or not values.ndim or not np.isin(values, (0, 1)).all():
        remedy = "For an image, pass image.get_fdata() > 0."
        raise InputError(f"mask must be an array of True and False, or of 1 and 0. {remedy}")
    if not values.any():
        raise InputError("mask is empty: it is False everywhere. Make it True where X is used.")
    return values.astype(bool)


def _on_grid(X: Any, shape: tuple[int, ...], positions: np.ndarray, mask: Any) -> Points:
    """A table's columns are all the mask's positions in C order, or only those inside it."""
    grid = read_mask(mask, shape)
    domains = np.zeros(len(positions), np.int64)
    if shape in (grid.shape, (grid.size,)):
        coords = np.indices(grid.shape).reshape(grid.ndim, -1).T
        return Points(X, shape, positions, grid.ravel(), coords, domains)
    if shape != (grid.sum(),):
        raise InputError(
            f"Each subject of X has {shape_text(shape)} values, but mask is "
            f"{shape_text(grid.shape)}, with {grid.sum():,} inside. Give them the same shape."
        )
    return Points(X, shape, positions, np.ones(shape, bool), np.argwhere(grid), domains)


def _locate(X: Any, covariates: list[str], coords: Any, mask: Any) -> Points:
    X = as_subjects(X, 2)
    n_values = math.prod(X.shape[1:])
    job = f"Fitting {counted(len(X), 'subject')} by {counted(n_values, 'point')}"
    require_memory(16 * X.ndim * n_values, job, FEWER_POINTS)
    positions = _brain_positions(X, covariates)
    shape = X.shape[1:] if X.ndim > 2 else positions.shape
    if coords is None:
        return _on_grid(X, shape, positions, mask)
    numbers, domains = _read_coords(coords)
    inside = read_mask(mask, (len(numbers),))
    if inside.shape != (len(numbers),):
        raise InputError(
            f"mask is {shape_text(inside.shape)}, but coords has {counted(len(numbers), 'row')}. "
            "Give the mask a value for each row."
        )
    if _is_by_name(coords, X):
        names = column_names(X)[positions]
        rows = _rows_by_name(coords, names, "coords")
        extra = names[rows < 0]
        if len(extra):
            report(f"Ignored {counted(len(extra), 'column')} with no coords: {listing(extra)}.")
        order = np.argsort(rows)[len(extra) :]  # `coef_` follows coords, as its layout expects.
        rows = rows[order]
        if not inside[rows].any():
            raise InputError("mask is False for every column of X.")
        return Points(X, rows.shape, positions[order], inside[rows], numbers[rows], domains[rows])
    if shape != (len(numbers),):
        raise InputError(
            f"Each subject of X has {shape_text(shape)} values, but coords has "
            f"{counted(len(numbers), 'row')}. Give X as subjects by points, and a row for each "
            "point. A tensor needs no coords."
        )
    return Points(X, shape, positions, inside, numbers, domains)


def _match_regions(regions: Any, points: Points) -> pd.DataFrame:
    """Return a row for each entry of `coef_`, and a column of names for each level."""
    if not isinstance(regions, pd.DataFrame | dict) or pd.DataFrame(regions).empty:
        raise InputError(
            "regions must be a DataFrame with a row for each point and a column for each level, "
            "such as layout.regions(atlas)."
        )
    table = pd.DataFrame(regions).rename(columns=str)
    if _is_by_name(regions, points.X):
        rows = _rows_by_name(table, column_names(points.X)[points.positions], "regions")
        return table.reset_index(drop=True).reindex(rows)
    if len(table) != len(points.positions):
        raise InputError(
            f"regions has {counted(len(table), 'row')}, but each subject of X has "
            f"{shape_text(points.shape)} values. Give it a row for each."
        )
    return table


def locate_points(X: Any, covariates: list[str], coords: Any, mask: Any, regions: Any) -> Points:
    """Place each column of `X` that is not a covariate, and name the regions that it lies in."""
    points = _locate(X, covariates, coords, mask)
    if regions is None:
        return points
    codes = []
    levels: list[str] = []
    names: list[str] = []
    for level, column in _match_regions(regions, points).items():
        code, labels = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
        codes.append(np.where(code < 0, -1, code + len(names)))
        levels += [str(level)] * len(labels)
        names += map(str, labels)
    entry_region = np.transpose(codes).astype(np.int32)
    named = NamedRegions(entry_region, np.array(levels, str), np.array(names, str))
    return points._replace(regions=named)
