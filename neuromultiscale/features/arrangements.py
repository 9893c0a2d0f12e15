"""The four layouts, each with every point that it could have."""

import math
from dataclasses import replace
from numbers import Integral, Real

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine, voxel_sizes
from scipy.spatial import KDTree

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, listing
from neuromultiscale.features.layout import Layout, majority
from neuromultiscale.spaces.fsaverage import FSAVERAGE, cortex_size, fsaverage
from neuromultiscale.spaces.grayordinates import CORTEX
from neuromultiscale.spaces.maps import Space
from neuromultiscale.spaces.standard import Hemisphere, Mesh, column_coordinates, fs_lr_32k
from neuromultiscale.spaces.voxels import VoxelGrid

_AXES = ["x", "y", "z"]
_SHORTEST_SIDE = 4
_LONGEST_SIDE = 2000
_POOLED_SIZE = 40_962  # It is fsaverage6's, whose vertices are about as dense as fs_LR 32k's.


def surface_layout(mesh: Mesh) -> Layout:
    """Lay out the cortical vertices, each on its hemisphere's sphere."""
    if mesh.size == max(FSAVERAGE):
        return _pooled_layout(mesh, fsaverage(_POOLED_SIZE))
    sides = {}
    for side in CORTEX:
        half = mesh.hemisphere(side)
        sides[side] = pd.DataFrame(half.sphere, columns=_AXES).assign(hemisphere=side)[half.cortex]
    positions = pd.concat(sides)
    points = np.arange(len(positions))
    prefix = f"{mesh.name}:" if mesh.size in FSAVERAGE else ""  # So no two meshes share names.
    return Layout(
        "surface", mesh.cortex(), points, positions, points.shape, points, prefix, None, mesh
    )


def _pooled_layout(mesh: Mesh, coarser: Mesh) -> Layout:
    """Pool the vertices at those of a coarser mesh. fsaverage's are far finer than any map."""
    layout = surface_layout(coarser)
    space = mesh.cortex()
    return replace(layout, space=space, point_of=layout.points_on(space), mesh=mesh)


def _pixels(half: Hemisphere, size: np.ndarray) -> np.ndarray:
    """Return the row and column of each cortical vertex, when a flat map fits an image's size."""
    drawn = half.on_flat_map  # The few vertices in a cut join the nearest of these.
    nearest = drawn[KDTree(half.sphere[drawn]).query(half.sphere[half.cortex])[1]]
    flat = half.flat[nearest, 1::-1] * [-1.0, 1.0]
    centre = (flat.min(axis=0) + flat.max(axis=0)) / 2
    pixels = (flat - centre) * (size / np.ptp(flat, axis=0)).min() + size / 2
    return pixels.astype(int).clip(0, size - 1)


def flat_layout(mesh: Mesh, size: tuple[int, ...]) -> Layout:
    """Put the left flat map beside the right one, each as large as fits without stretching."""
    is_whole = np.shape(size) == (2,) and all(isinstance(side, Integral) for side in size)
    if not is_whole or min(size) < _SHORTEST_SIDE or max(size) > _LONGEST_SIDE:
        raise InputError(
            f"The size must be rows and columns, each from {_SHORTEST_SIDE} to {_LONGEST_SIDE:,}, "
            f"as in size=(69, 180) or --size 69x180, but it is {size!r}."
        )
    height, width = shape = tuple(map(int, size))
    half = width // 2
    panel = np.array([height, half])
    right = _pixels(mesh.right, panel) + np.array([0, width - half])
    pixels = np.vstack([_pixels(mesh.left, panel), right])
    entries, point_of = np.unique(np.ravel_multi_index(tuple(pixels.T), shape), return_inverse=True)
    row, column = np.unravel_index(entries, shape)
    columns = {"row": row, "column": column, "hemisphere": np.where(column < half, "L", "R")}
    positions = pd.DataFrame(columns).set_index(["row", "column"], drop=False)
    prefix = f"{height}x{width}:" if mesh is fs_lr_32k() else f"{mesh.name}:{height}x{width}:"
    return Layout("flat", mesh.cortex(), point_of, positions, shape, entries, prefix, mesh=mesh)


def voxel_layout(grid: VoxelGrid, resolution: float) -> Layout:
    """Lay out blocks of the grid's voxels, left to right, back to front and bottom to top.

    A block's side is the whole number of voxels nearest to the resolution, so that all are alike.
    """
    if not isinstance(resolution, Real) or not 0 < float(resolution) < math.inf:
        raise InputError(f"The resolution must be a positive number of mm, not {resolution!r}.")
    upright = grid.upright()
    sizes = voxel_sizes(upright.affine)
    widths = np.maximum((float(resolution) / sizes + 0.499).astype(int), 1)  # Ties round down.
    axes = [np.arange(n) // width for n, width in zip(upright.shape, widths, strict=True)]
    shape = tuple(int(axis[-1]) + 1 for axis in axes)
    block_of = np.ravel_multi_index(np.ix_(*axes), shape).ravel()
    indices = np.indices(shape).reshape(3, -1).T
    centres = apply_affine(upright.affine, (indices + 0.5) * widths - 0.5)
    digits = 1 + max(-math.floor(math.log10(sizes.min())), 0)
    names = pd.MultiIndex.from_arrays(list(centres.round(digits).T + 0))
    positions = pd.DataFrame(centres, names, _AXES)
    sides = "x".join(dict.fromkeys(f"{side:.3g}" for side in widths * sizes))
    point_of = upright.resample(block_of, grid, outside=-1)
    return Layout("voxel", grid, point_of, positions, shape, np.arange(len(names)), f"{sides}mm:")


def _column_parts(space: Space) -> np.ndarray:
    """Name the part that each column is in: `L`, `R`, `subcortex` or `volume`."""
    if isinstance(space, VoxelGrid):
        return np.broadcast_to("volume", space.size)
    return np.select([space.axis.name == name for name in CORTEX.values()], [*CORTEX], "subcortex")


def _refuse_bilateral(atlas: Atlas, space: Space, point_of: np.ndarray) -> None:
    """A parcel in two halves has no middle. One that lies across the midline has."""
    sides = np.where(point_of >= 0, space.sides(), 0)
    left = np.bincount(point_of[sides == -1], minlength=len(atlas.parcels))
    right = np.bincount(point_of[sides == 1], minlength=len(atlas.parcels))
    bilateral = np.minimum(left, right) > 0.25 * (left + right)
    if bilateral.mean() > 0.5:
        raise InputError(
            f"Most parcels of {atlas.name} ({listing(atlas.parcels[bilateral], 3)}) lie on both "
            "sides, so their centroids mean nothing. Use another layout, or an atlas that keeps "
            "left and right apart."
        )


def centroid_layout(atlas: Atlas | None) -> Layout:
    """Place an atlas's parcels at their centroids.

    They lie on the sphere if the atlas has a surface, and otherwise in its volume.

    Parameters
    ----------
    atlas : Atlas
        It must have a label file, and keep the left and right parcels apart.

    Returns
    -------
    Layout
        Its `coords`, of shape (n_parcels, 4), place the columns of any table of these parcels.

    Examples
    --------
    >>> import neuromultiscale as nms
    >>> layout = nms.centroid_layout(nms.load_atlas("glasser360"))
    >>> layout
    Layout('centroid', 360 points, shape=(360,))
    >>> layout.coords.columns.tolist()
    ['x', 'y', 'z', 'part']
    """
    if not isinstance(atlas, Atlas) or not atlas.sources or atlas.mesh is None:
        problem = "The centroid layout needs an atlas that says where its parcels are."
        raise InputError(f"{problem} Give one with atlas=, or --atlas.")
    space = atlas.labels().space
    if cortex_size(space) and not atlas.has_standard_cortex:
        raise InputError(
            f"{atlas.name} is on neither fs_LR 32k nor fsaverage, so its parcels have no place on "
            "the sphere. Resample it (wb_command -cifti-resample)."
        )
    point_of = atlas.parcels_on(space)
    _refuse_bilateral(atlas, space, point_of)
    points = np.arange(len(atlas.parcels))
    columns = np.flatnonzero(point_of >= 0)
    codes, parts = pd.factorize(_column_parts(space)[columns])
    main_part = majority(point_of[columns], codes, len(points))
    columns = columns[codes == main_part[point_of[columns]]]
    coords = pd.DataFrame(column_coordinates(space, columns, atlas.mesh, "sphere"), columns=_AXES)
    centroids = coords.groupby(point_of[columns]).mean().reindex(points)
    positions = centroids.assign(part=parts[main_part]).set_axis(atlas.parcels)
    layout = Layout("centroid", space, point_of, positions, points.shape, points, atlas=atlas)
    return layout.subset(main_part >= 0)
