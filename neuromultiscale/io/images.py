"""Opening an image of any format, which may come a hemisphere at a time."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from neuromultiscale.errors import InputError, listing
from neuromultiscale.files import PathLike, user_path
from neuromultiscale.hierarchy import SIDE_NAMES, named_side, side_of_word
from neuromultiscale.io import formats
from neuromultiscale.io.cifti import open_cifti
from neuromultiscale.io.freesurfer import is_overlay, open_annotation, open_curv, open_mgh
from neuromultiscale.io.gifti import open_gifti
from neuromultiscale.io.nifti import open_nifti
from neuromultiscale.io.reading import ImageFile, pick_map
from neuromultiscale.io.templates import expand
from neuromultiscale.spaces.fsaverage import FSAVERAGE
from neuromultiscale.spaces.grayordinates import Grayordinates, whole_meshes
from neuromultiscale.spaces.maps import BrainMap
from neuromultiscale.spaces.voxels import VoxelGrid

_OPENERS: dict[str, Callable[[Path], ImageFile]] = {
    formats.ANALYZE: open_nifti,
    formats.ANNOTATION: open_annotation,
    formats.CIFTI: open_cifti,
    formats.CURV: open_curv,
    formats.GIFTI: open_gifti,
    formats.MGH: open_mgh,
    formats.NIFTI: open_nifti,
}
_MOST_OVERLAP = 0.05  # The volumes of two hemispheres may share a little along the midline.


def image_paths(path: PathLike) -> tuple[Path, ...]:
    """Return the one path, or with `{hemi}` in it, the left and the right."""
    if "{hemi}" not in str(path):
        return (user_path(path),)
    if "{subject}" in str(path):
        raise InputError(f"{path} has {{subject}} in it, but all subjects share this image.")
    (paths,) = expand(str(path)).values()
    if len(paths) != 2:
        raise InputError(f"{path} matches only {listing(paths)}. Add the other hemisphere's file.")
    return paths


def _sides_of_paths(first: Path, second: Path) -> list[str]:
    """Return the side that each path names, in the place where they differ or else in its name."""
    words = [re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(path)) for path in (first, second)]
    for pair in zip(*words, strict=False):
        sides = list(map(side_of_word, pair))
        if set(sides) == set(SIDE_NAMES):
            return sides
    return [named_side(first.name), named_side(second.name)]


def _as_vertices(image: ImageFile) -> ImageFile:
    """FreeSurfer stores a hemisphere's vertices in NIfTI as it does in MGH."""
    grid = image.space
    if not isinstance(grid, VoxelGrid) or not is_overlay(grid.shape):
        return image

    def read(index: int) -> np.ndarray:
        return image.read(index).reshape(grid.shape).ravel(order="F")

    return image._replace(space=grid.size, read=read)


def _left_then_right(images: Sequence[ImageFile]) -> list[ImageFile]:
    """Files that neither state nor name their side are taken as left, then right."""
    paths = [image.path for image in images]
    if type(images[0].space) is not type(images[1].space):
        raise InputError(f"{listing(paths)} are of different kinds. Give both sides in one format.")
    by_side = {}
    for image, named, given in zip(images, _sides_of_paths(*paths), SIDE_NAMES, strict=True):
        if image.side == "both":
            raise InputError(f"{image.path} holds both hemispheres. Give it alone, not in a pair.")
        if image.side and named and image.side != named:
            raise InputError(
                f"{image.path} is named for one hemisphere, but says that it holds the other "
                f"({image.side}). Rename it, or correct it with wb_command -set-structure."
            )
        by_side[image.side or named or given] = image
    if len(by_side) == 1:
        raise InputError(f"{listing(paths)} hold the same hemisphere. Give one of each.")
    return [by_side[side] for side in SIDE_NAMES]


def open_images(paths: Sequence[Path]) -> list[ImageFile]:
    """Open one file, or a file for each hemisphere. The left one comes first."""
    if len(paths) not in (1, 2):
        raise InputError(f"An image is one file, or one for each hemisphere, not: {listing(paths)}")
    images = [_OPENERS[formats.image_format(path)](path) for path in paths]
    if len(images) == 2:
        return _left_then_right(list(map(_as_vertices, images)))
    space = images[0].space
    if isinstance(space, int) or (isinstance(space, VoxelGrid) and space.size in FSAVERAGE):
        remedy = "Write {hemi} in the path where L or lh goes, or give both files."
        raise InputError(f"Surface files come in pairs, but there is only {paths[0]}. {remedy}")
    return images


@lru_cache(maxsize=4)
def _joined_space(left: Grayordinates, right: Grayordinates) -> Grayordinates:
    return Grayordinates(left.axis + right.axis)


def _join_volumes(
    left: np.ndarray, right: np.ndarray, grids: Sequence[VoxelGrid], paths: Sequence[Path]
) -> BrainMap:
    """Each volume is zero or NaN outside its hemisphere."""
    grid, right_grid = grids
    if not grid.matches(right_grid):
        problem = f"{paths[0]} has {grid}, and {paths[1]} has {right_grid}."
        raise InputError(f"{problem} Resample both hemispheres to one grid.")
    if grid != right_grid:
        right = right_grid.resample(right, grid, outside=0)
    in_left = np.nan_to_num(left) != 0
    in_right = np.nan_to_num(right) != 0
    if (in_left & in_right).sum() > _MOST_OVERLAP * (in_left | in_right).sum():
        raise InputError(
            f"{listing(paths)} have data in the same voxels, so they are not two hemispheres of "
            "one image. Give one of them, or set each to zero outside its hemisphere."
        )
    x = grid.x()
    if in_left.any() and in_right.any() and x[in_left].mean() > x[in_right].mean():
        raise InputError(
            f"{paths[0]} is given as the left hemisphere, but lies to the right of {paths[1]}. "
            "Correct their names, or the orientation in their headers."
        )
    takes_right = np.where(in_left, in_right & (x > 0), in_right | np.isnan(left))
    return BrainMap(np.where(takes_right, right, left), grid)


def join_hemispheres(images: Sequence[ImageFile], values: Sequence[np.ndarray]) -> BrainMap:
    """Make one map from a map of each of the files that `open_images` gave."""
    paths = [image.path for image in images]
    match [image.space for image in images]:
        case [VoxelGrid() | Grayordinates() | tuple() as space]:
            return BrainMap(values[0], space)
        case [VoxelGrid() as left_grid, VoxelGrid() as right_grid]:
            return _join_volumes(values[0], values[1], (left_grid, right_grid), paths)
        case [Grayordinates() as left, Grayordinates() as right]:
            try:
                return BrainMap(np.concatenate(values), _joined_space(left, right))
            except ValueError as error:
                problem = f"{listing(paths)} are not in one space ({error})."
                raise InputError(f"{problem} Resample one of them.") from error
        case [tuple() as left_names, tuple() as right_names]:
            names = [*left_names, *right_names]
            if set(left_names) & set(right_names):
                names = [f"L_{name}" for name in left_names] + [f"R_{name}" for name in right_names]
            return BrainMap(np.concatenate(values), tuple(names))
    return BrainMap(np.concatenate(values), whole_meshes(*map(len, values)))


def read_map(images: Sequence[ImageFile], map_name: str | None = None) -> BrainMap:
    """Read the only map, or the one with this name or number."""
    values = [image.read(pick_map(image.path, image.map_names, map_name)) for image in images]
    return join_hemispheres(images, values)


def read_mask(paths: Sequence[Path], grid: VoxelGrid) -> np.ndarray:
    """Flag the voxels of `grid` in which the image is positive."""
    values, space = read_map(open_images(paths))
    if not isinstance(space, VoxelGrid):
        raise InputError(f"The mask {listing(paths)} is not a volume. Give a NIfTI image.")
    inside = values > 0
    return inside if space == grid else space.resample(inside, grid, outside=0)
