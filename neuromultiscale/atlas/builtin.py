"""The atlases that load by name."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.downloads import GORDON_SURFACE, GORDON_VOLUME
from neuromultiscale.atlas.sources import BundledLabels, DownloadedLabels, LabelFiles, LabelSource
from neuromultiscale.hierarchy import named_side
from neuromultiscale.spaces.standard import BUNDLED, fs_lr_32k
from neuromultiscale.spaces.subcortex import STRUCTURES

_EVERY_KIND = "surface", "fsaverage", "volume"
_SUBCORTICAL_KINDS = "surface", "volume"  # Its surface labels are the voxels of a CIFTI file.


def read_hierarchy(name: str) -> pd.DataFrame:
    table = pd.read_csv(BUNDLED / f"{name}.tsv", sep="\t", keep_default_na=False)
    return table.set_axis(table["parcel"].to_numpy())


def _atlas(name: str, sources: dict[str, LabelSource], keys: Iterable[int] = ()) -> Atlas:
    """By default the labels count the rows of the hierarchy from 1."""
    hierarchy = read_hierarchy(name)
    numbered = dict(zip(keys or range(1, len(hierarchy) + 1), hierarchy.index, strict=True))
    sides = {parcel: named_side(side) or "both" for parcel, side in hierarchy["hemisphere"].items()}
    return Atlas(name, hierarchy, sources, numbered, mesh=fs_lr_32k(), sides=sides, is_builtin=True)


def _bundled(name: str, kinds: Iterable[str], keys: Iterable[int] = ()) -> Atlas:
    stem = name.removesuffix("x7")
    file = BUNDLED / f"{stem}.npz"
    renumbering = name.removeprefix(stem)
    return _atlas(name, {kind: BundledLabels(file, kind, renumbering) for kind in kinds}, keys)


def _gordon() -> Atlas:
    files = {"surface": GORDON_SURFACE, "volume": GORDON_VOLUME}
    atlas = _atlas("gordon333", {kind: DownloadedLabels(file) for kind, file in files.items()})
    atlas.aliases = {f"Parcel_{number}": name for number, name in atlas.parcel_of_key.items()}
    return atlas


def _glasser() -> Atlas:
    labels = LabelFiles((BUNDLED / "glasser360.dlabel.nii",))
    atlas = _atlas("glasser360", {"surface": labels}, [*range(181, 361), *range(1, 181)])
    atlas.aliases = {name.removesuffix("_ROI"): name for name in atlas.parcels}
    return atlas


def _destrieux() -> Atlas:
    atlas = _bundled("destrieux", ["surface", "fsaverage"])
    atlas.only_for_tables = (
        "Its borders come from a coarse copy. For maps on fsaverage, give FreeSurfer's own as the "
        "atlas: subjects/fsaverage/label/{hemi}.aparc.a2009s.annot"
    )
    return atlas


class Builtin(NamedTuple):
    load: Callable[[], Atlas]
    citation: str
    about: str
    is_subcortical: bool = False


BUILTIN = {
    "gordon333": Builtin(
        _gordon,
        "Gordon et al. 2016",
        "Its lobes are functional networks, not anatomical lobes, and a sublobe is a connected "
        "piece of one.",
    ),
    "glasser360": Builtin(
        _glasser,
        "Glasser et al. 2016",
        "HCP-MMP1. Its lobes are anatomical, and its sublobes are the paper's 22 sections.",
    ),
    "desikan": Builtin(
        partial(_bundled, "desikan", _EVERY_KIND),
        "Desikan et al. 2006",
        "FreeSurfer's aparc, which ENIGMA uses.",
    ),
    "dkt": Builtin(
        partial(_bundled, "dkt", ["surface", "fsaverage"]),
        "Klein and Tourville 2012",
        "FreeSurfer's aparc.DKTatlas.",
    ),
    "destrieux": Builtin(
        _destrieux,
        "Destrieux et al. 2010",
        "FreeSurfer's aparc.a2009s. It names and draws tables, and does not parcellate maps.",
    ),
    **{
        f"schaefer{size}{suffix}": Builtin(
            partial(_bundled, f"schaefer{size}{suffix}", _EVERY_KIND),
            "Schaefer et al. 2018",
            f"Functional parcels in {n_networks} networks.",
        )
        for suffix, n_networks in [("", 17), ("x7", 7)]
        for size in range(100, 1001, 100)
    },
    "aseg": Builtin(
        partial(_bundled, "aseg", _SUBCORTICAL_KINDS, sorted(STRUCTURES)),
        "Fischl et al. 2002",
        "FreeSurfer's subcortical structures that CIFTI files hold.",
        is_subcortical=True,
    ),
    **{
        f"tian{scale}": Builtin(
            partial(_bundled, f"tian{scale}", _SUBCORTICAL_KINDS),
            "Tian et al. 2020",
            "The Melbourne subcortex atlas, with its coarser scales as levels.",
            is_subcortical=True,
        )
        for scale in range(1, 5)
    },
}
NAMES_IN_BRIEF = (
    "gordon333, glasser360, desikan, dkt, destrieux, schaefer100 to schaefer1000 (with x7 for 7 "
    "networks), aseg and tian1 to tian4"
)


def is_builtin(name: str) -> bool:
    """Say whether a name is that of a built-in atlas, or of two that are joined."""
    return all(part.strip().casefold() in BUILTIN for part in name.split("+"))
