"""CIFTI-2 files."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import nibabel as nib
import numpy as np
from nibabel import cifti2
from nibabel.arrayproxy import ArrayLike

from neuromultiscale.errors import InputError
from neuromultiscale.io.reading import pick_map, reading, require_room
from neuromultiscale.limits import MOST_VERTICES, check_limit
from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.maps import BrainMap

_EXTENSION_CODE = 32


class Cifti(NamedTuple):
    maps: cifti2.ScalarAxis | cifti2.SeriesAxis | cifti2.LabelAxis
    space: Grayordinates | tuple[str, ...]
    data: ArrayLike  # It is read when indexed, and has the shape (1, 1, 1, 1, n_maps, n_columns).

    @property
    def map_names(self) -> list[str]:
        return [str(name) for name in getattr(self.maps, "name", [""] * len(self.maps))]

    def row(self, index: int) -> np.ndarray:
        return np.asarray(self.data)[0, 0, 0, 0, index].astype(float)


def is_cifti(path: Path) -> bool:
    """Return whether a `.nii` file is CIFTI, whatever its name says."""
    with reading(path, "a NIfTI or CIFTI file"), nib.openers.ImageOpener(str(path)) as file:
        start = file.read(nib.Nifti2Header.sizeof_hdr)
        if not nib.Nifti2Header.may_contain_header(start):
            return False
        return 3000 <= nib.Nifti2Header(start, check=False)["intent_code"] < 3100


@lru_cache(maxsize=8)
def _parse_axis(xml: bytes, dimension: int) -> cifti2.Axis | Grayordinates:
    """nibabel takes half a second over a brain-model axis, and a cohort's files all share one."""
    document = b'<CIFTI Version="2"><Matrix>' + xml + b"</Matrix></CIFTI>"
    axis = cifti2.Cifti2Extension.from_bytes(document).get_content().get_axis(dimension)
    return Grayordinates(axis) if isinstance(axis, cifti2.BrainModelAxis) else axis


def _open(path: Path) -> tuple[cifti2.Axis | Grayordinates, cifti2.Axis | Grayordinates, ArrayLike]:
    """Open it as plain NIfTI-2, because nibabel's CIFTI reader refuses HCP's all-zero pixdim."""
    with reading(path, "a CIFTI file"):
        image = nib.Nifti2Image.from_filename(path)
        require_room(image.shape[4:], path)
        extensions = image.header.extensions
        xml = extensions[extensions.get_codes().index(_EXTENSION_CODE)].content
        root = ElementTree.fromstring(xml.strip(b"\0 \n"))
        if root.get("Version", "").startswith("1"):
            remedy = "Convert it with: wb_command -file-convert -cifti-version-convert IN 2 OUT"
            raise InputError(f"{path} is CIFTI-1, which orders its axes differently. {remedy}")
        axes = {}
        for element in root.iter("MatrixIndicesMap"):
            for dimension in map(int, element.attrib["AppliesToMatrixDimension"].split(",")):
                axes[dimension] = _parse_axis(ElementTree.tostring(element), dimension)
        if image.shape[4:] != (axes[0].size, axes[1].size):
            raise ValueError(f"its data is {image.shape[4:]}, unlike its header")
    for size in getattr(axes[1], "mesh_sizes", {}).values():
        check_limit(size, MOST_VERTICES, f"A mesh of {path}", "vertices", "Copy the file again.")
    return axes[0], axes[1], image.dataobj


def read_pconn(path: Path) -> tuple[np.ndarray, list[str]]:
    """Return the matrix, and the names of its parcels."""
    rows, columns, data = _open(path)
    names = [list(axis.name) for axis in (rows, columns) if isinstance(axis, cifti2.ParcelsAxis)]
    if len(names) != 2 or names[0] != names[1]:
        problem = f"{path} is not a pconn with the same parcels in its rows and columns."
        raise InputError(f"{problem} Make one from a ptseries with wb_command -cifti-correlation.")
    with reading(path, "a CIFTI file"):
        return np.asarray(data, float)[0, 0, 0, 0], list(map(str, names[0]))


def open_cifti(path: Path) -> Cifti:
    maps, space, data = _open(path)
    if not isinstance(maps, cifti2.ScalarAxis | cifti2.SeriesAxis | cifti2.LabelAxis):
        remedy = "Give a dscalar or pscalar; wb_command -cifti-transpose swaps axes."
        raise InputError(f"{path} is a connectivity matrix, or has its axes swapped. {remedy}")
    if isinstance(space, cifti2.ParcelsAxis):
        return Cifti(maps, tuple(map(str, space.name)), data)
    if not isinstance(space, Grayordinates):
        raise InputError(f"{path} has no vertices or parcels. Give a dscalar or pscalar.")
    return Cifti(maps, space, data)


def read_cifti_map(path: Path, map_name: str | None) -> BrainMap:
    cifti = open_cifti(path)
    if isinstance(cifti.maps, cifti2.LabelAxis):
        raise InputError(f"{path} holds labels, not measurements. Did you mean it as the atlas?")
    index = pick_map(path, cifti.map_names, map_name)
    with reading(path, "a CIFTI file"):
        return BrainMap(cifti.row(index), cifti.space)


def write_dscalar(
    path: Path, maps: Mapping[str, np.ndarray], space: Grayordinates, description: str
) -> None:
    scalars = cifti2.ScalarAxis(list(maps), [{"Description": description} for _ in maps])
    image = cifti2.Cifti2Image(np.array(list(maps.values()), np.float32), (scalars, space.axis))

    image.nifti_header.set_intent("ConnDenseScalar", name="ConnDenseScalar")
    image.to_filename(path)
