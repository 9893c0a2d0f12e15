"""The atlases that load by name."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from neuromultiscale.atlas.atlas import Atlas, Sources
from neuromultiscale.atlas.downloads import GORDON_SURFACE, GORDON_VOLUME
from neuromultiscale.spaces.standard import BUNDLED, fs_lr_32k


def _hierarchy(name: str) -> pd.DataFrame:
    table = pd.read_csv(BUNDLED / f"{name}.tsv", sep="\t", keep_default_na=False)
    return table.set_axis(table["parcel"].to_numpy())


def _gordon() -> Atlas:
    hierarchy = _hierarchy("gordon333")
    numbered = dict(enumerate(hierarchy.index, 1))
    aliases = {f"Parcel_{number}": name for number, name in numbered.items()}
    sources: Sources = {"surface": GORDON_SURFACE, "volume": GORDON_VOLUME}
    sides = hierarchy["hemisphere"].to_dict()
    return Atlas("gordon333", hierarchy, sources, numbered, aliases, mesh=fs_lr_32k(), sides=sides)


def _glasser() -> Atlas:
    hierarchy = _hierarchy("glasser360")
    left_then_right = [*range(181, 361), *range(1, 181)]
    numbered = dict(zip(left_then_right, hierarchy.index, strict=True))
    aliases = {name.removesuffix("_ROI"): name for name in hierarchy.index}
    sources: Sources = {"surface": (BUNDLED / "glasser360.dlabel.nii",)}
    sides = hierarchy["hemisphere"].to_dict()
    return Atlas("glasser360", hierarchy, sources, numbered, aliases, mesh=fs_lr_32k(), sides=sides)


class Builtin(NamedTuple):
    load: Callable[[], Atlas]
    about: str


BUILTIN = {
    "gordon333": Builtin(
        _gordon,
        "Gordon et al. 2016. Its lobes are functional networks, not anatomical lobes, and a "
        "sublobe is a connected piece of one.",
    ),
    "glasser360": Builtin(
        _glasser,
        "Glasser et al. 2016 (HCP-MMP1). Its lobes are anatomical, and its sublobes are the "
        "paper's 22 sections.",
    ),
}
