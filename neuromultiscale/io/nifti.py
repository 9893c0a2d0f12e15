"""NIfTI volumes, and those of Analyze, its forerunner."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import cast
from xml.etree import ElementTree

import nibabel as nib
import numpy as np

from neuromultiscale.errors import InputError
from neuromultiscale.io.analyze import analyze_grid
from neuromultiscale.io.reading import ImageFile, reading, require_room
from neuromultiscale.spaces.voxels import VoxelGrid

_KIND = "a NIfTI or Analyze file"


def read_grid(image: nib.AnalyzeImage, path: Path) -> VoxelGrid:
    """Refuse an image that has no orientation, or whose values are not real numbers."""
    if image.get_data_dtype().kind not in "iuf":
        problem = f"{path} holds colours or complex numbers."
        raise InputError(f"{problem} Give an image with one real number in each voxel.")
    if isinstance(image, nib.Spm2AnalyzeImage):
        return analyze_grid(image, path)
    if not (image.header["sform_code"] or image.header["qform_code"]):
        problem = f"{path} does not say which way is left (its sform and qform codes are 0)."
        raise InputError(f"{problem} Restore its orientation, for example with fslorient.")
    return VoxelGrid.from_affine(image.shape[:3], image.affine)


def _label_names(image: nib.AnalyzeImage) -> dict[int, str]:
    """Read the table that Workbench keeps in the header of a label volume."""
    for extension in getattr(image.header, "extensions", []):
        if b"<CaretExtension" in extension.content and b"<Label " in extension.content:
            root = ElementTree.fromstring(extension.content.strip(b"\0 \n"))
            labels = root.iterfind("VolumeInformation/LabelTable/Label")
            return {int(label.attrib["Key"]): label.text or "" for label in labels}
    return {}


def open_nifti(path: Path) -> ImageFile:
    """Volumes are read one at a time, from a file that stays open so that it is unpacked once."""
    with reading(path, _KIND):
        image = cast(nib.AnalyzeImage, nib.load(path, keep_file_open=True))
        if len(image.shape) < 3:
            raise InputError(f"{path} has shape {image.shape}. Give a 3D image.")
        further_axes = image.shape[3:]
        require_room(image.shape[:3], path)
        require_room(further_axes, path)
        grid = read_grid(image, path)
        labels = _label_names(image)

    def read(index: int) -> np.ndarray:
        position = map(int, np.unravel_index(index, further_axes))
        with reading(path, _KIND):
            return np.asarray(image.dataobj[:, :, :, *position]).ravel()

    # Other tools copy a header to maps of measurements, so its labels prove nothing.
    return ImageFile(path, grid, [""] * math.prod(further_axes), read, "", labels, False)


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
