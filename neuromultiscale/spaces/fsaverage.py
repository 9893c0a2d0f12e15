"""FreeSurfer's fsaverage meshes, and their registration to fs_LR."""

import re
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from neuromultiscale.errors import InputError, report
from neuromultiscale.spaces.grayordinates import CORTEX, Grayordinates, whole_meshes
from neuromultiscale.spaces.standard import BUNDLED, SPHERE_STEP, Hemisphere, Mesh, fs_lr_32k

# Each mesh's vertices are the first of the next one's.
FSAVERAGE = {10_242: "fsaverage5", 40_962: "fsaverage6", 163_842: "fsaverage"}
_OTHER_MESHES = re.compile(r"(?i)fs(average)?_?lr|civet|onavg")
_THIS_MESH = re.compile(r"(?i)fsaverage(?!_?lr)")
_SAMPLED = 10_000  # Vertices of a hemisphere, by which to judge a map's smoothness.
_MOST_WALL_ZEROS = 0.05  # It is a share of the cortex. A map with more zeros has them as values.


@cache
def _arrays() -> dict[str, np.ndarray]:
    with np.load(BUNDLED / "fsaverage.npz") as arrays:
        return dict(arrays)


@cache
def _registered_sphere(size: int, side: str) -> KDTree:
    """Index the vertices of fs_LR 32k or of an fsaverage mesh, on fsaverage's sphere."""
    points = _arrays()["fsaverage"][:size] if size in FSAVERAGE else _arrays()[f"{side}_fs_LR"]
    return KDTree(points * SPHERE_STEP, balanced_tree=False)


@cache
def nearest_vertices(source: int, target: int) -> np.ndarray:
    """For two standard meshes' sizes, return (2, target): the nearest vertex of the source."""
    if target in FSAVERAGE and source in FSAVERAGE and source > target:
        return np.tile(np.arange(target), (2, 1))
    nearest = []
    for side in CORTEX:
        points = _registered_sphere(target, side).data
        nearest.append(_registered_sphere(source, side).query(points)[1])
    return np.array(nearest)


@cache
def fsaverage(size: int) -> Mesh:
    """Load the mesh of this size. Only its sphere and medial wall are its own.

    Each vertex takes its other coordinates from the nearest vertex of fs_LR, on which it is drawn.
    """
    sphere = (_arrays()["fsaverage"][:size] * SPHERE_STEP).astype(np.float32)
    no_faces = np.zeros((0, 3), int)
    halves = []
    for index, side in enumerate(CORTEX):
        drawn = fs_lr_32k().hemisphere(side)
        nearest = nearest_vertices(fs_lr_32k().size, size)[index]
        midthickness, inflated, flat = (
            points[nearest] for points in (drawn.midthickness, drawn.inflated, drawn.flat)
        )
        flat[~np.isin(nearest, drawn.on_flat_map)] = np.nan
        depth = drawn.sulcal_depth[nearest]
        cortex = _arrays()["cortex"][index, :size]
        halves.append(
            Hemisphere(midthickness, inflated, sphere, flat, no_faces, no_faces, depth, cortex)
        )
    return Mesh(FSAVERAGE[size], *halves)


def cortex_size(space: object) -> int | None:
    """Return the number of vertices in a hemisphere, if a space has cortex on one mesh."""
    if not isinstance(space, Grayordinates):
        return None
    sizes = {space.mesh_sizes[name] for name in CORTEX.values() if name in space.mesh_sizes}
    return sizes.pop() if len(sizes) == 1 else None


def standard_mesh(space: object) -> Mesh | None:
    """Return the standard mesh that has as many vertices as a space's cortex, if there is one."""
    size = cortex_size(space)
    if size in FSAVERAGE:
        return fsaverage(size)
    return fs_lr_32k() if size == fs_lr_32k().size else None


def nearest_columns(source: Grayordinates, target: Grayordinates) -> np.ndarray:
    """For each column of a space on one standard mesh, find the nearest of another, or -1."""
    n_source = cortex_size(source)
    n_target = cortex_size(target)
    assert n_source is not None
    assert n_target is not None
    if n_source == n_target:
        return source.locate(target)
    of_vertices = source.locate(whole_meshes(n_source, n_source)).reshape(2, -1)
    moved = np.take_along_axis(of_vertices, nearest_vertices(n_source, n_target), axis=1)
    vertices = whole_meshes(n_target, n_target).locate(target)
    return np.where(vertices >= 0, moved.ravel()[vertices], source.locate_voxels(target))


@cache
def _neighbours(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return vertices that lie apart from the next in number, and the nearest vertex to each."""
    sphere = _registered_sphere(size, "L")
    vertices = np.linspace(0, size - 2, _SAMPLED).astype(int)
    distances, nearest = sphere.query(sphere.data[vertices], k=[2])
    to_next = np.linalg.norm(sphere.data[vertices + 1] - sphere.data[vertices], axis=1)
    is_apart = to_next > 1.5 * distances[:, 0]
    return vertices[is_apart], nearest[is_apart, 0]


def is_on_other_mesh(values: np.ndarray, space: Grayordinates) -> bool:
    """Say whether a map with as many vertices as an fsaverage mesh shows that it is on another.

    fs_LR 164k and CIVET's mesh have such numbers. On them a vertex's value is usually closer to
    that of the next in number than to that of its neighbour on fsaverage. On fsaverage it is not,
    and for white noise each is as likely. A sign test decides, so that outliers have no weight.
    """
    size = cortex_size(space)
    if size not in FSAVERAGE:
        return False
    vertices, neighbours = _neighbours(size)
    n_for = 0
    n_against = 0
    for structure in space.mesh_sizes.keys() & CORTEX.values():
        columns = space.surface_columns[structure]
        on_mesh = np.where((columns >= 0) & np.isfinite(values[columns]), values[columns], np.nan)
        to_next = abs(on_mesh[vertices] - on_mesh[vertices + 1])
        to_neighbour = abs(on_mesh[vertices] - on_mesh[neighbours])
        n_for += (to_next < to_neighbour).sum()
        n_against += (to_next > to_neighbour).sum()
    # Chance gives a lead of six standard errors to one map in a billion.
    return bool(n_for - n_against > 6 * np.sqrt(n_for + n_against) and n_for > 1.2 * n_against)


@lru_cache(maxsize=4)
def _cortex_and_wall(space: Grayordinates) -> tuple[np.ndarray, np.ndarray]:
    """Flag the columns in fsaverage's cortex, and those on its medial wall."""
    is_wall = fsaverage(cortex_size(space)).medial_wall(space)
    return np.isin(space.axis.name, list(CORTEX.values())) & ~is_wall, is_wall


def without_wall_zeros(values: np.ndarray, space: object) -> np.ndarray:
    """Put NaN for the zeros of a map on fsaverage, if they mark where it has no cortex.

    FreeSurfer writes zero on a subject's medial wall, which overlaps fsaverage's cortex a little.
    """
    if not isinstance(space, Grayordinates) or cortex_size(space) not in FSAVERAGE:
        return values
    is_cortex, is_wall = _cortex_and_wall(space)
    is_zero = values == 0
    has_zero_wall = 4 * np.count_nonzero(is_zero & is_wall) > np.count_nonzero(is_wall)
    share = np.count_nonzero(is_zero & is_cortex) / (np.count_nonzero(is_cortex) or 1)
    if not has_zero_wall or not 0 < share <= _MOST_WALL_ZEROS:
        return values
    report("Took zero as no data in maps that have it on the medial wall, and at few other places.")
    return np.where(is_zero & is_cortex, np.nan, values)


def refuse_other_mesh(values: np.ndarray, space: object, path: object) -> None:
    """Refuse a map that would be taken for one on fsaverage, though it shows that it is not."""
    if not isinstance(space, Grayordinates) or cortex_size(space) not in FSAVERAGE:
        return
    name = Path(str(path)).name
    is_named_other = _OTHER_MESHES.search(name) and not _THIS_MESH.search(name)
    if is_named_other or is_on_other_mesh(values, space):
        raise InputError(
            f"{path} has as many vertices as {FSAVERAGE[cortex_size(space) or 0]}, but its name or "
            "the order of its values shows another mesh, such as fs_LR 164k or CIVET's. Resample "
            "it to fs_LR 32k or fsaverage (wb_command -metric-resample), or give its own atlas."
        )
