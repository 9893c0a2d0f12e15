"""NIfTI volumes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import cast

import nibabel as nib
import numpy as np

from neuromultiscale.errors import InputError
from neuromultiscale.io.reading import pick_map, reading, require_room
from neuromultiscale.spaces.voxels import VoxelGrid


def sidecar(path: Path, suffix: str) -> Path:
    """Return the path of the file beside an image, such as `maps.json` for `maps.nii.gz`."""
    return path.with_name(path.name.removesuffix(".gz")).with_suffix(suffix)


def check_header(image: nib.Nifti1Pair, path: Path) -> None:
    """Refuse an image that would not fit in memory, or that has no orientation."""
    require_room(image.shape, path)
    if not (image.header["sform_code"] or image.header["qform_code"]):
        problem = f"{path} does not say which way is left (its sform and qform codes are 0)."
        raise InputError(f"{problem} Restore its orientation, for example with fslorient.")


def read_volume(path: Path, map_name: str | None = None) -> tuple[np.ndarray, VoxelGrid]:
    with reading(path, "a NIfTI file"):
        image = cast(nib.Nifti1Pair, nib.load(path))
        if len(image.shape) < 3:
            raise InputError(f"{path} has shape {image.shape}. Give a 3D image.")
        check_header(image, path)
        index = pick_map(path, [""] * int(np.prod(image.shape[3:])), map_name)
        values = np.asarray(image.dataobj).reshape(*image.shape[:3], -1)[..., index]
        return values.ravel(), VoxelGrid.from_affine(values.shape, image.affine)


def read_mask(path: Path, grid: VoxelGrid) -> np.ndarray:
    """Flag the voxels of `grid` in which the image is positive."""
    values, mask_grid = read_volume(path)
    inside = values > 0
    return inside if mask_grid == grid else mask_grid.resample(inside, grid, outside=0)


def as_image(values: np.ndarray, grid: VoxelGrid) -> nib.Nifti1Image:
    """Make an image from values of shape (n_voxels,) or (n_voxels, n_maps)."""
    image = nib.Nifti1Image(values.reshape(grid.shape + values.shape[1:]), grid.affine)
    image.header.set_xyzt_units("mm")
    return image


def write_volumes(
    path: Path, maps: Mapping[str, np.ndarray], grid: VoxelGrid, description: str
) -> None:
    """Write a 4D image. NIfTI cannot name its volumes, so the names go in a header extension."""
    image = as_image(np.stack(list(maps.values()), axis=-1, dtype=np.float32), grid)
    names = json.dumps({"maps": list(maps), "description": description}).encode()
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", names))
    image.header["descrip"] = ", ".join(maps).encode("ascii", "replace")[:79]
    image.to_filename(path)
