"""The four layouts, each with every point that it could have."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine, voxel_sizes
from scipy.spatial import KDTree

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, listing
from neuromultiscale.features.layout import Layout, majority
from neuromultiscale.spaces.grayordinates import CORTEX, Grayordinates
from neuromultiscale.spaces.standard import column_places, hemisphere, is_standard, standard_cortex
from neuromultiscale.spaces.voxels import VoxelGrid

_AXES = ["x", "y", "z"]
_SMALLEST_SIDE, _LONGEST_SIDE = 4, 2000


def _in_a_row(
    name: str, space: Any, point_of: np.ndarray, places: pd.DataFrame, **more: Any
) -> Layout:
    return Layout(name, space, point_of, places, (len(places),), np.arange(len(places)), **more)


def surface_layout() -> Layout:
    """The cortical vertices, each at its place on its hemisphere's sphere."""
    sides = {}
    for side in CORTEX:
        mesh = hemisphere(side)
        own = pd.DataFrame(mesh.sphere, columns=_AXES).assign(hemisphere=side)
        sides[side] = own[mesh.cortex]
    places = pd.concat(sides)
    return _in_a_row("surface", standard_cortex(), np.arange(len(places)), places)


def _pixels(side: str, height: int, width: int) -> np.ndarray:
    """The row and column of each cortical vertex, when one flat map fits this image."""
    mesh = hemisphere(side)
    drawn = np.unique(mesh.flat_faces)  # The few vertices in a cut join the nearest of these.
    nearest = drawn[KDTree(mesh.sphere[drawn]).query(mesh.sphere[mesh.cortex])[1]]
    flat, size = mesh.flat[nearest, 1::-1] * [-1.0, 1.0], np.array([height, width])
    low, high = flat.min(axis=0), flat.max(axis=0)
    pixels = (flat - (low + high) / 2) * (size / (high - low)).min() + size / 2
    return pixels.astype(int).clip(0, size - 1)


def flat_layout(size: Any) -> Layout:
    """The left flat map beside the right one, each as large as fits without stretching."""
    sides_fit = np.shape(size) == (2,) and all(
        isinstance(side, Integral) and _SMALLEST_SIDE <= int(side) <= _LONGEST_SIDE for side in size
    )
    if not sides_fit:
        raise InputError(
            f"The size must be rows and columns, each from {_SMALLEST_SIDE} to {_LONGEST_SIDE:,}, "
            f"as in size=(69, 180) or --size 69x180, but it is {size!r}."
        )
    height, width = shape = int(size[0]), int(size[1])
    half = width // 2
    pixels = np.vstack(
        [_pixels("L", height, half), _pixels("R", height, half) + np.array([0, width - half])]
    )
    entries, point_of = np.unique(np.ravel_multi_index(tuple(pixels.T), shape), return_inverse=True)
    row, column = np.unravel_index(entries, shape)
    places = pd.DataFrame(
        {"row": row, "column": column, "hemisphere": np.where(column < half, "L", "R")}
    ).set_index(["row", "column"], drop=False)
    return Layout("flat", standard_cortex(), point_of, places, shape, entries, f"{height}x{width}:")


def voxel_layout(grid: VoxelGrid, resolution: Any) -> Layout:
    """Blocks of the grid's voxels, left to right, back to front and bottom to top.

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
    places = pd.DataFrame(
        centres, pd.MultiIndex.from_arrays(list(centres.round(digits).T + 0)), _AXES
    )
    sides = "x".join(dict.fromkeys(f"{side:.3g}" for side in widths * sizes))
    point_of = upright.resample(block_of, grid, outside=-1)
    return Layout("voxel", grid, point_of, places, shape, np.arange(len(places)), f"{sides}mm:")


def _column_places(space: Any, columns: np.ndarray) -> pd.DataFrame:
    """Vertices lie on their sphere, and voxels where they are, in mm."""
    if isinstance(space, VoxelGrid):
        return pd.DataFrame(space.centres(columns), columns=_AXES).assign(part="volume")
    coords, parts = column_places(space, "sphere"), np.full(space.size, "subcortex")
    for side, structure in CORTEX.items():
        parts[space.axis.name == structure] = side
    return pd.DataFrame(coords[columns], columns=_AXES).assign(part=parts[columns])


def _refuse_bilateral(atlas: Atlas, space: Any, point_of: np.ndarray) -> None:
    """A parcel in two halves has no middle. One that lies across the midline has."""
    sides, inside = space.sides(), point_of >= 0
    counts = [
        np.bincount(point_of[inside & (sides == side)], minlength=len(atlas.parcels))
        for side in (-1, 1)
    ]
    bilateral = np.minimum(*counts) > 0.25 * np.add(*counts)
    if bilateral.mean() > 0.5:
        raise InputError(
            f"Most parcels of {atlas.name} ({listing(atlas.parcels[bilateral], 3)}) lie on both "
            "sides, so their centroids mean nothing. Use another layout, or an atlas that keeps "
            "left and right apart."
        )


def centroid_layout(atlas: Atlas | None) -> Layout:
    """Parcels at their centres: on the sphere if the atlas has a surface, or else in its volume.

    Its `coords` place the columns of any table of the atlas's parcels.
    """
    if not isinstance(atlas, Atlas) or not atlas.sources:
        raise InputError(
            "The centroid layout needs an atlas that says where its parcels are. Give one with "
            "atlas=, or --atlas."
        )
    space = atlas.labels().space
    if isinstance(space, Grayordinates) and not is_standard(space):
        raise InputError(
            f"{atlas.name} is not on the fs_LR 32k mesh, so its parcels have no place on the "
            "sphere. Resample it (wb_command -cifti-resample)."
        )
    point_of, count = atlas.parcels_on(space), len(atlas.parcels)
    columns = np.flatnonzero(point_of >= 0)
    members, parcels = _column_places(space, columns), point_of[columns]
    codes, parts = pd.factorize(members["part"])
    _refuse_bilateral(atlas, space, point_of)
    main_part = majority(parcels, codes, count)
    centres = (
        members[_AXES][codes == main_part[parcels]]
        .groupby(parcels[codes == main_part[parcels]])
        .mean()
    )
    places = centres.reindex(range(count)).assign(part=parts[main_part]).set_axis(atlas.parcels)
    return _in_a_row("centroid", space, point_of, places, atlas=atlas).only(main_part >= 0)
