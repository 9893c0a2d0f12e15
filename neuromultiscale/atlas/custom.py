"""An atlas from a user's label file."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.naming import SCHAEFER
from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.io.labels import LabelFile, read_labels
from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.standard import medial_wall

_NOT_A_PARCEL = re.compile(r"(?i)\?\?\?|medial[ _.]?wall|(^|[ _.-])(background|unknown)$")

# A parcel belongs to a hemisphere if it leans this far towards it: nine tenths of its columns.
_LEAN = 0.8


def _hemispheres(labels: LabelFile) -> dict[int, str]:
    """`L`, `R` or `both`, for each key that labels something off the medial wall."""
    inside = labels.keys > 0
    if isinstance(labels.space, Grayordinates):
        inside &= ~medial_wall(labels.space)
    lean = pd.Series(labels.space.sides()[inside]).groupby(labels.keys[inside]).mean()
    sides = np.select([lean <= -_LEAN, lean >= _LEAN], ["L", "R"], "both")
    return dict(zip(lean.index.tolist(), sides.tolist(), strict=True))


def _distinct_names(names: dict[int, str], sides: dict[int, str], source: str) -> dict[int, str]:
    """Names that both hemispheres use get `L_` or `R_`, and then so do all the others."""
    if len(set(names.values())) < len(names):
        names = {key: f"{sides[key]}_{name}".removeprefix("both_") for key, name in names.items()}
    if twice := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise InputError(f"{source} has several labels named {listing(twice)}. Rename them.")
    return names


def _default_hierarchy(names: dict[int, str], sides: dict[int, str]) -> pd.DataFrame:
    parts = {name: SCHAEFER.search(name) for name in names.values()}
    if not any(parts.values()):
        rows = [(sides[key], name) for key, name in names.items()]
        return pd.DataFrame(rows, list(names.values()), ["hemisphere", "parcel"])
    levels = []
    for key, name in names.items():
        if found := parts[name]:
            side, network, subnetwork = found["side"], found["network"], found["subnetwork"] or ""
            levels.append((side, f"{side}_{network}", f"{side}_{network}{subnetwork}", name))
        else:  # Subcortical parcels are often added to Schaefer's.
            side = {"L": "LH", "R": "RH"}.get(sides[key], "both")
            levels.append((side, f"{side}_Other", f"{side}_Other", name))
    columns = ["hemisphere", "network", "subnetwork", "parcel"]
    return pd.DataFrame(levels, list(names.values()), columns)


def read_atlas(paths: Sequence[Path]) -> tuple[Atlas, list[str]]:
    """The atlas, and the names of the labels that it leaves out for being empty."""
    labels, source = read_labels(paths), listing(paths)
    sides = _hemispheres(labels)
    names = {key: name for key, name in labels.names.items() if not _NOT_A_PARCEL.search(name)}
    empty = [name for key, name in names.items() if key not in sides]
    names = _distinct_names({k: name for k, name in names.items() if k in sides}, sides, source)
    if not names:
        raise InputError(f"{source} labels nothing: every value is zero. Check the file.")
    if empty:
        places = "vertices" if labels.space.kind == "surface" else "voxels"
        report(
            f"Left out {counted(len(empty), 'label')} of {paths[0].name} with no {places}: "
            f"{listing(empty)}."
        )
    kind, hierarchy = labels.space.kind, _default_hierarchy(names, sides)
    return Atlas(paths[0].name, hierarchy, {kind: tuple(paths)}, names, {}, {kind: labels}), empty
