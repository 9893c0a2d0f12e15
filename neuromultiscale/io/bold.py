"""A 4D NIfTI image, and when its volumes were taken."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import nibabel as nib
import numpy as np

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.files import PathLike, user_path
from neuromultiscale.io.bids import find_sidecars
from neuromultiscale.io.formats import ANALYZE, MGH, NIFTI, image_format
from neuromultiscale.io.nifti import read_grid
from neuromultiscale.io.reading import reading, require_room
from neuromultiscale.spaces.voxels import VoxelGrid

_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6, "unknown": 1.0}
_SHORTEST_TR = 0.05
_LONGEST_TR = 30.0
_ROUNDING = 0.005  # Listed times are evenly spaced if they stray by no more seconds than this.


def is_even(times: np.ndarray) -> bool:
    """Say whether volumes were taken at a constant interval."""
    even = np.linspace(times[0], times[-1], len(times))
    return bool(np.abs(times - even).max() <= _ROUNDING)


class Bold(NamedTuple):
    """This is a run that has been opened, and whose values are yet to be read."""

    path: Path
    image: nib.Nifti1Pair
    grid: VoxelGrid
    times: np.ndarray  # Each volume counts as taken at its time, in seconds.
    tr: float  # It is the mean interval, if they differ.

    def read(self) -> np.ndarray:
        """Return the values, with the shape (n_scans, x, y, z)."""
        with reading(self.path, "a NIfTI file"):
            return np.moveaxis(np.asarray(self.image.dataobj, np.float32), 3, 0)


def read_timing(sidecars: list[Path], more_lists: Sequence[str] = ()) -> dict[str, Any]:
    """Read the times in a run's BIDS sidecars. The most specific one that has a field gives it."""
    timing: dict[str, Any] = {}
    for path in reversed(sidecars):
        try:
            fields = dict(json.loads(path.read_bytes()))
            found: dict[str, Any] = {
                key: float(fields[key]) for key in ("RepetitionTime", "StartTime") if key in fields
            }
            for key in ("VolumeTiming", *more_lists):
                if fields.get(key) is not None:
                    found[key] = np.array(fields[key], float).ravel()
            if not all(np.isfinite(value).all() for value in found.values()):
                raise ValueError("a time is not a number")
        except (ValueError, TypeError) as error:
            problem = f"{path} is not a BIDS sidecar ({error})."
            raise InputError(f"{problem} Correct or move it.") from error
        if "RepetitionTime" in found:
            timing.pop("VolumeTiming", None)
        timing |= found
    return timing


def _mean_interval(times: np.ndarray, n_scans: int, source: str) -> float:
    if len(times) != n_scans:
        raise InputError(
            f"VolumeTiming in {source} has {counted(len(times), 'time')}, and the run has "
            f"{counted(n_scans, 'volume')}. List the time of each volume that the image still has."
        )
    intervals = np.diff(times)
    if intervals.min() < _SHORTEST_TR - _ROUNDING or intervals.mean() > _LONGEST_TR:
        raise InputError(
            f"VolumeTiming in {source} must rise from one volume to the next, by {_SHORTEST_TR} "
            f"to {_LONGEST_TR:g} seconds on average. Give the times in seconds, in their order."
        )
    return round(float(intervals.mean()), 6)


def header_tr(image: nib.Nifti1Pair) -> float | None:
    """A step of 1 with no unit is what a program writes when it does not know."""
    step = float(image.header.get_zooms()[3])
    _, unit = image.header.get_xyzt_units()
    if unit not in _SECONDS or (unit == "unknown" and step == 1):
        return None
    tr = round(step * _SECONDS[unit], 6)
    return tr if _SHORTEST_TR <= tr <= _LONGEST_TR else None


def _repetition_time(tr: float | None, stated: float | None, path: Path) -> float:
    tr = stated if tr is None else tr
    if tr is None:
        raise InputError(f"{path} does not state its repetition time. Give it with --tr (tr=).")
    if not _SHORTEST_TR <= tr <= _LONGEST_TR:
        raise InputError(
            f"The repetition time is {tr:g}, but must be from {_SHORTEST_TR} to {_LONGEST_TR:g} "
            "seconds. Give it with --tr (tr=)."
        )
    if stated and not math.isclose(tr, stated, rel_tol=1e-3):
        report(f"Used a repetition time of {tr:g} s, though the header of {path} has {stated:g} s.")
    return float(tr)


def volume_times(
    path: Path, n_scans: int, sidecars: list[Path], stated: float | None, tr: float | None
) -> tuple[np.ndarray, float]:
    """Return each volume's time, and the repetition time.

    That is the one given, or else the sidecars', or else the one `stated` in the header.
    """
    timing = read_timing(sidecars)
    start = timing.get("StartTime", 0.0)
    listed_tr = timing.get("RepetitionTime")
    if "VolumeTiming" in timing:
        times = start + timing["VolumeTiming"]
        listed_tr = _mean_interval(times, n_scans, listing(sidecars))
        start = times[0]
        if not is_even(times):
            uneven = f"VolumeTiming in {listing(sidecars)} spaces the volumes unevenly"
            if tr is not None:
                raise InputError(f"{uneven}, so they have no repetition time. Leave out --tr.")
            report(f"{uneven}. The design follows those times, and the AR(1) errors their order.")
            return times, listed_tr
    tr = _repetition_time(listed_tr if tr is None else tr, stated, path)
    return start + tr * np.arange(n_scans), tr


def open_4d(path: Path) -> tuple[nib.Nifti1Pair, VoxelGrid]:
    """Open a NIfTI run. The file stays open, so that volumes can be read one after another."""
    with reading(path, "a NIfTI file"):
        image = cast(nib.Nifti1Pair, nib.load(path, mmap=False, keep_file_open=True))
        if len(image.shape) != 4 or image.shape[3] < 2:
            raise InputError(f"{path} is not a 4D NIfTI image. Give a run, with a volume per scan.")
        return image, read_grid(image, path)


def open_bold(path: PathLike, tr: float | None) -> Bold:
    """The repetition time is the one given, or else the sidecars', or else the header's."""
    path = user_path(path)
    kind = image_format(path)
    if kind in (ANALYZE, MGH):
        raise InputError(f"{path} is {kind}, and a run is read only from NIfTI. Convert it.")
    if kind != NIFTI:
        raise InputError(f"{path} is {kind}, and this model needs a grid of voxels. Give 4D NIfTI.")
    image, grid = open_4d(path)
    require_room(image.shape, path)
    sidecars = find_sidecars(path, ".json")
    times, tr = volume_times(path, image.shape[3], sidecars, header_tr(image), tr)
    return Bold(path, image, grid, times, tr)
