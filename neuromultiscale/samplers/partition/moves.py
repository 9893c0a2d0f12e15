"""A level's cells, their prior, and proposals to change them.

The number of cells that a level adds has a prior. Given it, their anchors are uniform over the
free points. Each cell is included with one probability, which is uniform and integrated out.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.collapsed import Regression
from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.variates import draw_below, draw_leap
from neuromultiscale.samplers.numerics.vectors import swap
from neuromultiscale.samplers.partition.islands import (
    Islands,
    draw_centre,
    draw_edge,
    log_preference,
)

NOWHERE = -1
INHERITED, IN_USE = range(2)  # These are positions in `Cells.counts`.


class Cells(NamedTuple):
    """The cells of a level, with room for more.

    Attributes
    ----------
    anchor
        This point defines the cell. It is its centre, or where it starts on a line.
    edge
        It numbers the radius of a centre, or on a line the width of the edge at the anchor.
    order
        It lists the inherited cells, then those that the level added, and then the free ones.
    is_anchor
        Each point has a flag.
    """

    anchor: np.ndarray
    edge: np.ndarray
    order: np.ndarray
    counts: np.ndarray
    is_anchor: np.ndarray


class CellMove(NamedTuple):
    """A proposal that the cell at `position` in the order has this anchor, edge and inclusion.

    `log_ratio` is the log ratio of the priors and the proposal densities.
    """

    position: int
    anchor: int
    edge: int
    included: bool
    log_ratio: float


NO_MOVE = CellMove(0, NOWHERE, 0, False, -math.inf)


def first_cells(anchors: np.ndarray, capacity: int, n_points: int) -> Cells:
    """Make cells with these anchors, and room for `capacity` in all."""
    anchor = np.full(capacity, NOWHERE)
    is_anchor = np.zeros(n_points, bool)
    anchor[: len(anchors)] = anchors
    is_anchor[anchors] = True
    counts = np.full(2, len(anchors))
    return Cells(anchor, np.zeros(capacity, np.int64), np.arange(capacity), counts, is_anchor)


@kernel
def _log_indicator(included: bool, n_others: int, others_included: int) -> float:
    """Return the log of twice the prior probability of a cell's indicator, given the others."""
    n_same = others_included if included else n_others - others_included
    return math.log(2.0 * (n_same + 1) / (n_others + 2))


@kernel
def _count_islands(cells: Cells) -> int:
    count = 0
    for position in range(cells.counts[INHERITED], cells.counts[IN_USE]):
        count += cells.edge[cells.order[position]] > 0
    return count


@kernel
def propose_birth(
    cells: Cells, regression: Regression, log_count: np.ndarray, islands: Islands, rng: Generator
) -> CellMove:
    """Propose a new cell, which a coin includes.

    Its radius comes from the prior. So does its place, unless it is an island.
    """
    in_use = cells.counts[IN_USE]
    n_points = cells.is_anchor.size
    n_added = in_use - cells.counts[INHERITED]
    if in_use == n_points or n_added == log_count.size - 1:
        return NO_MOVE
    edge = draw_edge(islands, n_added, _count_islands(cells) if islands.edges.size else 0, rng)
    point = draw_centre(islands, rng) if edge else draw_below(n_points, rng)
    included = rng.random() < 0.5
    while cells.is_anchor[point]:
        if edge:
            return NO_MOVE
        point = draw_below(n_points, rng)
    log_ratio = log_count[n_added + 1] - log_count[n_added]
    log_ratio += _log_indicator(included, in_use, regression.n_included[0])
    if edge:
        log_ratio -= log_preference(islands, point, n_points - in_use)
    return CellMove(in_use, point, edge, included, log_ratio)


@kernel
def propose_death(
    cells: Cells, regression: Regression, log_count: np.ndarray, islands: Islands, rng: Generator
) -> CellMove:
    """Propose to remove one of the cells that this level added."""
    in_use = cells.counts[IN_USE]
    n_added = cells.counts[IN_USE] - cells.counts[INHERITED]
    if n_added == 0:
        return NO_MOVE
    position = in_use - 1 - draw_below(n_added, rng)
    cell = cells.order[position]
    included = regression.included[cell]
    indicator = _log_indicator(included, in_use - 1, regression.n_included[0] - included)
    log_ratio = log_count[n_added - 1] - log_count[n_added] - indicator
    if islands.edges.size and cells.edge[cell]:
        log_ratio += log_preference(islands, cells.anchor[cell], cells.is_anchor.size - in_use + 1)
    return CellMove(position, NOWHERE, 0, False, log_ratio)


@kernel
def propose_shift(cells: Cells, regression: Regression, position: int, point: int) -> CellMove:
    """Propose to move an anchor to a point that a symmetric step from it reached."""
    if point == NOWHERE or cells.is_anchor[point]:
        return NO_MOVE
    cell = cells.order[position]
    return CellMove(position, point, cells.edge[cell], regression.included[cell], 0.0)


@kernel
def propose_radius(
    cells: Cells, regression: Regression, position: int, islands: Islands, rng: Generator
) -> CellMove:
    """Propose another radius from the prior, for a centre that this level added."""
    cell = cells.order[position]
    n_others = cells.counts[IN_USE] - cells.counts[INHERITED] - 1
    edge = draw_edge(islands, n_others, _count_islands(cells) - (cells.edge[cell] > 0), rng)
    if position < cells.counts[INHERITED] or edge == cells.edge[cell]:
        return NO_MOVE
    return CellMove(position, cells.anchor[cell], edge, regression.included[cell], 0.0)


@kernel
def draw_included_island(
    cells: Cells, regression: Regression, otherwise: int, rng: Generator
) -> int:
    """Draw the position of an island whose coefficient is not zero, if there is one."""
    drawn = otherwise
    count = 0
    for position in range(cells.counts[INHERITED], cells.counts[IN_USE]):
        cell = cells.order[position]
        if cells.edge[cell] and regression.included[cell]:
            count += 1
            if draw_below(count, rng) == 0:
                drawn = position
    return drawn


@kernel
def propose_next_radius(
    cells: Cells, regression: Regression, position: int, islands: Islands, rng: Generator
) -> CellMove:
    """Propose to move an island's radius a few places up or down the list."""
    cell = cells.order[position]
    step = draw_leap(3.0, rng)
    for index in range(max(0, -step), islands.edges.size - max(0, step)):
        if islands.edges[index] == cells.edge[cell]:
            edge = islands.edges[index + step]
            return CellMove(position, cells.anchor[cell], edge, regression.included[cell], 0.0)
    return NO_MOVE


@kernel
def propose_flip(cells: Cells, regression: Regression, position: int) -> CellMove:
    """Propose to include a cell whose coefficient is zero, or the reverse."""
    n_others = cells.counts[IN_USE] - 1
    cell = cells.order[position]
    included = regression.included[cell]
    others = regression.n_included[0] - included
    ratio = _log_indicator(not included, n_others, others)
    ratio -= _log_indicator(included, n_others, others)
    return CellMove(position, cells.anchor[cell], cells.edge[cell], not included, ratio)


@kernel
def apply_move(cells: Cells, move: CellMove) -> None:
    """Record an accepted move in the cells."""
    cell = cells.order[move.position]
    last = cells.counts[IN_USE] - 1
    if move.position > last:
        cells.counts[IN_USE] += 1
    else:
        cells.is_anchor[cells.anchor[cell]] = False
    cells.anchor[cell] = move.anchor
    if move.anchor == NOWHERE:
        swap(cells.order, move.position, last)
        cells.counts[IN_USE] = last
    else:
        cells.is_anchor[move.anchor] = True
