"""Writing values of parcels or points as brain maps."""

from pathlib import Path

import numpy as np

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError
from neuromultiscale.features.region_values import Values, region_values
from neuromultiscale.files import PathLike, staged
from neuromultiscale.io.cifti import write_dscalar
from neuromultiscale.io.maps import Maps
from neuromultiscale.io.nifti import write_volumes
from neuromultiscale.spaces.maps import Space
from neuromultiscale.spaces.voxels import VoxelGrid

SUFFIXES = {"surface": ".dscalar.nii", "volume": ".nii.gz"}


def space_of(maps: Maps | None) -> Space | None:
    """Return the first subject's space, unless the maps are already parcellated."""
    space = None if maps is None else maps.first.read().space
    return None if isinstance(space, tuple) else space


def write_maps(maps: dict[str, np.ndarray], space: Space, path: PathLike, description: str) -> None:
    if not Path(path).name.endswith(SUFFIXES[space.kind]):
        raise InputError(f"The maps are {space.kind}s, so end {path} in {SUFFIXES[space.kind]}.")
    with staged(path) as draft:
        if isinstance(space, VoxelGrid):
            write_volumes(draft, maps, space, description)
        else:
            write_dscalar(draft, maps, space, description)


def save_parcel_maps(
    values: Values, atlas: Atlas, path: PathLike, *, like: Maps | None = None, description: str = ""
) -> None:
    """Write values of parcels or regions as a `.dscalar.nii` or `.nii.gz` file.

    Vertices and voxels in no parcel hold zero, and parcels with no value hold NaN.

    Parameters
    ----------
    values : pandas.Series, pandas.DataFrame, dict or array of shape (n_parcels,)
        Values are matched by name to the regions of any one level, and an array follows the
        atlas's order. Each column of a table, or entry of a dict of maps, becomes a named map.
    atlas : Atlas
        The atlas that says where the parcels are.
    path : str or path
        The file, whose suffix picks the surface or the volume.
    like : Maps, optional
        Write in the space of these maps, and not in the atlas's own.
    description : str, optional
        It is stored in the file's header.

    Examples
    --------
    >>> import nibabel as nib
    >>> import neuromultiscale as nms
    >>> atlas = nms.load_atlas("glasser360")
    >>> nms.save_parcel_maps({"L_V1_ROI": 1.5, "R_V1_ROI": -0.5}, atlas, "effects.dscalar.nii")
    >>> nib.load("effects.dscalar.nii").shape
    (1, 59412)
    """
    kinds = [kind for kind, suffix in SUFFIXES.items() if Path(path).name.endswith(suffix)]
    if not kinds:
        raise InputError(f"Cannot tell the kind of map {path}. End it in .dscalar.nii or .nii.gz.")

    space = space_of(like) or atlas.labels(kinds[0]).space
    parcels = atlas.parcels_on(space)
    maps = {}
    for name, entry in region_values(values, atlas).items():
        maps[name or "values"] = np.append(entry.values, 0).astype(np.float32)[parcels]
    write_maps(maps, space, path, description)
