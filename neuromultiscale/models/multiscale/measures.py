"""Keeps measures in different units, such as thickness and volume, out of one region's sum."""

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.models.design.centring import Centring
from neuromultiscale.several_maps import MAP_LEVEL, maps_of

# Two sets of parcels are in different units if their typical SDs differ by the first factor, and
# their nearest SDs by the second. The smaller would be invisible in a sum.
_TYPICAL_RATIO = 100.0
_NEAREST_RATIO = 4.0


def _cuts(log_sds: np.ndarray) -> list[float]:
    """Cut sorted log SDs where they fall most clearly in two, and then cut each part likewise."""
    gaps = np.diff(log_sds)
    n_below = np.flatnonzero(gaps > np.log(_NEAREST_RATIO)) + 1
    for size in sorted(n_below, key=lambda size: -gaps[size - 1]):
        below, above = np.split(log_sds, [size])
        if np.median(above) - np.median(below) > np.log(_TYPICAL_RATIO):
            return [*_cuts(below), above[0], *_cuts(above)]
    return []


def _unit_numbers(centring: Centring) -> np.ndarray:
    """Number the units within each map from 1."""
    log_sds = np.log(centring.sd)
    # A volume that is mostly zero has a small SD, so it sets no cut and joins the largest unit.
    is_sparse = centring.can_be_zero & (centring.mean < centring.sd)
    numbers = np.zeros(len(log_sds), int)
    for name in np.unique(centring.map_name):
        inside = centring.map_name == name
        cuts = _cuts(np.sort(log_sds[inside & ~is_sparse]))
        above = np.searchsorted(cuts, log_sds[inside], side="right")
        numbers[inside] = np.where(is_sparse[inside], len(cuts), above) + 1
    return numbers


def split_by_unit(hierarchy: pd.DataFrame, centring: Centring) -> pd.DataFrame:
    """At each level that has a region with parcels in several units, divide the regions by unit."""
    units = pd.Series(_unit_numbers(centring), centring.features)
    used = hierarchy.loc[units.index]
    mixed = [level for level in used if (units.groupby(used[level]).nunique() > 1).any()]
    if not mixed:
        return hierarchy
    if maps_of(hierarchy):
        names = listing(pd.unique(used.loc[units > 1, MAP_LEVEL]))
        raise InputError(
            f"The parcels of {names} differ so much in SD that they seem to be in several units. "
            "Give each measure as a map of its own."
        )
    members = (
        f"unit {unit} has {counted(len(names), 'parcel')} ({listing(names, 3)})"
        for unit, names in units.index.groupby(units).items()
    )
    report(
        f"The parcels' SDs differ so much that they seem to be in several units, so the regions of "
        f"{listing(mixed)} were divided: {'; '.join(members)}."
    )
    suffix = units.reindex(hierarchy.index, fill_value=units.mode()[0]).map(" (unit {})".format)
    return hierarchy.assign(**{level: hierarchy[level] + suffix for level in mixed})
