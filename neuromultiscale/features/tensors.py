"""Maps to a table of vertices, pixels, voxels or parcels, with the layout that places them."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import cast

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
from neuromultiscale.spaces.fsaverage import refuse_other_mesh, standard_mesh
from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.maps import MapSpace, kind_of
from neuromultiscale.spaces.standard import Mesh, fs_lr_32k
from neuromultiscale.spaces.voxels import VoxelGrid

LAYOUTS = ("surface", "flat", "voxel", "centroid")
SIZE = (69, 180)
RESOLUTION = 4.0

_SUITED = {"surface": ["surface", "flat"], "volume": ["voxel"], "parcel": ["centroid"]}
_BYTES_A_VALUE = 8  # Each map's values are kept until all are read, and then copied to the table.


def _check_kind(name: str, space: MapSpace, path: object) -> None:
    suited = _SUITED[kind_of(space)]
    if name != "centroid" and name not in suited:
        problem = f"{path} holds {kind_of(space)} values, which the {name} layout cannot take."
        raise InputError(f"{problem} Use the layout {' or '.join(suited)}, and maps of one kind.")


def plan_layout(
    space: MapSpace,
    path: object,
    name: str | None,
    atlas: Atlas | None,
    size: tuple[int, ...] | None,
    resolution: float | None,
    mesh: Mesh | None = None,
) -> Layout:
    """Lay out every point that maps in this space could have. By default the mesh is theirs."""
    name = choose(name or _SUITED[kind_of(space)][0], LAYOUTS, "layout")
    _check_kind(name, space, path)
    for option, value, owner in [("size", size, "flat"), ("resolution", resolution, "voxel")]:
        if value is not None and name != owner:
            raise InputError(f"A {option} is for the {owner} layout, not {name}. Leave it out.")
    if name == "centroid":
        return arrangements.centroid_layout(atlas)
    if isinstance(space, VoxelGrid):
        return arrangements.voxel_layout(space, RESOLUTION if resolution is None else resolution)
    mesh = mesh or standard_mesh(space) or fs_lr_32k()
    if name == "flat":
        return arrangements.flat_layout(mesh, SIZE if size is None else size)
    return arrangements.surface_layout(mesh)


def _assign(layout: Layout, space: MapSpace) -> np.ndarray:
    """Return the map's column for each column of the layout's space, or -1."""
    if isinstance(space, VoxelGrid) and isinstance(layout.space, VoxelGrid):
        if not space.matches(layout.space):
            remedy = "Register and resample every map to one grid"
            raise InputError(f"it has {space}, and the layout has {layout.space}. {remedy}")
        return space.resample(np.arange(space.size), layout.space, outside=-1)
    assert layout.mesh is not None
    if not layout.mesh.holds(space):
        cast(Grayordinates, space).refuse_native()
        remedy = "Resample it (wb_command -cifti-resample or -metric-resample)"
        raise InputError(f"it is not on the {layout.mesh.name} mesh. {remedy}")
    if space.voxel_columns.size:
        voxels = counted(space.voxel_columns.size, "subcortical voxel")
        report(f"The {layout.name} layout holds only the cortex, so it leaves out {voxels}.")
    return space.locate(layout.space)  # type: ignore[arg-type]


def _read(file: MapFile, layout: Layout, assign: Callable[[MapSpace], np.ndarray]) -> np.ndarray:
    """Read a map into the layout's space, with NaN where it has no data."""
    values, space = file.read()
    _check_kind(layout.name, space, file.paths[0])
    refuse_other_mesh(values, space, file.paths[0])
    try:
        values = np.append(values, np.nan)[assign(space)]
    except InputError as error:
        raise InputError(f"Cannot lay out {file.paths[0]}: {error}.") from error
    if layout.name == "voxel" and file.mask is None:
        values[values == 0] = np.nan
    return values


def count_points(maps: Maps, layout: Layout) -> int:
    """Count the points in which the first map has data."""
    if layout.atlas is not None:
        return len(layout)
    values = _read(maps.first, layout, partial(_assign, layout))
    return int(np.isfinite(means_by(values, layout.point_of, len(layout))).sum())


def _refuse_thresholded(counts: dict[str, int], union: int) -> None:
    for path, count in counts.items():
        if 0 < count < union / 2:
            raise InputError(
                f"{path} is zero in {1 - count / union:.0%} of the voxels where other maps are "
                "not. That could mean no effect or no data, so give the voxels that hold data "
                "with --mask (mask=)."
            )


def lay_out(maps: Maps, layout: Layout, trim: bool, progress: bool) -> tuple[pd.DataFrame, Layout]:
    """Average each subject's map in each point. With `trim`, points with no data are dropped."""
    if layout.atlas is not None:
        return parcellate(maps, layout.atlas, progress=progress)[layout.points], layout
    n_points = count_points(maps, layout) if trim else len(layout)
    job = f"Reading {counted(len(maps), 'map')} of {counted(n_points, 'point')}"
    require_memory(_BYTES_A_VALUE * len(maps) * n_points, job, FEWER_POINTS)

    assign = lru_cache(maxsize=4)(partial(_assign, layout))
    files = list(maps.files.values())
    rows = {}
    counts = {}
    seen = np.zeros(layout.space.size, bool)
    kept = np.full(len(layout), not trim)
    with progress_bar("Reading maps", len(maps), progress) as advance:
        # A compressed file that holds every subject's map is quick to read only from start to end.
        for index, file in sorted(enumerate(files), key=lambda entry: entry[1].position):
            values = _read(file, layout, assign)
            if layout.name == "voxel" and file.mask is None:
                seen |= np.isfinite(values)
                counts[file.source] = np.isfinite(values).sum()
            means = means_by(values, layout.point_of, len(layout))
            present = np.isfinite(means)
            rows[index] = np.packbits(present), means[present].astype(np.float32)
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
    for index, (packed, means) in rows.items():
        table[index, np.unpackbits(packed, count=kept.size).view(bool)[kept]] = means
    layout = layout.subset(kept) if trim else layout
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
    maps : Maps
        The result of `load_maps` or `load_hcp`.
    layout : {"surface", "flat", "voxel", "centroid"} or Layout, optional
        The points are the cortical vertices on their spheres, an image of both flat maps, blocks
        of voxels, or an atlas's parcels. The default is `surface` or `voxel`, as suits the maps.
        For new subjects, give the `Layout` of the old ones.
    atlas : Atlas, optional
        The atlas of the `centroid` layout.
    size : (int, int), optional
        The rows and columns of the `flat` layout. The default is (69, 180).
    resolution : float, optional
        The side of a block of the `voxel` layout in mm, to the nearest whole number of voxels.
        The default is 4.
    progress : bool, default=True
        Whether to show a progress bar in a terminal.

    Returns
    -------
    X : pandas.DataFrame of shape (n_maps, n_points)
        It is indexed by `subject`, and by any `session`. `layout.to_tensor(X)` shapes it as images
        or volumes.
    layout : Layout
        Its `coords` place the points, and `to_brain` and `save_maps` take values back.

    Examples
    --------
    >>> import neuromultiscale as nms
    >>> cohort = nms.simulate_hcp("hcp", nms.load_atlas("glasser360"), n_subjects=3)
    >>> maps = nms.load_hcp(cohort.root, task="social", contrast="TOM-RANDOM")
    >>> X, layout = nms.tensorize(maps, "flat", size=(20, 50))
    >>> layout.to_tensor(X).shape
    (3, 20, 50)
    >>> layout.to_brain(X.mean()).shape
    (59412,)
    """
    if not isinstance(maps, Maps) or not len(maps):
        raise InputError("tensorize takes what load_maps or load_hcp gives, with a map or more.")
    if isinstance(layout, Layout):
        if (atlas, size, resolution) != (None, None, None):
            raise InputError("A Layout has its atlas, size and resolution. Leave those out.")
        return lay_out(maps, layout, False, progress)
    if not isinstance(layout, str | None):
        raise InputError("layout must be a name or a Layout. Give an atlas as atlas=.")

    layout = layout or ("centroid" if atlas else None)
    first = maps.first
    planned = plan_layout(first.read().space, first.paths[0], layout, atlas, size, resolution)
    if atlas and planned.atlas is None:
        raise InputError("atlas= is for the centroid layout. For names, use layout.regions(atlas).")
    return lay_out(maps, planned, True, progress)
