"""Values of parcels or of coarser regions, to be drawn or saved as maps."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.naming import match_names, match_parcels
from neuromultiscale.errors import InputError, choose, counted, listing, report
from neuromultiscale.features.parcel_tables import read_parcel_table
from neuromultiscale.files import PathLike
from neuromultiscale.io.numbers import is_number, require_numbers, typed_columns
from neuromultiscale.io.tables import Table, merge_cases, read_table

_NAME_COLUMNS = {"parcel", "region", "name", "label", "roi"}


class RegionValues(NamedTuple):
    """One map. Both arrays have an entry for each parcel of the atlas."""

    values: np.ndarray  # NaN where there is no data.
    regions: np.ndarray  # Equal for parcels of one region.


def _matches(names: Any, atlas: Atlas, level: str) -> dict[str, str]:
    known = atlas.hierarchy[level].unique()
    return match_names(dict.fromkeys(map(str, names)), known, atlas.aliases, "The table")


def _best_level(names: Any, atlas: Atlas) -> str:
    return max(atlas.hierarchy.columns[::-1], key=lambda level: len(_matches(names, atlas, level)))


def _spread(column: pd.Series, atlas: Atlas) -> RegionValues:
    column = column.rename(index=str)
    require_numbers(column.infer_objects(), "the values", "region")
    level = str(column.name)
    if level not in atlas.hierarchy or not _matches(column.index, atlas, level):
        level = _best_level(column.index, atlas)
    if level == atlas.hierarchy.columns[-1]:
        matched = match_parcels(column.index, atlas, "The table of values")
    else:
        matched = match_names(column.index, atlas.hierarchy[level], {}, "The table of values")
    if extra := [name for name in column.dropna().index if name not in matched]:
        report(f"Ignored {counted(len(extra), 'name')} outside the atlas: {listing(extra)}.")
    by_region = column[list(matched)].rename(matched).astype(float)
    values = by_region.reindex(atlas.hierarchy[level]).to_numpy()
    return RegionValues(values, pd.factorize(atlas.hierarchy[level])[0])


def region_values(values: Any, atlas: Atlas) -> dict[str, RegionValues]:
    """Named maps from a Series, a DataFrame's columns, a dict of either kind, or an array.

    Names may be those of any one level. Arrays go by the atlas's order of parcels.
    """
    if isinstance(values, dict) and not any(np.ndim(entry) for entry in values.values()):
        values = pd.Series(values)
    if not isinstance(values, dict | pd.DataFrame):
        values = {getattr(values, "name", None) or "": values}
    maps = {}
    for name, entry in values.items():
        if not isinstance(entry, pd.Series):
            if np.shape(entry) != atlas.parcels.shape:
                raise InputError(
                    f"The values have shape {np.shape(entry)}, but {atlas.name} has "
                    f"{len(atlas.parcels)} parcels. Pass a Series to match them by name."
                )
            entry = pd.Series(entry, atlas.parcels)
        maps[str(name)] = _spread(entry.rename(name), atlas)
    return maps


def _count_names(names: Any, atlas: Atlas) -> int:
    return len(_matches(names, atlas, _best_level(names, atlas)))


def _name_column(cells: pd.DataFrame, atlas: Atlas) -> str:
    """The one that names the most regions, and of those the finest."""

    def merit(name: str) -> tuple[int, int]:
        level = _best_level(cells[name], atlas)
        return len(_matches(cells[name], atlas, level)), atlas.hierarchy.columns.get_loc(level)

    return max(cells.columns[:8], key=merit)


def _by_level(table: Table, column: str | None) -> dict[str, pd.Series]:
    cells = table.cells.rename(columns=str.casefold)
    for line in cells.index[(cells[["level", "region"]] == "").any(axis=1)]:
        raise InputError(f"Line {line} of {table.path} has no level or no region. Fill it in.")
    typed = typed_columns(table)
    values = typed[choose(column or "mean", list(typed), f"column in {table.path}")]
    values = values.map(lambda cell: {"true": 1.0, "false": 0.0}.get(str(cell).casefold(), cell))
    require_numbers(values, table.path, "line")
    levels = merge_cases(cells["level"]).to_numpy()
    return dict(list(values.set_axis(cells["region"]).groupby(levels, sort=False)))


def read_region_values(path: PathLike, atlas: Atlas, column: str | None) -> dict[str, pd.Series]:
    """From a table with a row a region, a `regions.tsv`, or a table with a row a subject."""
    table = read_table(path, _NAME_COLUMNS)
    cells = table.cells
    if {"level", "region"} <= set(cells.columns.str.casefold()):
        return _by_level(table, column)
    names = _name_column(cells, atlas)
    in_header = _count_names(cells.columns, atlas)
    if in_header > max(_count_names(cells[names], atlas), 1):
        subjects = read_parcel_table(path, atlas)
        return {f"Mean of {counted(len(subjects), 'subject')}": subjects.mean()}
    if _count_names([names], atlas) and names.casefold() not in _NAME_COLUMNS:
        raise InputError(f"{path} has no header: it starts with {names}. Add a row of names.")
    typed = typed_columns(table._replace(cells=cells.drop(columns=names)))
    typed = typed.drop(columns=[name for name in typed if name.startswith("Unnamed ")])
    if column is not None:
        typed = typed[[choose(column, list(typed), f"column in {path}")]]
    else:
        typed = typed[[name for name in typed if cells[name].map(is_number).any()]]
    if typed.empty:
        raise InputError(f"{path} has no column of numbers beside {names}. Add one.")
    for name in typed:
        require_numbers(typed[name], path, "line")
    return dict(typed.set_axis(cells[names]).items())
