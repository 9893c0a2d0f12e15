"""Writing values of parcels or points as brain maps."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, counted, report
from neuromultiscale.features.region_values import Values, region_values
from neuromultiscale.files import PathLike, staged
from neuromultiscale.io.cifti import write_dscalar
from neuromultiscale.io.freesurfer import write_overlay
from neuromultiscale.io.gifti import write_gifti
from neuromultiscale.io.maps import Maps
from neuromultiscale.io.nifti import write_volumes
from neuromultiscale.spaces.fsaverage import FSAVERAGE, cortex_size
from neuromultiscale.spaces.grayordinates import CORTEX, Grayordinates, whole_meshes
from neuromultiscale.spaces.maps import Space
from neuromultiscale.spaces.standard import fs_lr_32k
from neuromultiscale.spaces.voxels import VoxelGrid

SUFFIXES = {"surface": ".dscalar.nii", "volume": ".nii.gz"}
_MGH_SUFFIXES = (".mgh", ".mgz")
_FREESURFER_SIDES = {"L": "lh", "R": "rh"}
_ENDINGS = {
    "surface": ".dscalar.nii, or with {hemi} in it, in .mgh, .mgz or .func.gii",
    "volume": ".nii.gz",
}


def space_of(maps: Maps | None) -> Space | None:
    """Return the first subject's space, unless the maps are already parcellated."""
    space = None if maps is None else maps.first.read().space
    return None if isinstance(space, tuple) else space


def _kind_of_path(path: PathLike) -> str | None:
    if "{hemi}" in str(path):
        return "surface" if str(path).endswith((*_MGH_SUFFIXES, ".gii")) else None
    return next((kind for kind, suffix in SUFFIXES.items() if str(path).endswith(suffix)), None)


def _write_hemispheres(
    maps: dict[str, np.ndarray], space: Grayordinates, template: str, description: str
) -> None:
    """Write every vertex of each hemisphere's mesh, with zero at those that the space lacks."""
    sides = [side for side, structure in CORTEX.items() if structure in space.mesh_sizes]
    if not sides:
        raise InputError(f"The maps have no cortex to write to {template}. Write a .dscalar.nii.")
    if space.voxel_columns.size:
        voxels = counted(space.voxel_columns.size, "subcortical voxel")
        report(f"{template} holds only the cortex, so it leaves out {voxels}.")
    with ExitStack() as drafts:
        for side in sides:
            columns = space.surface_columns[CORTEX[side]]
            half = {name: np.append(values, 0)[columns] for name, values in maps.items()}
            is_mgh = template.endswith(_MGH_SUFFIXES)
            path = template.replace("{hemi}", _FREESURFER_SIDES[side] if is_mgh else side)
            draft = drafts.enter_context(staged(path))
            if is_mgh:
                write_overlay(draft, half)
            else:
                write_gifti(draft, half, side, description)


def write_maps(maps: dict[str, np.ndarray], space: Space, path: PathLike, description: str) -> None:
    if _kind_of_path(path) != space.kind:
        raise InputError(f"The maps are {space.kind}s, so end {path} in {_ENDINGS[space.kind]}.")
    if isinstance(space, Grayordinates) and "{hemi}" in str(path):
        _write_hemispheres(maps, space, str(path), description)
        return
    with staged(path) as draft:
        if isinstance(space, VoxelGrid):
            write_volumes(draft, maps, space, description)
        else:
            write_dscalar(draft, maps, space, description)


def result_paths(stem: Path, kind: str, space: Space | None) -> list[Path]:
    """Name the files of a fit's maps. Those on fsaverage are also written for FreeSurfer."""
    paths = [stem.with_name(stem.name + SUFFIXES[kind])]
    if cortex_size(space) in FSAVERAGE:
        paths.append(stem.with_name(f"{{hemi}}.{stem.name}.mgh"))
    return paths


def _default_space(atlas: Atlas, kind: str, path: PathLike) -> Space:
    """FreeSurfer has no fs_LR subject, so its files get fsaverage in place of that mesh."""
    space = atlas.labels(kind).space
    if str(path).endswith(_MGH_SUFFIXES) and fs_lr_32k().holds(space):
        return whole_meshes(max(FSAVERAGE), max(FSAVERAGE))
    return space


def save_parcel_maps(
    values: Values, atlas: Atlas, path: PathLike, *, like: Maps | None = None, description: str = ""
) -> None:
    """Write values of parcels or regions as CIFTI, NIfTI, or a file for each hemisphere.

    Vertices and voxels in no parcel hold zero, and parcels with no value hold NaN.

    Parameters
    ----------
    values : pandas.Series, pandas.DataFrame, dict or array of shape (n_parcels,)
        Values are matched by name to the regions of any one level, and an array follows the
        atlas's order. Each column of a table, or entry of a dict of maps, becomes a named map.
    atlas : Atlas
        The atlas that says where the parcels are.
    path : str or path
        It ends in `.dscalar.nii` for the surface, or in `.nii.gz` for the volume. With `{hemi}` in
        it, it ends in `.mgh` or `.mgz` (for `lh` and `rh`), or in `.func.gii` (for `L` and `R`).
    like : Maps, optional
        Write in the space of these maps, and not in the atlas's own. Without it, an atlas on
        fs_LR 32k is written to MGH on fsaverage.
    description : str, optional
        It is stored in the file's header, except in MGH.

    Examples
    --------
    >>> import nibabel as nib
    >>> import neuromultiscale as nms
    >>> atlas = nms.load_atlas("glasser360")
    >>> nms.save_parcel_maps({"L_V1_ROI": 1.5, "R_V1_ROI": -0.5}, atlas, "effects.dscalar.nii")
    >>> nib.load("effects.dscalar.nii").shape
    (1, 59412)
    """
    kind = _kind_of_path(path)
    if kind is None:
        endings = f"{_ENDINGS['volume']} or {_ENDINGS['surface']}"
        raise InputError(f"Cannot tell the kind of map {path}. End it in {endings}.")

    space = space_of(like) or _default_space(atlas, kind, path)
    parcels = atlas.parcels_on(space)
    maps = {}
    for name, entry in region_values(values, atlas).items():
        maps[name or "values"] = np.append(entry.values, 0).astype(np.float32)[parcels]
    write_maps(maps, space, path, description)
