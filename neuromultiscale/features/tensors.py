"""Maps to a table of vertices, pixels, voxels or parcels, with the layout that places them."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, choose, counted, report
from neuromultiscale.features import arrangements
from neuromultiscale.features.layout import Layout
from neuromultiscale.features.parcels import means_by, parcellate
from neuromultiscale.io.maps import MapFile, Maps
from neuromultiscale.memory import FEWER_POINTS, require_memory
from neuromultiscale.progress import progress_bar
from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.maps import Space
from neuromultiscale.spaces.standard import is_standard
from neuromultiscale.spaces.voxels import VoxelGrid

LAYOUTS = ("surface", "flat", "voxel", "centroid")
SIZE, RESOLUTION = (69, 180), 4.0

_SUITED = {"surface": "surface or flat", "volume": "voxel", "parcel": "centroid"}
_BYTES_A_VALUE = 8  # Each map's values are kept until all are read, and then copied to the table.


def _kind(space: Space | tuple[str, ...]) -> str:
    return "parcel" if isinstance(space, tuple) else space.kind


def _check_kind(name: str, space: Space | tuple[str, ...], path: object) -> None:
    if name != "centroid" and name not in _SUITED[_kind(space)].split():
        raise InputError(
            f"{path} holds {_kind(space)} values, which the {name} layout cannot take. Use the "
            f"layout {_SUITED[_kind(space)]}, and maps of one kind."
        )


def plan_layout(
    space: Space | tuple[str, ...],
    path: object,
    name: str | None,
    atlas: Atlas | None,
    size: Any,
    resolution: Any,
) -> Layout:
    """Every point that maps in this space could have."""
    name = choose(name or _SUITED[_kind(space)].split()[0], LAYOUTS, "layout")
    _check_kind(name, space, path)
    for option, value, owner in [("size", size, "flat"), ("resolution", resolution, "voxel")]:
        if value is not None and name != owner:
            raise InputError(f"A {option} is for the {owner} layout, not {name}. Leave it out.")
    if name == "centroid":
        return arrangements.centroid_layout(atlas)
    if isinstance(space, VoxelGrid):
        return arrangements.voxel_layout(space, RESOLUTION if resolution is None else resolution)
    if name == "flat":
        return arrangements.flat_layout(SIZE if size is None else size)
    return arrangements.surface_layout()


def _assign(layout: Layout, space: Space) -> np.ndarray:
    """For each column of the layout's space, the map's column for the same place, or -1."""
    if isinstance(space, Grayordinates):
        if not is_standard(space):
            raise InputError(
                "it is not on the fs_LR 32k mesh. Resample it (wb_command -cifti-resample or "
                "-metric-resample)"
            )
        if space.voxel_columns.size:
            report(
                f"The {layout.name} layout holds only the cortex, so it leaves out "
                f"{counted(space.voxel_columns.size, 'subcortical voxel')}."
            )
        return space.locate(layout.space)  # type: ignore[arg-type]
    assert isinstance(layout.space, VoxelGrid)
    if not space.matches(layout.space):
        raise InputError(
            f"it has {space}, and the layout has {layout.space}. Register and resample every map "
            "to one grid"
        )
    return space.resample(np.arange(space.size), layout.space, outside=-1)


def _read(file: MapFile, layout: Layout, assign: Callable[[Space], np.ndarray]) -> np.ndarray:
    """A map in the layout's space, with NaN where it has no data."""
    (values, space), path = file.read(), file.paths[0]
    _check_kind(layout.name, space, path)
    try:
        values = np.append(values, np.nan)[assign(space)]  # type: ignore[arg-type]
    except InputError as error:
        raise InputError(f"Cannot lay out {path}: {error}.") from error
    if layout.name == "voxel" and file.mask is None:
        values[values == 0] = np.nan
    return values


def _means(values: np.ndarray, layout: Layout) -> np.ndarray:
    inside = (layout.point_of >= 0) & np.isfinite(values)
    return means_by(values[inside], layout.point_of[inside], len(layout))


def count_points(maps: Maps, layout: Layout) -> int:
    """How many points the first map has data in."""
    if layout.atlas is not None:
        return len(layout)
    values = _read(next(iter(maps.files.values())), layout, partial(_assign, layout))
    return int(np.isfinite(_means(values, layout)).sum())


def _refuse_thresholded(counts: dict[Path, int], union: int) -> None:
    for path, count in counts.items():
        if 0 < count < union / 2:
            raise InputError(
                f"{path} is zero in {1 - count / union:.0%} of the voxels where other maps are "
                "not. That could mean no effect or no data, so give the voxels that hold data "
                "with --mask (mask=)."
            )


def lay_out(maps: Maps, layout: Layout, trim: bool, progress: bool) -> tuple[pd.DataFrame, Layout]:
    """Each subject's mean in each point. With `trim`, points with no data at all are dropped."""
    if layout.atlas is not None:
        return parcellate(maps, layout.atlas, progress=progress)[layout.points], layout
    n_points = count_points(maps, layout) if trim else len(layout)
    job = f"Reading {counted(len(maps), 'map')} of {counted(n_points, 'point')}"
    require_memory(_BYTES_A_VALUE * len(maps) * n_points, job, FEWER_POINTS)

    assign, rows, counts = lru_cache(maxsize=4)(partial(_assign, layout)), [], {}
    seen, kept = np.zeros(layout.space.size, bool), np.full(len(layout), not trim)
    with progress_bar("Reading maps", len(maps), progress) as advance:
        for file in maps.files.values():
            values = _read(file, layout, assign)
            if layout.name == "voxel" and file.mask is None:
                seen |= np.isfinite(values)
                counts[file.paths[0]] = np.isfinite(values).sum()
            present = np.isfinite(means := _means(values, layout))
            rows.append((np.packbits(present), means[present].astype(np.float32)))
            kept |= present
            advance(1)
    _refuse_thresholded(counts, int(seen.sum()))
    if not kept.any():
        raise InputError(
            "No map has any data: the mask is empty, or the maps are zero or missing wherever it "
            "is not. Check that the mask and the maps share a space."
        )
    job = f"Reading {counted(len(maps), 'map')} of {counted(kept.sum(), 'point')}"
    require_memory(4.0 * len(maps) * kept.sum(), job, FEWER_POINTS)
    table = np.full((len(maps), kept.sum()), np.nan, np.float32)
    for row, (packed, means) in zip(table, rows, strict=True):
        row[np.unpackbits(packed, count=kept.size).view(bool)[kept]] = means
    layout = layout.only(kept) if trim else layout
    return pd.DataFrame(table, maps.subjects, layout.points, copy=False), layout


def tensorize(
    maps: Maps,
    layout: str | Layout | None = None,
    *,
    atlas: Atlas | None = None,
    size: tuple[int, int] | None = None,
    resolution: float | None = None,
    progress: bool = True,
) -> tuple[pd.DataFrame, Layout]:
    """Lay maps out as points in space, for the models that learn their regions.

    A pixel, block or parcel holds the mean of its vertices or voxels that have data. In a volume
    with no mask, zero means no data.

    Parameters
    ----------
    layout : {"surface", "flat", "voxel", "centroid"} or Layout, optional
        The cortical vertices on their spheres; an image of both flat maps; blocks of voxels; or an
        atlas's parcels. By default `surface` or `voxel`, as suits the maps. For new subjects, give
        the `Layout` of the old ones.
    atlas : Atlas
        For `centroid`.
    size : (rows, columns)
        For `flat`. By default (69, 180).
    resolution : float
        For `voxel`: the side of a block in mm, to the nearest whole voxels. By default 4.

    Returns
    -------
    X : DataFrame
        Subjects by points. `layout.to_tensor(X)` shapes it as images or volumes.
    layout : Layout
        Its `coords` place the points, and `to_brain` and `save_maps` take values back.
    """
    if not isinstance(maps, Maps) or not len(maps):
        raise InputError("tensorize takes what load_maps or load_hcp gives, with a map or more.")
    if isinstance(layout, Layout):
        if (atlas, size, resolution) != (None, None, None):
            raise InputError("A Layout has its atlas, size and resolution. Leave those out.")
        return lay_out(maps, layout, False, progress)
    if not isinstance(layout, str | None):
        raise InputError("layout must be a name or a Layout. Give an atlas as atlas=.")
    first = next(iter(maps.files.values()))
    layout = layout or ("centroid" if atlas else None)
    planned = plan_layout(first.read().space, first.paths[0], layout, atlas, size, resolution)
    if atlas and planned.atlas is None:
        raise InputError("atlas= is for the centroid layout. For names, use layout.regions(atlas).")
    return lay_out(maps, planned, True, progress)
