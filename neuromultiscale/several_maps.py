"""Several maps of each subject as one table, and the names that say which map a region is of."""

from collections.abc import Iterable, Mapping

import pandas as pd

from neuromultiscale.errors import InputError, counted, counted_rows, listing, report
from neuromultiscale.hierarchy import check_hierarchy

MAP_LEVEL = "map"
_SEPARATOR = ":"


def in_map(map_name: str, region: str) -> str:
    """Name a region of one map, as in `thickness:L_V1_ROI`."""
    return f"{map_name}{_SEPARATOR}{region}"


def split_name(name: str) -> tuple[str, str]:
    """Return the map and the region of a combined name. A whole map's region is empty."""
    map_name, _, region = name.partition(_SEPARATOR)
    return map_name, region


def maps_of(hierarchy: pd.DataFrame) -> list[str]:
    """List the maps of a combined hierarchy. Any other hierarchy has none."""
    if hierarchy.shape[1] < 2 or hierarchy.columns[0] != MAP_LEVEL:
        return []
    maps = hierarchy[MAP_LEVEL].astype(str)
    prefixes = [split_name(str(name))[0] for name in hierarchy.iloc[:, -1]]
    return maps.unique().tolist() if maps.tolist() == prefixes else []


def _check_names(names: Iterable[object]) -> None:
    for name in names:
        if not isinstance(name, str) or not name.strip() or _SEPARATOR in name:
            problem = f"A map cannot be named {name!r}."
            raise InputError(f"{problem} Give each a name that is text without '{_SEPARATOR}'.")


def _common_levels(hierarchies: Iterable[pd.DataFrame]) -> list[str]:
    """Take the levels of the deepest hierarchy, unless the others give a level another name."""
    tables = sorted(hierarchies, key=lambda table: -table.shape[1])
    *coarser, finest = tables[0].columns
    for table in tables[1:]:
        for depth, name in enumerate(table.columns[:-1]):
            if name != coarser[depth]:
                coarser[depth] = f"level {depth + 1}"
        if table.columns[-1] != finest:
            finest = "parcel"
    return [*coarser, finest]


def _of_one_map(name: str, hierarchy: pd.DataFrame, levels: list[str]) -> pd.DataFrame:
    """Levels that a hierarchy lacks repeat its parcels."""
    columns = [min(depth, hierarchy.shape[1] - 1) for depth in range(len(levels))]
    table = in_map(name, "") + hierarchy.iloc[:, columns].set_axis(levels, axis=1)
    table.insert(0, MAP_LEVEL, name)
    return table.rename(index=lambda parcel: in_map(name, parcel))


def combine_hierarchies(hierarchies: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Put each map's hierarchy under a first level, `map`."""
    _check_names(hierarchies)
    tables = {name: check_hierarchy(table) for name, table in hierarchies.items()}
    if any(MAP_LEVEL in table for table in tables.values()):
        raise InputError(f"A hierarchy already has a level named {MAP_LEVEL!r}. Rename that level.")
    levels = _common_levels(tables.values())
    return pd.concat([_of_one_map(name, table, levels) for name, table in tables.items()])


def _shared_subjects(maps: Mapping[str, pd.DataFrame]) -> pd.Index:
    first, *others = maps.values()
    if all(table.index.equals(first.index) for table in others):
        return first.index
    for name, table in maps.items():
        if isinstance(table.index, pd.RangeIndex) or table.index.has_duplicates:
            problem = f"The maps have different rows, and those of {name} have no IDs of their own."
            raise InputError(f"{problem} Index each table by subject.")
    everyone = first.index.append([table.index for table in others]).unique()
    lacking = {name: everyone[~everyone.isin(table.index)] for name, table in maps.items()}
    shared = everyone[~everyone.isin([each for rows in lacking.values() for each in rows])]
    if shared.empty:
        examples = listing(f"{name} has {table.index[0]!r}" for name, table in maps.items())
        raise InputError(f"No subject has every map: {examples}. Give them the same IDs.")
    for name, rows in lacking.items():
        if len(rows):
            report(f"Left out {counted_rows(rows)} with no {name}: {listing(rows, 3)}.")
    return shared


def _parcels_of(name: str, table: pd.DataFrame, hierarchy: pd.DataFrame) -> pd.DataFrame:
    table = table.rename(columns=str)
    is_parcel = table.columns.isin([*hierarchy.index.map(str), *hierarchy.iloc[:, -1]])
    if not is_parcel.any():
        raise InputError(
            f"No column of {name} ({listing(table.columns, 3)}) is a parcel of its hierarchy "
            f"({listing(hierarchy.index, 3)}). Give a dict with each map's own hierarchy."
        )
    if not is_parcel.all():
        extra = table.columns[~is_parcel]
        where = f"of {name} outside the hierarchy"
        report(f"Ignored {counted(len(extra), 'column')} {where}: {listing(extra)}.")
    return table.loc[:, is_parcel].rename(columns=lambda parcel: in_map(name, parcel))


def combine_maps(
    maps: Mapping[str, pd.DataFrame], hierarchy: pd.DataFrame | Mapping[str, pd.DataFrame]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Join several contrasts, tasks or measures into one table, for one model.

    No region holds parcels of two maps, so their units do not matter. Subjects are matched by ID.
    Those who lack a map are left out, and a `DataWarning` counts them.

    Parameters
    ----------
    maps : dict of DataFrames of shape (n_subjects, n_parcels)
        Each key names its map, and has no colon.
    hierarchy : DataFrame, or dict of DataFrames
        One for all the maps, such as `atlas.hierarchy`, or one for each.

    Returns
    -------
    X : DataFrame of shape (n_shared_subjects, n_parcels_of_all_maps)
        Its columns have names such as `thickness:L_V1_ROI`.
    hierarchy : DataFrame
        Its first level is `map`, and its other regions are named like the columns of `X`.

    Examples
    --------
    >>> import pandas as pd
    >>> import neuromultiscale as nms
    >>> thickness = pd.DataFrame({"V1": [2.0, 2.1], "V2": [2.2, 2.4]}, ["s1", "s2"])
    >>> area = pd.DataFrame({"V1": [3100, 2900], "V2": [2500, 2700]}, ["s2", "s1"])
    >>> levels = pd.DataFrame({"parcel": ["V1", "V2"]}, ["V1", "V2"])
    >>> X, hierarchy = nms.combine_maps({"thickness": thickness, "area": area}, levels)
    >>> X.loc["s1"].to_dict()
    {'thickness:V1': 2.0, 'thickness:V2': 2.2, 'area:V1': 2900.0, 'area:V2': 2700.0}
    >>> list(hierarchy)
    ['map', 'parcel']
    """
    are_tables = isinstance(maps, Mapping) and all(
        isinstance(table, pd.DataFrame) and not table.empty for table in maps.values()
    )
    if not are_tables or not maps:
        example = "{'thickness': A, 'area': B}"
        raise InputError(f"maps must be a dict of tables of subjects by parcels, as in {example}.")
    is_for_each = isinstance(hierarchy, Mapping) and any(
        isinstance(table, pd.DataFrame) for table in hierarchy.values()
    )
    lacking = [name for name in maps if is_for_each and name not in hierarchy]
    if lacking:
        raise InputError(f"There is no hierarchy for {listing(lacking)}. Give one for each map.")
    tables = {name: check_hierarchy(hierarchy[name] if is_for_each else hierarchy) for name in maps}
    combined = combine_hierarchies(tables)
    subjects = _shared_subjects(maps)
    parts = [_parcels_of(name, table, tables[name]) for name, table in maps.items()]
    parts = [part if part.index.equals(subjects) else part.loc[subjects] for part in parts]
    return pd.concat(parts, axis=1), combined
