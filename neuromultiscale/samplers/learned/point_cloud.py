"""Points in an order that keeps neighbours together, so that a cell is a few runs of them."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import ortho_group

from neuromultiscale.samplers.compilation import entry_point, kernel
from neuromultiscale.samplers.vectors import add_scaled

CHUNK = 16
_TIERS, _TOURS = 5, 8
_STEPS = 2**22  # Across the widest axis, at most. Squared distances then stay exact.


class Cloud(NamedTuple):
    coords: np.ndarray  # (points, at least 3): whole numbers.
    domains: np.ndarray  # Where each starts, and where the last ends. No cell spans two.
    middle: np.ndarray  # With `radius`, a ball around each chunk of points.
    radius: np.ndarray
    tours: np.ndarray  # Other such orders of the points.
    places: np.ndarray  # Where each point comes in each tour.
    sums: np.ndarray  # (rows, subjects): the points, then their sums by 4, by 16 and so on.
    tiers: np.ndarray  # The row at which each of those starts.


def on_lattice(coords: np.ndarray) -> np.ndarray:
    """The coordinates as whole numbers. Scaling by a power of two keeps a grid's ties."""
    shifted = coords - coords.min(axis=0)
    scaled = np.round(shifted * 2.0 ** np.floor(np.log2(_STEPS / (shifted.max() or 1))))
    return np.pad(scaled, [(0, 0), (0, max(3 - coords.shape[1], 0))])


def tour(coords: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """The points in the order of a k-d tree's leaves, one domain after another."""
    order = KDTree(coords, leafsize=1).indices
    return order[np.argsort(domains[order], kind="stable")]


def build_cloud(coords: np.ndarray, domains: np.ndarray, values: np.ndarray) -> Cloud:
    """From points that are on the lattice and in the order of `tour`, and (points, subjects)."""
    n_points = len(coords)
    starts = np.arange(0, n_points, CHUNK)
    middle = (np.minimum.reduceat(coords, starts) + np.maximum.reduceat(coords, starts)) / 2
    gaps = np.linalg.norm(coords - middle[np.arange(n_points) // CHUNK], axis=1)
    turns = ortho_group.rvs(coords.shape[1], _TOURS, np.random.default_rng(0))
    tours = np.array([tour(coords @ turn, domains) for turn in turns], np.int32)

    tiers = np.cumsum([0, *(n_points // 4**tier for tier in range(_TIERS))])
    sums = np.empty((tiers[-1], values.shape[1]), np.float32)
    sums[:n_points] = values
    for below, start, stop in zip(tiers, tiers[1:], tiers[2:], strict=False):
        fours = sums[below : below + 4 * (stop - start)].reshape(stop - start, 4, sums.shape[1])
        fours.sum(axis=1, out=sums[start:stop])
    return Cloud(
        coords=np.ascontiguousarray(coords),
        domains=np.append(np.unique(domains, return_index=True)[1], n_points),
        middle=middle,
        radius=np.maximum.reduceat(gaps, starts) + 1,  # The margin absorbs rounding.
        tours=tours,
        places=np.argsort(tours, axis=1).astype(np.int32),
        sums=sums,
        tiers=tiers,
    )


@kernel
def distance(these: np.ndarray, this: int, those: np.ndarray, that: int) -> float:
    """Squared. Three axes are spelled out, because a loop over so few is slow."""
    here, there = np.uint64(this), np.uint64(that)
    total = (these[here, 0] - those[there, 0]) ** 2 + (these[here, 1] - those[there, 1]) ** 2
    total += (these[here, 2] - those[there, 2]) ** 2
    for axis in range(3, these.shape[1]):
        total += (these[here, axis] - those[there, axis]) ** 2
    return total


@kernel
def is_nearer(gap: float, centre: int, other_gap: float, other: int) -> bool:
    """Of two equally near centres, the one that comes first among the points wins."""
    return gap < other_gap or (gap == other_gap and centre < other)


@entry_point
def nearest_centres(
    coords: np.ndarray, points: np.ndarray, parents: np.ndarray, n_centres: int
) -> np.ndarray:
    """For each of `points`, which of the first `n_centres` is nearest among those of its parent."""
    first, following = np.full(parents.max() + 1, -1), np.empty(n_centres, np.int64)
    for cell in range(n_centres):
        following[cell], first[parents[cell]] = first[parents[cell]], cell
    found = np.empty(points.size, np.int64)
    for place in range(points.size):
        best, centre, cell = np.inf, -1, first[parents[place]]
        while cell >= 0:
            gap = distance(coords, points[place], coords, points[cell])
            if is_nearer(gap, points[cell], best, centre):
                best, centre, found[place] = gap, points[cell], cell
            cell = following[cell]
    return found


@kernel
def add_points(cloud: Cloud, target: np.ndarray, sign: float, start: int, stop: int) -> None:
    """Add the values of a run of points, taking the largest ready-made sums that fit."""
    while start < stop:
        tier, width = 0, 1
        while tier < _TIERS - 1 and start & (4 * width - 1) == 0 and start + 4 * width <= stop:
            tier, width = tier + 1, 4 * width
        add_scaled(target, sign, cloud.sums[cloud.tiers[tier] + (start >> 2 * tier)])
        start += width
