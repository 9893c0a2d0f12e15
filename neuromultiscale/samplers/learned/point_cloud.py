"""Points in an order that keeps neighbours together, so that a cell is a few runs of them.

A point's claim on a centre is one whole number: their squared distance, and below that the
centre's number. The least claim wins, so of two equally near centres the earlier does.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import ortho_group

from neuromultiscale.samplers.compilation import entry_point, kernel
from neuromultiscale.samplers.vectors import add_scaled

CHUNK = 32
CENTRE_BITS = 24
MOST_POINTS = 2**CENTRE_BITS - 1  # Also the mask that takes a claim's centre.
NO_CLAIM = 2**63 - 1
_TIERS, _TOURS = 5, 8
_DIAGONAL = 2**19  # The most steps across the lattice, so that a claim fits 63 bits.


class Cloud(NamedTuple):
    coords: np.ndarray  # (axes, points): whole numbers.
    domains: np.ndarray  # Where each starts, and where the last ends. No cell spans two.
    middle: np.ndarray  # (axes, chunks). With `radius`, a ball around each chunk of points.
    radius: np.ndarray
    tours: np.ndarray  # Other such orders of the points.
    places: np.ndarray  # Where each point comes in each tour.
    sums: np.ndarray  # (rows, subjects): the points, then their sums by 4, by 16 and so on.
    tiers: np.ndarray  # The row at which each of those starts.


def on_lattice(coords: np.ndarray) -> np.ndarray:
    """(points, axes) as whole numbers. Scaling by a power of two keeps a grid's ties."""
    shifted = coords - coords.min(axis=0)
    diagonal = np.linalg.norm(shifted.max(axis=0)) or 1.0
    return np.round(shifted * 2.0 ** np.floor(np.log2(_DIAGONAL / diagonal))).astype(np.int32)


def tour(coords: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """The points in the order of a k-d tree's leaves, one domain after another."""
    order = KDTree(coords, leafsize=1).indices
    return order[np.argsort(domains[order], kind="stable")]


def _tiered_sums(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    tiers = np.cumsum([0, *(len(values) // 4**tier for tier in range(_TIERS))])
    sums = np.empty((tiers[-1], values.shape[1]), np.float32)
    sums[: len(values)] = values
    for below, start, stop in zip(tiers, tiers[1:], tiers[2:], strict=False):
        fours = sums[below : below + 4 * (stop - start)].reshape(stop - start, 4, sums.shape[1])
        fours.sum(axis=1, out=sums[start:stop])
    return sums, tiers


def build_cloud(coords: np.ndarray, domains: np.ndarray, values: np.ndarray) -> Cloud:
    """From points that are on the lattice and in the order of `tour`, and (points, subjects)."""
    n_points, n_axes = coords.shape
    starts = np.arange(0, n_points, CHUNK)
    middle = (np.minimum.reduceat(coords, starts) + np.maximum.reduceat(coords, starts)) // 2
    gaps = np.linalg.norm(coords - middle[np.arange(n_points) // CHUNK], axis=1)
    turns = ortho_group.rvs(max(n_axes, 2), _TOURS, np.random.default_rng(0))[:, :n_axes]
    tours = np.array([tour(coords @ turn, domains) for turn in turns], np.int32)
    return Cloud(
        np.ascontiguousarray(coords.T, np.int32),
        np.append(np.unique(domains, return_index=True)[1], n_points),
        np.ascontiguousarray(middle.T, np.int32),
        np.maximum.reduceat(gaps, starts) + 1,  # The margin absorbs rounding.
        tours,
        np.argsort(tours, axis=1).astype(np.int32),
        *_tiered_sums(values),
    )


@kernel
def measure(these: np.ndarray, start: int, those: np.ndarray, that: int, gaps: np.ndarray) -> None:
    """Fill `gaps` with the squared distances of consecutive `these` from one of `those`."""
    for axis in range(len(these)):
        own, there = these[axis, start:], np.int64(those[axis, that])
        for i in range(gaps.size):
            step = np.int64(np.int32(own[i] - there))
            gaps[i] = step * step + (gaps[i] if axis else 0)


@entry_point
def nearest_centres(
    coords: np.ndarray, points: np.ndarray, parents: np.ndarray, n_centres: int
) -> np.ndarray:
    """For each of `points`, which of the first `n_centres` is nearest among those of its parent."""
    first, following = np.full(n_centres, -1), np.empty(n_centres, np.int64)
    for cell in range(n_centres):
        following[cell], first[parents[cell]] = first[parents[cell]], cell
    found = np.empty(points.size, np.int64)
    for place in range(points.size):
        least, winner, cell = NO_CLAIM, 0, first[parents[place]]
        point = np.uint64(points[place])
        while cell >= 0:
            claim = points[cell]
            for axis in range(len(coords)):
                step = coords[axis, point] - coords[axis, np.uint64(points[cell])]
                claim += step * step << CENTRE_BITS
            winner, least = (cell if claim < least else winner), min(claim, least)
            cell = following[cell]
        found[place] = winner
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
