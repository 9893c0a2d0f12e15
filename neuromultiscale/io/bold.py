"""A 4D NIfTI image, and when its volumes were taken."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import nibabel as nib
import numpy as np

from neuromultiscale.errors import InputError, report
from neuromultiscale.files import PathLike
from neuromultiscale.io.cifti import is_cifti
from neuromultiscale.io.nifti import check_header, sidecar
from neuromultiscale.io.reading import reading
from neuromultiscale.spaces.voxels import VoxelGrid

_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6, "unknown": 1.0}
_SHORTEST_TR = 0.05
_LONGEST_TR = 30.0


class Bold(NamedTuple):
    """This is a run that has been opened, and whose values are yet to be read."""

    path: Path
    image: nib.Nifti1Pair
    grid: VoxelGrid
    n_scans: int
    tr: float
    start: float  # The first volume counts as taken at this time, in seconds.

    def read(self) -> np.ndarray:
        """Return the values, with the shape (n_scans, x, y, z)."""
        with reading(self.path, "a NIfTI file"):
            return np.moveaxis(np.asarray(self.image.dataobj, np.float32), 3, 0)


def _timing(path: Path) -> dict[str, float]:
    """Read the times in a run's BIDS sidecar, if it has one."""
    if not path.is_file():
        return {}
    try:
        fields = json.loads(path.read_bytes())
        return {key: float(fields[key]) for key in ("RepetitionTime", "StartTime") if key in fields}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a BIDS sidecar ({error}). Correct or move it.") from error


def _header_tr(image: nib.Nifti1Pair) -> float | None:
    """A step of 1 with no unit is what a program writes when it does not know."""
    step = float(image.header.get_zooms()[3])
    _, unit = image.header.get_xyzt_units()
    if unit not in _SECONDS or (unit == "unknown" and step == 1):
        return None
    tr = round(step * _SECONDS[unit], 6)
    return tr if _SHORTEST_TR <= tr <= _LONGEST_TR else None


def open_bold(path: PathLike, tr: float | None) -> Bold:
    """The repetition time is the one given, or else the sidecar's, or else the header's."""
    path = Path(path).expanduser()
    if is_cifti(path):
        raise InputError(f"{path} is CIFTI, and this model needs a grid of voxels. Give 4D NIfTI.")
    with reading(path, "a NIfTI file"):
        image = nib.load(path, mmap=False)
    if not isinstance(image, nib.Nifti1Pair) or len(image.shape) != 4 or image.shape[3] < 2:
        raise InputError(f"{path} is not a 4D NIfTI image. Give a run, with a volume per scan.")
    check_header(image, path)
    timing = _timing(sidecar(path, ".json"))
    stated = _header_tr(image)

    tr = timing.get("RepetitionTime", stated) if tr is None else tr
    if tr is None:
        raise InputError(f"{path} does not state its repetition time. Give it with --tr (tr=).")
    if not _SHORTEST_TR <= tr <= _LONGEST_TR:
        raise InputError(
            f"The repetition time is {tr:g}, but must be from {_SHORTEST_TR} to {_LONGEST_TR:g} "
            "seconds. Give it with --tr (tr=)."
        )
    if stated and not math.isclose(tr, stated, rel_tol=1e-3):
        report(f"Used a repetition time of {tr:g} s, though the header of {path} has {stated:g} s.")
    grid = VoxelGrid.from_affine(image.shape[:3], image.affine)
    return Bold(path, image, grid, image.shape[3], float(tr), timing.get("StartTime", 0.0))
