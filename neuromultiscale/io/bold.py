"""A 4D NIfTI image, and when its volumes were taken."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import nibabel as nib
import numpy as np

from neuromultiscale.errors import InputError, report
from neuromultiscale.files import PathLike
from neuromultiscale.io.cifti import is_cifti
from neuromultiscale.io.nifti import check_orientation, sidecar
from neuromultiscale.io.reading import reading, require_room
from neuromultiscale.spaces.voxels import VoxelGrid

_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6, "unknown": 1.0}
_SHORTEST_TR, _LONGEST_TR = 0.05, 30.0


class Bold(NamedTuple):
    """Opened, with its values yet to be read."""

    path: Path
    image: Any
    tr: float
    start: float  # When the first volume counts as taken, in seconds.

    @property
    def n_scans(self) -> int:
        return self.image.shape[3]

    @property
    def grid(self) -> VoxelGrid:
        return VoxelGrid.from_affine(self.image.shape[:3], self.image.affine)

    def read(self) -> np.ndarray:
        """(scans, x, y, z)."""
        with reading(self.path, "a NIfTI file"):
            return np.moveaxis(np.asarray(self.image.dataobj, np.float32), 3, 0)


def _timing(path: Path) -> dict[str, float]:
    """From the BIDS sidecar, if there is one."""
    if not (beside := sidecar(path, ".json")).is_file():
        return {}
    try:
        facts = json.loads(beside.read_bytes())
        return {
            name: float(facts[name]) for name in ("RepetitionTime", "StartTime") if name in facts
        }
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{beside} is not a BIDS sidecar ({error}). Correct or move it."
        ) from error


def _header_tr(image: Any) -> float | None:
    """A step of 1 with no unit is what a program writes when it does not know."""
    step, unit = float(image.header.get_zooms()[3]), image.header.get_xyzt_units()[1]
    if unit not in _SECONDS or (unit == "unknown" and step == 1):
        return None
    tr = round(step * _SECONDS[unit], 6)
    return tr if _SHORTEST_TR <= tr <= _LONGEST_TR else None


def open_bold(path: PathLike, tr: float | None) -> Bold:
    """The repetition time is the one given, or else the sidecar's, or else the header's."""
    if is_cifti(path := Path(path).expanduser()):
        raise InputError(f"{path} is CIFTI, and this model needs a grid of voxels. Give 4D NIfTI.")
    with reading(path, "a NIfTI file"):
        image: Any = nib.load(path, mmap=False)
    if not isinstance(image, nib.Nifti1Pair) or len(image.shape) != 4 or image.shape[3] < 2:
        raise InputError(
            f"{path} is not a 4D NIfTI image. Give a run, with a volume for each scan."
        )
    require_room(image.shape, path)
    check_orientation(image, path)
    timing, stated = _timing(path), _header_tr(image)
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
    return Bold(path, image, float(tr), timing.get("StartTime", 0.0))
