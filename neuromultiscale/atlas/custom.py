"""An atlas from a user's label file."""

import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.builtin import read_hierarchy
from neuromultiscale.atlas.naming import SCHAEFER, repeated
from neuromultiscale.atlas.sides import check_sides, find_sides
from neuromultiscale.atlas.sources import LabelFiles, LabelSource
from neuromultiscale.atlas.spelling import NameIndex
from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.hierarchy import named_sides
from neuromultiscale.io.labels import NOT_A_PARCEL, LabelFile, read_labels
from neuromultiscale.spaces.fsaverage import is_on_other_mesh, standard_mesh
from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.standard import Mesh, fs_lr_32k

_FREESURFER_ATLASES = ("desikan", "dkt", "destrieux")
# FreeSurfer's annotations give this name to a part of the medial wall.
_CALLOSAL_WALL = re.compile(r"(?i)(^|[_.-])corpuscallosum$")


def _distinct_names(names: dict[int, str], sides: dict[int, str], source: str) -> dict[int, str]:
    """Names that both hemispheres use get `L_` or `R_`, and then so do all the others.

    Labels that still share a name are pieces of one region, and are numbered in their order.
    """
    if len({(name, sides[key]) for key, name in names.items()}) > len(set(names.values())):
        names = {key: f"{sides[key]}_{name}".removeprefix("both_") for key, name in names.items()}
    shared = repeated(names.values())
    if shared:
        report(f"Several labels of {source} share a name, so numbered them: {listing(shared)}.")
    taken = set(names.values())
    distinct = dict(names)
    for key, name in names.items():
        if name in shared:
            distinct[key] = next(f"{name}_{n}" for n in count(1) if f"{name}_{n}" not in taken)
            taken.add(distinct[key])
    return distinct


def _freesurfer_hierarchy(names: list[str]) -> pd.DataFrame | None:
    """Return the levels of the FreeSurfer atlas that has exactly these parcels, if one has."""
    for atlas in _FREESURFER_ATLASES:
        hierarchy = read_hierarchy(atlas)
        if len(hierarchy) != len(names):
            continue
        matched = list(map(NameIndex(hierarchy.index).find, names))
        if set(matched) == set(hierarchy.index):
            return hierarchy.loc[matched].set_axis(names).assign(parcel=names)
    return None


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


def _mesh_of(labels: LabelFile) -> Mesh:
    """Volumes, and surfaces of no standard mesh, get fs_LR, which does not hold them."""
    if isinstance(labels.space, Grayordinates) and is_on_other_mesh(labels.keys, labels.space):
        return fs_lr_32k()
    return standard_mesh(labels.space) or fs_lr_32k()


def read_atlas(paths: Sequence[Path]) -> tuple[Atlas, list[str]]:
    """Return the atlas, and the names of the labels that it leaves out for being empty."""
    labels = read_labels(paths)
    mesh = _mesh_of(labels)
    source = listing(paths)
    kind = labels.space.kind
    names = {key: name for key, name in labels.names.items() if not NOT_A_PARCEL.search(name)}
    if kind == "surface":
        names = {key: name for key, name in names.items() if not _CALLOSAL_WALL.search(name)}
    side_of_name = named_sides(names.values())
    named = {key: side_of_name[name] for key, name in names.items() if name in side_of_name}
    sides = find_sides(labels, mesh, named)
    remedy = "Check that the names go with these label numbers, and that the image is not flipped."
    check_sides(names, named, sides, listing(labels.lookups or paths), remedy)
    empty = [name for key, name in names.items() if key not in sides]
    names = _distinct_names({k: name for k, name in names.items() if k in sides}, sides, source)
    if not names:
        raise InputError(f"{source} labels nothing: every value is zero. Check the file.")
    if empty:
        labelled = f"{counted(len(empty), 'label')} of {paths[0].name}"
        units = "vertices" if kind == "surface" else "voxels"
        report(f"Left out {labelled} with no {units}: {listing(empty)}.")
    hierarchy = _freesurfer_hierarchy(list(names.values()))
    if hierarchy is None:
        hierarchy = _default_hierarchy(names, sides)
    sources: dict[str, LabelSource] = {kind: LabelFiles(tuple(paths))}
    atlas = Atlas(paths[0].name, hierarchy, sources, names, opened={kind: labels}, mesh=mesh)
    atlas.sides = {name: sides[key] for key, name in names.items()}
    return atlas, empty
