"""Values whose names say which map they are of, as in `thickness:L_V1_ROI`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, listing
from neuromultiscale.hierarchy import side_of_word
from neuromultiscale.plotting.facets import Atlases, atlas_for
from neuromultiscale.several_maps import split_name


def _named_columns(values: Any) -> dict[str, pd.Series]:
    """Return the maps as Series by name, or none if any of them goes by position."""
    if isinstance(values, dict) and all(map(pd.api.types.is_scalar, values.values())):
        values = pd.Series(values)
    if isinstance(values, pd.Series):
        return {"" if values.name is None else str(values.name): values.rename(index=str)}
    is_table = isinstance(values, dict | pd.DataFrame)
    if is_table and all(isinstance(column, pd.Series) for _, column in values.items()):
        return {str(name): column.rename(index=str) for name, column in values.items()}
    return {}


def _maps_named(regions: list[str], atlas: Atlases) -> list[str]:
    """A colon may also follow a hemisphere, or be part of an atlas's own name for a region."""
    maps = list(dict.fromkeys(split_name(name)[0] for name in regions if split_name(name)[1]))
    if isinstance(atlas, Mapping):
        return maps
    is_own = not isinstance(atlas, Atlas) or atlas.hierarchy.isin(regions).any(axis=None)
    return [] if is_own or len(maps) < 2 or any(map(side_of_word, maps)) else maps


def _of_map(column: pd.Series, name: str, atlas: Atlas) -> pd.Series:
    """The value of a whole map goes to each of its parcels."""
    if name in column.index:
        return pd.Series(column[name], atlas.parcels)
    own = column[[split_name(region)[0] == name for region in column.index]]
    return own.rename(index=lambda region: split_name(region)[1])


def split_by_map(values: Any, atlas: Atlases) -> dict[str, tuple[Any, Any]]:
    """Give each map its values, under its atlas's names, and its atlas. An only map has no name."""
    if isinstance(atlas, Mapping) and isinstance(values, dict) and values.keys() <= atlas.keys():
        return {name: (entry, atlas[name]) for name, entry in values.items()}
    columns = _named_columns(values)
    maps = _maps_named([name for column in columns.values() for name in column.index], atlas)
    if not maps and isinstance(atlas, Mapping):
        raise InputError(
            f"The values do not say which of {listing(atlas)} they are of. Give a Series with "
            "names such as thickness:L_V1_ROI, or a dict of values by map."
        )
    split: dict[str, tuple[Any, Any]] = {}
    for name in maps:
        own = atlas_for(name, atlas)
        if not isinstance(own, Atlas):
            raise InputError(f"The atlas of {name} must be one from load_atlas.")
        parts = {key: _of_map(column, name, own) for key, column in columns.items()}
        split[name] = {key: part for key, part in parts.items() if len(part)}, own
    return split or {"": (values, atlas)}
