"""A run's time series, from CIFTI, a GIFTI pair or NIfTI."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from neuromultiscale.errors import InputError, listing
from neuromultiscale.io import formats
from neuromultiscale.io.bold import header_tr, open_4d
from neuromultiscale.io.cifti import open_dtseries
from neuromultiscale.io.images import open_images, read_mask
from neuromultiscale.io.reading import reading
from neuromultiscale.memory import require_memory
from neuromultiscale.spaces.grayordinates import whole_meshes
from neuromultiscale.spaces.maps import Space


class RunSeries(NamedTuple):
    """This is a run that has been opened, and whose values are yet to be read."""

    space: Space
    columns: np.ndarray  # These columns of the space may hold data.
    n_scans: int
    tr: float | None  # The header may state it.
    read: Callable[[], np.ndarray]  # It returns the values, with the shape (n_scans, n_columns).


def _open_cifti(path: Path) -> RunSeries:
    data, space, step = open_dtseries(path)

    def read() -> np.ndarray:
        with reading(path, "a CIFTI file"):
            return np.asarray(data)[0, 0, 0, 0]

    return RunSeries(space, np.arange(space.size), data.shape[4], step, read)


def _open_gifti(paths: Sequence[Path]) -> RunSeries:
    left, right = open_images(paths)
    n_scans = len(left.map_names)
    if len(right.map_names) != n_scans:
        raise InputError(f"{listing(paths)} differ in their number of volumes. Copy them again.")
    space = whole_meshes(cast(int, left.space), cast(int, right.space))

    def read() -> np.ndarray:
        return np.array([np.append(left.read(n), right.read(n)) for n in range(n_scans)])

    return RunSeries(space, np.arange(space.size), n_scans, None, read)


def _open_nifti(path: Path, mask: Path | None) -> RunSeries:
    """Volumes are read one at a time, and only the brain is kept."""
    image, grid = open_4d(path)
    n_scans = image.shape[3]
    require_memory(8.0 * grid.size, f"Reading a volume of {path}", "Its header is damaged.")
    with reading(path, "a NIfTI file"):
        if mask:
            inside = read_mask([mask], grid)
        else:
            inside = np.any(image.dataobj[..., :3] != 0, axis=3).ravel()
    columns = np.flatnonzero(inside)
    as_stored = np.ravel_multi_index(np.unravel_index(columns, grid.shape), grid.shape, order="F")

    def read() -> np.ndarray:
        require_memory(4.0 * n_scans * len(columns), f"Reading {path}", "Use fewer --jobs.")
        values = np.empty((n_scans, len(columns)), np.float32)
        with reading(path, "a NIfTI file"):
            for scan in range(n_scans):
                values[scan] = image.dataobj[..., scan].ravel(order="F")[as_stored]
        return values

    return RunSeries(grid, columns, n_scans, header_tr(image), read)


def open_series(paths: Sequence[Path], mask: Path | None) -> RunSeries:
    """Open one file, or a GIFTI file for each hemisphere. A mask is for volumes."""
    kind = formats.image_format(paths[0])
    if kind == formats.GIFTI:
        return _open_gifti(paths)
    return _open_cifti(paths[0]) if kind == formats.CIFTI else _open_nifti(paths[0], mask)
