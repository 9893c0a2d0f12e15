"""Points in an order that keeps neighbours together, so that a cell is a few runs of them.

A point's claim on a centre is one whole number: their squared distance, and below that the
centre's number. The least claim wins, so of two equally near centres the earlier does.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import ortho_group

from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.numerics.lanes import (
    EVERY_LANE,
    LANES,
    first_lane,
    load,
    minimum,
    spread,
    square,
    store,
    where,
)
from neuromultiscale.samplers.numerics.vectors import padded_zeros

CHUNK = LANES
CENTRE_BITS = 24
MOST_POINTS = 2**CENTRE_BITS - 1  # Also the mask that takes a claim's centre.
NO_CLAIM = 2**63 - 1
_TIERS, _TOURS = 3, 8
_DIAGONAL = 2**19  # The most steps across the lattice, so that a claim fits 63 bits.


class Cloud(NamedTuple):
    """`coords` and `middle` have a spare chunk at the end."""

    coords: np.ndarray  # (axes, points): whole numbers.
    domains: np.ndarray  # Where each starts, and where the last ends. No cell spans two.
    middle: np.ndarray  # (axes, chunks). With `radius`, a ball around each chunk of points.
    radius: np.ndarray
    tours: np.ndarray  # Other such orders of the points.
    places: np.ndarray  # Where each point comes in each tour.
    sums: np.ndarray  # (rows, subjects): the points, then their sums by 4 and by 16.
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


def with_spare_chunk(values: np.ndarray, dtype: type, filler: int = 0) -> np.ndarray:
    """Lengthens the last axis, so that a whole chunk can be loaded from any place."""
    size = values.shape[-1]
    longer = padded_zeros(*values.shape[:-1], size + CHUNK, dtype=dtype)
    longer[..., :size], longer[..., size:] = values, filler
    return longer


def _tiered_sums(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    tiers = np.cumsum([0, *(len(values) // 4**tier for tier in range(_TIERS))])
    sums = padded_zeros(tiers[-1], values.shape[1])
    sums[: len(values), : values.shape[1]] = values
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
        with_spare_chunk(coords.T, np.int32),
        np.append(np.unique(domains, return_index=True)[1], n_points),
        with_spare_chunk(middle.T, np.int32),
        np.maximum.reduceat(gaps, starts) + 1,  # The margin absorbs rounding.
        tours,
        np.argsort(tours, axis=1).astype(np.int32),
        *_tiered_sums(values),
    )


@kernel
def measure(these: np.ndarray, start: int, those: np.ndarray, that: int) -> Any:
    """The squared distances of a chunk of `these` from one of `those`."""
    squares = spread(0)
    for axis in range(len(these)):
        squares = squares + square(load(these[axis], start) - those[axis, that])
    return squares


@kernel
def lanes_before(count: int) -> int:
    """The mask of the first so many lanes, or of all."""
    return EVERY_LANE >> max(LANES - count, 0)


@entry_point
def _nearest_centres(
    coords: np.ndarray, centres: np.ndarray, parents: np.ndarray, n_points: int
) -> np.ndarray:
    first, following = np.full(centres.size, -1), np.empty(centres.size, np.int64)
    for cell in range(centres.size):
        following[cell], first[parents[cell]] = first[parents[cell]], cell
    found = np.empty(parents.size, np.int64)
    for start in range(0, n_points, CHUNK):
        waiting, best, winners = lanes_before(n_points - start), spread(NO_CLAIM), spread(0)
        while waiting:
            parent = parents[start + first_lane(waiting)]
            family, cell = load(parents, start) == parent, first[parent]
            while cell >= 0:
                claims = (measure(coords, start, coords, cell) << CENTRE_BITS) + centres[cell]
                claims = where(family, claims, NO_CLAIM)
                winners, best = where(best <= claims, winners, cell), minimum(best, claims)
                cell = following[cell]
            waiting &= ~family
        store(found, start, winners)
    return found[:n_points]


def nested_cells(
    coords: np.ndarray,
    domains: np.ndarray,
    centres: np.ndarray,
    counts: list[int],
    points: np.ndarray,
) -> list[np.ndarray]:
    """The cell of each of `points` at each level. A level has the first so many `centres`."""
    targets = np.concatenate([centres, points, np.zeros(CHUNK, int)])
    own, cells, levels = coords.take(targets, axis=1), domains[targets].astype(np.int64), []
    for count in counts:
        size = targets.size - CHUNK
        cells[:size] = _nearest_centres(own, targets[:count], cells, size)
        levels.append(cells[centres.size : size].copy())
    return levels
