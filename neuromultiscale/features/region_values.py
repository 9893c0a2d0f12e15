"""Values of parcels or of coarser regions, to be drawn or saved as maps."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.naming import (
    count_parcels,
    find_measures,
    match_columns,
    match_parcels,
    match_regions,
    report_unmatched,
)
from neuromultiscale.atlas.recognition import recognise_atlas
from neuromultiscale.atlas.spelling import NameIndex, parcel_key, side_of
from neuromultiscale.errors import InputError, choose, counted
from neuromultiscale.features.parcel_tables import read_parcel_table
from neuromultiscale.files import PathLike
from neuromultiscale.io.numbers import is_number, require_numbers, typed_columns
from neuromultiscale.io.split_tables import is_template, open_joined
from neuromultiscale.io.subject_tables import TableReader
from neuromultiscale.io.tables import Table, merge_cases, read_table, refuse_lines

_NAME_COLUMNS = {"parcel", "region", "name", "label", "roi"}
_FIRST_COLUMNS = 8  # The names of the regions are sought in these.

Values: TypeAlias = ArrayLike | pd.DataFrame | dict  # This is one map, or several by name.


class RegionValues(NamedTuple):
    """Both arrays of a map have an entry for each parcel of the atlas."""

    values: np.ndarray  # They are NaN where there is no data.
    regions: np.ndarray  # The parcels of one region share a code.


def _count_matches(names: Iterable[object], atlas: Atlas, level: str) -> int:
    distinct = dict.fromkeys(map(str, names))
    if level != atlas.hierarchy.columns[-1]:
        index = NameIndex(atlas.hierarchy[level])
        return len({index.find(name) for name in distinct} - {None})
    parts = find_measures(distinct, atlas)
    return sum(max(map(count_parcels, part.values()), default=0) for part in parts)


def _best_match(names: Iterable[object], atlas: Atlas) -> tuple[int, int]:
    """Return the most names that one level has, and the index of the finest such level."""
    levels = enumerate(atlas.hierarchy.columns)
    return max((_count_matches(names, atlas, level), index) for index, level in levels)


def _by_parcel(column: pd.Series, atlas: Atlas) -> RegionValues:
    column = column.rename(index=str)
    require_numbers(column.infer_objects(), "the values", "region")
    level = str(column.name)
    most, best = _best_match(column.index, atlas)
    # A map that is named for a level may still have a value for each parcel.
    if level not in atlas.hierarchy or _count_matches(column.index, atlas, level) < max(most, 1):
        level = atlas.hierarchy.columns[best]
    if level == atlas.hierarchy.columns[-1]:
        matched = match_parcels(column.index, atlas, "The table of values")
    else:
        matched = match_regions(column.index, atlas.hierarchy[level], "The table of values")
    report_unmatched(column.dropna().index, matched, "name", "outside the atlas")
    by_region = column[list(matched)].rename(matched).astype(float)
    values = by_region.reindex(atlas.hierarchy[level]).to_numpy()
    return RegionValues(values, pd.factorize(atlas.hierarchy[level])[0])


def region_values(values: Values, atlas: Atlas) -> dict[str, RegionValues]:
    """Make named maps from a Series, a DataFrame's columns, a dict of either kind, or an array.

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
        maps[str(name)] = _by_parcel(entry.rename(name), atlas)
    return maps


def column_to_draw(table: Table, column: str | None) -> pd.Series:
    """Read a column of `regions.tsv` or `associations.tsv`, by default its `mean` or `effect`."""
    typed = typed_columns(table)
    usual = "effect" if "p_fwe" in typed else "mean"
    values = typed[choose(column or usual, list(typed), f"column in {table.path}")]
    values = values.map(lambda cell: {"true": 1.0, "false": 0.0}.get(str(cell).casefold(), cell))
    require_numbers(values, table.path, "line")
    return values


def _by_level(table: Table, column: str | None) -> dict[str, pd.Series]:
    cells = table.cells.rename(columns=str.casefold)
    unnamed = (cells[["level", "region"]] == "").any(axis=1)
    refuse_lines(unnamed, table.path, "has no level or no region. Fill it in.")
    values = column_to_draw(table, column)
    levels = merge_cases(cells["level"]).to_numpy()
    return dict(list(values.set_axis(cells["region"]).groupby(levels, sort=False)))


def _read(path: PathLike, reader: TableReader) -> Table:
    if is_template(path) or Path(path).suffix == ".stats":
        return open_joined(path, reader.rules).table
    return read_table(path, _NAME_COLUMNS, {"level", "mean", *_NAME_COLUMNS})


def _has_levels(cells: pd.DataFrame) -> bool:
    return {"level", "region"} <= set(cells.columns.str.casefold())


def _count_like_parcels(names: Iterable[str]) -> int:
    """The names of every built-in atlas have a side, but for Gordon's `Parcel_1`."""
    return sum(bool(side_of(name)) or parcel_key(name).startswith(":parcel") for name in set(names))


def region_names(path: PathLike, reader: TableReader) -> list[str]:
    """Return the header or the column that names the regions, or else the finest level's names."""
    cells = _read(path, reader).cells
    lists = [list(cells.columns), *(list(cells[name]) for name in cells.columns[:_FIRST_COLUMNS])]
    if _has_levels(cells):
        cells = cells.rename(columns=str.casefold)
        levels = [list(regions) for _, regions in cells.groupby("level")["region"]]
        lists = [max(levels, key=len)]
    return max(lists, key=_count_like_parcels)


def atlas_of_regions(
    names: list[str], source: object, default: Atlas, measure: str | None = None
) -> Atlas:
    """Find the built-in atlas of some parcels. Coarser regions can only be of the `default`."""
    try:
        return recognise_atlas(names, source, measure)[0]
    except InputError:
        if 2 * _best_match(names, default)[0] < len(set(names)):
            raise
        return default


def _refuse_session(path: PathLike, reader: TableReader) -> None:
    if reader.rules.session:
        raise InputError(f"--session is for tables of subjects, and {path} has a row a region.")


def read_region_values(
    path: PathLike,
    atlas: Atlas,
    column: str | None,
    reader: TableReader | None = None,
    measure: str | None = None,
) -> dict[str, pd.Series]:
    """Read a table with a row per region, a `regions.tsv`, or a table with a row per subject."""
    reader = reader or TableReader()
    table = reader.apply_rules(_read(path, reader))
    cells = table.cells
    if _has_levels(cells) and measure is None:
        _refuse_session(path, reader)
        return _by_level(table, column)
    names = max(cells.columns[:_FIRST_COLUMNS], key=lambda name: _best_match(cells[name], atlas))
    if _best_match(cells.columns, atlas)[0] > max(_best_match(cells[names], atlas)[0], 1):
        rows = read_parcel_table(path, atlas, reader, measure).values
        subjects = rows.groupby(level="subject").mean()  # Each counts once, however many rows.
        return {f"Mean of {counted(len(subjects), 'subject')}": subjects.mean()}
    _refuse_session(path, reader)
    if _best_match([names], atlas)[0] and names.casefold() not in _NAME_COLUMNS:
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
    typed = typed.set_axis(cells[names])
    if measure is not None:
        typed = typed.loc[list(match_columns(typed.index, atlas, path, measure).parcels)]
    return dict(typed.items())
