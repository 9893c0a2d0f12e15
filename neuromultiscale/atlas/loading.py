"""Atlases by name or by file, with or without a user's hierarchy."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.builtin import BUILTIN, NAMES_IN_BRIEF
from neuromultiscale.atlas.custom import read_atlas
from neuromultiscale.atlas.joining import join_atlases
from neuromultiscale.atlas.naming import pick_columns
from neuromultiscale.atlas.sides import check_sides, find_sides
from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.files import PathLike, user_path
from neuromultiscale.hierarchy import check_hierarchy, named_sides
from neuromultiscale.io.images import image_paths
from neuromultiscale.io.tables import read_table, refuse_lines


def _check_spelling(cells: pd.DataFrame, source: str) -> None:
    for level in cells.columns[:-1]:
        names = cells[level].drop_duplicates()
        for _, spellings in names.groupby(names.str.casefold()):
            if len(spellings) > 1:
                raise InputError(
                    f"{source} has the {level}s {listing(spellings)}, which differ only in letter "
                    "case. Spell them alike, or give them different names."
                )


def load_hierarchy(hierarchy: PathLike | pd.DataFrame) -> pd.DataFrame:
    """Read a table of nested regions, and check it.

    Parameters
    ----------
    hierarchy : path or pandas.DataFrame of shape (n_parcels, n_levels)
        It has a column per level from coarse to fine, and the last holds the parcels' names.

    Returns
    -------
    pandas.DataFrame of shape (n_parcels, n_levels)
        The names as text, indexed by parcel, for the `hierarchy=` of a model.

    Examples
    --------
    >>> from pathlib import Path
    >>> import neuromultiscale as nms
    >>> lines = ["lobe,parcel", "occipital,V1", "occipital,V2", "frontal,FEF"]
    >>> _ = Path("levels.csv").write_text("\\n".join(lines))
    >>> nms.load_hierarchy("levels.csv")["lobe"].to_dict()
    {'V1': 'occipital', 'V2': 'occipital', 'FEF': 'frontal'}
    """
    if isinstance(hierarchy, pd.DataFrame):
        table = check_hierarchy(hierarchy)
        return table.set_axis(table.iloc[:, -1].to_numpy())
    cells = read_table(hierarchy, {"parcel"}).cells
    source = f"The hierarchy {hierarchy}"
    first = cells.iloc[:, 0]
    last = cells.iloc[:, -1]
    if cells.shape[1] > 1 and (str(first.name).startswith("Unnamed") or first.equals(last)):
        cells = cells.iloc[:, 1:]  # The first column is an index that pandas or R wrote.
    if any((cells[level] == level).any() for level in cells.columns[:-1]):
        raise InputError(f"{source} has no header. Add a first row that names the levels.")
    refuse_lines((cells == "").any(axis=1), hierarchy, "has an empty cell. Fill in every level.")
    if last.duplicated().any():
        raise InputError(
            f"{source} has {listing(last[last.duplicated()].unique())} more than once in its last "
            f"column, {last.name}. Order the columns from coarse to fine, with a row a parcel."
        )
    _check_spelling(cells, source)
    return check_hierarchy(cells.set_axis(last.to_numpy()), source)


def _check_levels(table: pd.DataFrame, atlas: Atlas) -> None:
    """Refuse a region that is named for one hemisphere, and has a parcel in the other."""
    parcels = {key: name for key, name in atlas.parcel_of_key.items() if name in table.index}
    for level in table.columns[:-1]:
        regions = {key: table.at[name, level] for key, name in parcels.items()}
        sides = named_sides(regions.values())
        named = {key: sides[region] for key, region in regions.items() if region in sides}
        found = {key: atlas.sides[name] for key, name in parcels.items()}
        if named and "volume" in atlas.opened and atlas.mesh:
            found = find_sides(atlas.labels(), atlas.mesh, named)  # It may move the midline.
        names = {key: f"{parcels[key]} ({level} {regions[key]})" for key in named}
        check_sides(names, named, found, "The hierarchy", f"Correct its column {level}.")


def _named_by_number(atlas: Atlas, names: pd.Index) -> Atlas:
    """A hierarchy may call the parcels of a user's volume by their numbers, and not their names."""
    numbers = {key: str(key) for key in atlas.parcel_of_key}
    is_one_volume = "volume" in atlas.opened and len(atlas.paths("volume")) == 1
    if not is_one_volume or not names.isin(list(numbers.values())).all():
        return atlas
    if names.isin(atlas.parcels).all():
        return atlas
    renamed = {name: numbers[key] for key, name in atlas.parcel_of_key.items()}
    sides = {renamed[name]: side for name, side in atlas.sides.items()}
    hierarchy = atlas.hierarchy.rename(index=renamed)
    return replace(atlas, hierarchy=hierarchy, parcel_of_key=numbers, sides=sides)


def _with_hierarchy(atlas: Atlas, table: pd.DataFrame, empty: Sequence[str]) -> Atlas:
    """Parcels are matched by what the last column calls them, and never by position."""
    atlas = _named_by_number(atlas, table.index)
    matched = pick_columns(table.index, atlas, "The hierarchy")[0].parcels
    unknown = [name for name in table.index if name not in matched and name not in empty]
    if unknown:
        raise InputError(
            f"The hierarchy names {counted(len(unknown), 'parcel')} that {atlas.name} lacks: "
            f"{listing(unknown)}. Its last column must hold the atlas's names, such as "
            f"{listing(atlas.parcels, 2)}."
        )
    table = table.loc[list(matched)].rename(index=matched)
    table[table.columns[-1]] = table.index
    _check_levels(table, atlas)
    listed = atlas.parcels.isin(table.index)
    if not listed.all():
        rest = atlas.parcels[~listed]
        report(f"Left out {counted(len(rest), 'parcel')} not in the hierarchy: {listing(rest)}.")
    return replace(atlas, hierarchy=table.loc[atlas.parcels[listed]])


def _label_paths(source: PathLike | Sequence[PathLike]) -> tuple[Path, ...]:
    if isinstance(source, tuple | list):
        return tuple(map(Path, source))
    if "{hemi}" in str(source):
        return image_paths(str(source))
    path = user_path(str(source))
    if not path.is_file():
        raise InputError(
            f"There is no atlas or label file named {str(source)!r}. Choose from "
            f"{NAMES_IN_BRIEF}, or give the path of a label file."
        )
    return (path,)


def _is_subcortical(name: str) -> bool:
    return name.casefold() in BUILTIN and BUILTIN[name.casefold()].is_subcortical


def _split(source: PathLike) -> list[str]:
    """Return the cortex and then the subcortex of a name with `+`, unless a file has that name."""
    if user_path(str(source)).is_file():
        return [str(source)]
    first, _, rest = str(source).partition("+")
    parts = [first, rest] if rest and _is_subcortical(first.strip()) else str(source).rsplit("+", 1)
    return sorted(map(str.strip, parts), key=_is_subcortical)


def absolute_source(source: PathLike) -> str:
    """Name a user's atlas, with any subcortex that joins it, so that it loads from any folder."""
    cortex, *subcortex = _split(source)
    if not any(map(_is_subcortical, subcortex)):
        return str(user_path(str(source)).absolute())
    return "+".join([str(user_path(cortex).absolute()), *subcortex])


def _open(source: PathLike | Sequence[PathLike]) -> tuple[Atlas, list[str]]:
    """Return the atlas, and the names of the labels that it leaves out for being empty."""
    if str(source).casefold() in BUILTIN:
        return BUILTIN[str(source).casefold()].load(), []
    if isinstance(source, tuple | list):
        return read_atlas(_label_paths(source))
    parts = _split(str(source))
    cortex = parts[0]
    subcortex = parts[-1]
    if _is_subcortical(subcortex) and not _is_subcortical(cortex):
        atlas, empty = _open(cortex)
        if not atlas.parts:
            return join_atlases(atlas, BUILTIN[subcortex.casefold()].load()), empty
    if len(parts) > 1 and subcortex.casefold() in BUILTIN:
        raise InputError(
            f"Cannot join {source}. Join one cortical atlas to aseg or to one of tian1 to tian4, "
            "as in gordon333+aseg."
        )
    return read_atlas(_label_paths(source))


def load_atlas(
    source: PathLike | Sequence[PathLike], hierarchy: PathLike | pd.DataFrame | None = None
) -> Atlas:
    """Load a built-in atlas by its name, or a label file.

    Parameters
    ----------
    source : str, path or pair of paths
        A name, such as "gordon333", "desikan" or "schaefer400"; a dlabel or a label volume; or a
        label file for each hemisphere, as a pair or as one path with `{hemi}` in it. `+` adds a
        subcortical atlas, as in "gordon333+aseg".
    hierarchy : path or pandas.DataFrame of shape (n_parcels, n_levels), optional
        It has a column per level from coarse to fine, and the last holds the parcels' names.
        Without one, Schaefer's names give hemisphere, network and subnetwork, and other names
        give the hemisphere.

    Returns
    -------
    Atlas
        Its `hierarchy`, of shape (n_parcels, n_levels), is for the `hierarchy=` of a model.

    Examples
    --------
    >>> import neuromultiscale as nms
    >>> atlas = nms.load_atlas("glasser360")
    >>> atlas
    Atlas('glasser360', hemisphere: 2, lobe: 12, sublobe: 44, parcel: 360)
    >>> atlas.hierarchy.loc["L_V1_ROI", "lobe"]
    'L_Occipital'
    """
    atlas, empty = _open(source)
    return atlas if hierarchy is None else _with_hierarchy(atlas, load_hierarchy(hierarchy), empty)
