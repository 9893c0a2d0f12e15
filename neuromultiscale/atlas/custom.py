"""An atlas from a user's label file."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas, Sources
from neuromultiscale.atlas.naming import SCHAEFER, repeated
from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.io.labels import LabelFile, read_labels
from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.standard import Mesh

_NOT_A_PARCEL = re.compile(r"(?i)\?\?\?|medial[ _.]?wall|(^|[ _.-])(background|unknown)$")

# A parcel is in a hemisphere if its laterality index reaches this, as with nine tenths of it there.
_LATERALITY = 0.8


def _hemispheres(labels: LabelFile, mesh: Mesh) -> dict[int, str]:
    """Return `L`, `R` or `both` for each key that labels something off the medial wall."""
    inside = labels.keys > 0
    if isinstance(labels.space, Grayordinates):
        inside &= ~mesh.medial_wall(labels.space)
    laterality = pd.Series(labels.space.sides()[inside]).groupby(labels.keys[inside]).mean()
    sides = np.select([laterality <= -_LATERALITY, laterality >= _LATERALITY], ["L", "R"], "both")
    return dict(zip(laterality.index.tolist(), sides.tolist(), strict=True))


def _distinct_names(names: dict[int, str], sides: dict[int, str], source: str) -> dict[int, str]:
    """Names that both hemispheres use get `L_` or `R_`, and then so do all the others."""
    if len(set(names.values())) < len(names):
        names = {key: f"{sides[key]}_{name}".removeprefix("both_") for key, name in names.items()}
    twice = repeated(names.values())
    if twice:
        raise InputError(f"{source} has several labels named {listing(twice)}. Rename them.")
    return names


def _default_hierarchy(names: dict[int, str], sides: dict[int, str]) -> pd.DataFrame:
    parts = {name: SCHAEFER.search(name) for name in names.values()}
    if not any(parts.values()):
        rows = [(sides[key], name) for key, name in names.items()]
        return pd.DataFrame(rows, list(names.values()), ["hemisphere", "parcel"])
    levels = []
    for key, name in names.items():
        found = parts[name]
        if found:
            side, network, subnetwork = found.groups(default="")
            levels.append((side, f"{side}_{network}", f"{side}_{network}{subnetwork}", name))
        else:  # Subcortical parcels are often added to Schaefer's.
            side = {"L": "LH", "R": "RH"}.get(sides[key], "both")
            levels.append((side, f"{side}_Other", f"{side}_Other", name))
    columns = ["hemisphere", "network", "subnetwork", "parcel"]
    return pd.DataFrame(levels, list(names.values()), columns)


def read_atlas(paths: Sequence[Path], mesh: Mesh) -> tuple[Atlas, list[str]]:
    """Return the atlas, and the names of the labels that it leaves out for being empty."""
    labels = read_labels(paths)
    source = listing(paths)
    kind = labels.space.kind
    sides = _hemispheres(labels, mesh)
    names = {key: name for key, name in labels.names.items() if not _NOT_A_PARCEL.search(name)}
    empty = [name for key, name in names.items() if key not in sides]
    names = _distinct_names({k: name for k, name in names.items() if k in sides}, sides, source)
    if not names:
        raise InputError(f"{source} labels nothing: every value is zero. Check the file.")
    if empty:
        count = counted(len(empty), "label")
        units = "vertices" if kind == "surface" else "voxels"
        report(f"Left out {count} of {paths[0].name} with no {units}: {listing(empty)}.")
    hierarchy = _default_hierarchy(names, sides)
    sources: Sources = {kind: tuple(paths)}
    return Atlas(paths[0].name, hierarchy, sources, names, opened={kind: labels}, mesh=mesh), empty
