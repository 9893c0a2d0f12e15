"""Parcel values back to maps."""

from pathlib import Path
from typing import Any

import numpy as np

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError
from neuromultiscale.features.region_values import region_values
from neuromultiscale.files import PathLike, staged
from neuromultiscale.io.cifti import write_dscalar
from neuromultiscale.io.maps import Maps
from neuromultiscale.io.nifti import write_volumes
from neuromultiscale.spaces.maps import Space
from neuromultiscale.spaces.voxels import VoxelGrid

SUFFIXES = {"surface": ".dscalar.nii", "volume": ".nii.gz"}


def space_of(maps: Maps | None) -> Space | None:
    """The first subject's space, unless the maps are already parcellated."""
    space = None if maps is None else next(iter(maps.files.values())).read().space
    return None if isinstance(space, tuple) else space


def check_suffix(path: PathLike, space: Space) -> None:
    if not Path(path).name.endswith(SUFFIXES[space.kind]):
        raise InputError(f"The maps are {space.kind}s, so end {path} in {SUFFIXES[space.kind]}.")


def write_maps(maps: dict[str, np.ndarray], space: Space, path: PathLike, description: str) -> None:
    with staged(path) as draft:
        if isinstance(space, VoxelGrid):
            write_volumes(draft, maps, space, description)
        else:
            write_dscalar(draft, maps, space, description)


def save_parcel_maps(
    values: Any, atlas: Atlas, path: PathLike, *, like: Maps | None = None, description: str = ""
) -> None:
    """Write values of parcels or regions as a `.dscalar.nii` or `.nii.gz` file.

    Places in no parcel hold zero, and parcels with no value hold NaN.

    Parameters
    ----------
    values
        As for `plot_regions`. Each column or entry becomes a named map.
    like : Maps, optional
        Write in the space of these maps, and not in the atlas's own.
    """
    kinds = [kind for kind, suffix in SUFFIXES.items() if Path(path).name.endswith(suffix)]
    if not kinds:
        raise InputError(
            f"Cannot tell what kind of map {path} is. End it in .dscalar.nii or .nii.gz."
        )
    space = space_of(like) or atlas.labels(kinds[0]).space
    check_suffix(path, space)
    parcels = atlas.parcels_on(space)
    maps = {
        name or "values": np.append(entry.values, 0).astype(np.float32)[parcels]
        for name, entry in region_values(values, atlas).items()
    }
    write_maps(maps, space, path, description)
