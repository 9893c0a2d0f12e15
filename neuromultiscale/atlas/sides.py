"""Which hemisphere each parcel lies in, and whether the names agree."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.hierarchy import SIDE_NAMES
from neuromultiscale.io.labels import LabelFile
from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.standard import Mesh

# A parcel is in a hemisphere if its laterality index reaches this, as with nine tenths of it there.
_LATERALITY = 0.8

Key = TypeVar("Key")


def _by_laterality(keys: np.ndarray, signs: np.ndarray) -> dict[int, str]:
    laterality = pd.Series(signs).groupby(keys).mean()
    sides = np.select([laterality <= -_LATERALITY, laterality >= _LATERALITY], ["L", "R"], "both")
    return dict(zip(laterality.index.tolist(), sides.tolist(), strict=True))


def _contradicted(named: Mapping[Key, str], found: Mapping[Key, str]) -> list[Key]:
    return [key for key, side in named.items() if {side, found.get(key)} == set(SIDE_NAMES)]


def find_sides(labels: LabelFile, mesh: Mesh, named: Mapping[int, str]) -> dict[int, str]:
    """Return `L`, `R` or `both` for each key that labels something off the medial wall.

    A volume's midline is at x = 0. One in a scanner's space may have it elsewhere, which shows
    when a plane halfway between the parcels `named` left and those named right parts them better.
    """
    inside = labels.keys > 0
    if isinstance(labels.space, Grayordinates):
        inside &= ~mesh.medial_wall(labels.space)
        return _by_laterality(labels.keys[inside], labels.space.sides()[inside])
    keys = labels.keys[inside]
    x = labels.space.x()[inside]
    sides = _by_laterality(keys, np.sign(x))
    halves = [x[np.isin(keys, [k for k in named if named[k] == side])] for side in SIDE_NAMES]
    if not _contradicted(named, sides) or not all(map(len, halves)):
        return sides
    midline = (halves[0].mean() + halves[1].mean()) / 2
    shifted = _by_laterality(keys, np.sign(x - midline))
    is_parted = all(shifted[key] == named[key] for key in _contradicted(named, sides))
    return shifted if is_parted and not _contradicted(named, shifted) else sides


def check_sides(
    names: Mapping[Key, str],
    named: Mapping[Key, str],
    found: Mapping[Key, str],
    source: str,
    remedy: str,
) -> None:
    """Refuse parcels that are `named` for one hemisphere and `found` in the other."""
    wrong = _contradicted(named, found)
    if wrong:
        examples = listing((f"{names[key]} is on the {SIDE_NAMES[found[key]]}" for key in wrong), 3)
        count = counted(len(wrong), "parcel")
        raise InputError(f"{source} names {count} for the wrong hemisphere: {examples}. {remedy}")
