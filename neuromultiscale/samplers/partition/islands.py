"""Centres that claim only the points within a radius, so that one can outline a small region.

A cell's `edge` numbers its centre's radius. Number 0 has no limit, and makes a plain Voronoi cell.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.variates import draw_below

# The squared radii, in steps of the points' lattice. Stored models depend on these values.
SQUARED_RADII = np.append(2**62, np.floor(2.0 ** (np.arange(1, 120) / 3))).astype(np.int64)
# The share of islands has a beta prior with these weights, and is integrated out.
ISLAND_WEIGHT = 6.0
PLAIN_WEIGHT = 2.0


class Islands(NamedTuple):
    """The prior of the radii of the centres that a level adds.

    Attributes
    ----------
    edges
        These radii are equally likely for an island. Without any, the level adds no islands.
    spread
        For each of `SQUARED_RADII`, the SD of a cell's coefficient is this multiple of the slab's.
    proposal
        It is the cumulative probability, from zero, with which a birth offers each point an island.
    """

    edges: np.ndarray
    spread: np.ndarray
    proposal: np.ndarray


NO_ISLANDS = Islands(np.zeros(0, np.int64), np.ones(SQUARED_RADII.size), np.zeros(1))


@kernel
def draw_edge(islands: Islands, n_others: int, others_limited: int, rng: Generator) -> int:
    """Draw a radius from its prior, given how many of the other added centres have one."""
    if islands.edges.size == 0:
        return 0
    total = n_others + ISLAND_WEIGHT + PLAIN_WEIGHT
    if rng.random() * total >= others_limited + ISLAND_WEIGHT:
        return 0
    return int(islands.edges[draw_below(islands.edges.size, rng)])


@kernel
def draw_centre(islands: Islands, rng: Generator) -> int:
    """Draw the point that a birth offers to an island, by bisection."""
    choice = rng.random()
    first = 0
    stop = islands.proposal.size - 1
    while stop - first > 1:
        middle = (first + stop) // 2
        if islands.proposal[middle] <= choice:
            first = middle
        else:
            stop = middle
    return first


@kernel
def log_preference(islands: Islands, point: int, n_free: int) -> float:
    """Return the log ratio of a point's chance in a birth to its chance in the prior."""
    return math.log(n_free * (islands.proposal[point + 1] - islands.proposal[point]))
