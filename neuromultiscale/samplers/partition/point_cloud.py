"""Points in an order that keeps neighbours together, so that a cell is a few runs of them.

A point's key for a centre is one integer: their squared distance in the high bits, and the centre's
number in the low bits. The least key wins, so of two equally near centres the earlier does.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import ortho_group

from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.numerics import lanes
from neuromultiscale.samplers.numerics.vectors import padded_zeros

CHUNK = lanes.LANES
CENTRE_BITS = 24
MOST_POINTS = 2**CENTRE_BITS - 1  # It is also the mask that takes a key's centre.
NO_KEY = 2**63 - 1
_TIERS = 3
_TOURS = 8
_DIAGONAL = 2**19  # With no more steps across the lattice, a key fits 63 bits.


class PointCloud(NamedTuple):
    """The points of a Voronoi model, in chunks that fill the vector lanes.

    Attributes
    ----------
    coords
        These integers are (axes, points), with a spare chunk at the end.
    domains
        It says where each domain starts, and where the last ends. No cell spans two.
    middle, radius
        They give a ball around each chunk. `middle` is (axes, chunks), with a spare chunk.
    tours
        Each is another order of the points that keeps neighbours together.
    positions
        It says where each point comes in each tour.
    sums
        Its (rows, subjects) are the points' values, and then their sums by 4 and by 16.
    tiers
        It gives the row at which each of those three starts.
    """

    coords: np.ndarray
    domains: np.ndarray
    middle: np.ndarray
    radius: np.ndarray
    tours: np.ndarray
    positions: np.ndarray
    sums: np.ndarray
    tiers: np.ndarray


def on_lattice(coords: np.ndarray) -> np.ndarray:
    """Round (points, axes) to integers. Scaling by a power of two keeps a grid's ties."""
    shifted = coords - coords.min(axis=0)
    diagonal = np.linalg.norm(shifted.max(axis=0)) or 1.0
    return np.round(shifted * 2.0 ** np.floor(np.log2(_DIAGONAL / diagonal))).astype(np.int32)


def kd_order(coords: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """Order the points as the leaves of a k-d tree, one domain after another."""
    order = KDTree(coords, leafsize=1).indices
    return order[np.argsort(domains[order], kind="stable")]


def with_spare_chunk(values: np.ndarray, dtype: type, filler: int = 0) -> np.ndarray:
    """Lengthen the last axis, so that a whole chunk can be loaded from any index."""
    size = values.shape[-1]
    longer = padded_zeros(*values.shape[:-1], size + CHUNK, dtype=dtype)
    longer[..., :size] = values
    longer[..., size:] = filler
    return longer


def _tiered_sums(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the values and their sums by 4 and by 16, and the row at which each tier starts."""
    tiers = np.cumsum([0, *(len(values) // 4**tier for tier in range(_TIERS))])
    sums = padded_zeros(tiers[-1], values.shape[1])
    sums[: len(values), : values.shape[1]] = values
    for below, start, stop in zip(tiers, tiers[1:], tiers[2:], strict=False):
        fours = sums[below : below + 4 * (stop - start)].reshape(stop - start, 4, sums.shape[1])
        fours.sum(axis=1, out=sums[start:stop])
    return sums, tiers


def build_cloud(coords: np.ndarray, domains: np.ndarray, values: np.ndarray) -> PointCloud:
    """Build a cloud from lattice points in the order of `tour`, and (points, subjects) values."""
    n_points, n_axes = coords.shape
    starts = np.arange(0, n_points, CHUNK)
    middle = (np.minimum.reduceat(coords, starts) + np.maximum.reduceat(coords, starts)) // 2
    gaps = np.linalg.norm(coords - middle[np.arange(n_points) // CHUNK], axis=1)
    rotations = ortho_group.rvs(max(n_axes, 2), _TOURS, np.random.default_rng(0))[:, :n_axes]
    tours = np.array([kd_order(coords @ rotation, domains) for rotation in rotations], np.int32)
    return PointCloud(
        with_spare_chunk(coords.T, np.int32),
        np.append(np.unique(domains, return_index=True)[1], n_points),
        with_spare_chunk(middle.T, np.int32),
        np.maximum.reduceat(gaps, starts) + 1,  # The margin absorbs rounding.
        tours,
        np.argsort(tours, axis=1).astype(np.int32),
        *_tiered_sums(values),
    )


@kernel
def squared_distances(points: np.ndarray, start: int, centres: np.ndarray, centre: int) -> Any:
    """Return the squared distances of a chunk of `points` from one of `centres`."""
    squares = lanes.broadcast(0)
    for axis in range(len(points)):
        squares = squares + lanes.square(lanes.load(points[axis], start) - centres[axis, centre])
    return squares


@kernel
def lanes_before(count: int) -> int:
    """Return the mask of the first `count` lanes, or of all if there are fewer."""
    return lanes.EVERY_LANE >> max(lanes.LANES - count, 0)


@entry_point
def _nearest_centres(
    coords: np.ndarray, centres: np.ndarray, limits: np.ndarray, parents: np.ndarray, n_points: int
) -> np.ndarray:
    """Find each point's nearest centre that has the same parent, and reaches it.

    The centres are the first points, and `limits` are their squared radii.
    """
    first = np.full(centres.size, -1)
    following = np.empty(centres.size, np.int64)
    for cell in range(centres.size):
        following[cell] = first[parents[cell]]
        first[parents[cell]] = cell
    found = np.empty(parents.size, np.int64)
    for start in range(0, n_points, CHUNK):
        pending = lanes_before(n_points - start)
        best = lanes.broadcast(NO_KEY)
        winners = lanes.broadcast(0)
        while pending:
            parent = parents[start + lanes.first_lane(pending)]
            siblings = lanes.load(parents, start) == parent
            cell = first[parent]
            while cell >= 0:
                gaps = squared_distances(coords, start, coords, cell)
                reached = siblings & (gaps <= limits[cell])
                keys = lanes.where(reached, (gaps << CENTRE_BITS) + centres[cell], NO_KEY)
                winners = lanes.where(best <= keys, winners, cell)
                best = lanes.minimum(best, keys)
                cell = following[cell]
            pending &= ~siblings
        lanes.store(found, start, winners)
    return found[:n_points]


def nested_cells(
    coords: np.ndarray,
    domains: np.ndarray,
    centres: np.ndarray,
    limits: np.ndarray,
    counts: list[int],
    points: np.ndarray,
) -> list[np.ndarray]:
    """Return the cell of each of `points` at each level, which has the first `count` centres."""
    targets = np.concatenate([centres, points, np.zeros(CHUNK, int)])
    target_coords = coords.take(targets, axis=1)
    cells = domains[targets].astype(np.int64)
    levels = []
    for count in counts:
        size = targets.size - CHUNK
        cells[:size] = _nearest_centres(target_coords, targets[:count], limits, cells, size)
        levels.append(cells[centres.size : size].copy())
    return levels
