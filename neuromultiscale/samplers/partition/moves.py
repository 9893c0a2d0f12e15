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
from neuromultiscale.samplers.numerics.variates import draw_below
from neuromultiscale.samplers.numerics.vectors import swap

NOWHERE = -1
INHERITED, IN_USE = range(2)  # These are positions in `Cells.counts`.


class Cells(NamedTuple):
    """The cells of a level, with room for more.

    Attributes
    ----------
    anchor
        This point defines the cell. It is its centre, or where it starts on a line.
    edge
        On a line, it says which width the edge at the anchor has.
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
    """A proposal that the cell at `position` in the order has this anchor and this inclusion.

    `log_ratio` is the log ratio of the priors and the proposal densities.
    """

    position: int
    anchor: int
    included: bool
    log_ratio: float


NO_MOVE = CellMove(0, NOWHERE, False, -math.inf)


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
def propose_birth(
    cells: Cells, regression: Regression, log_count: np.ndarray, rng: Generator
) -> CellMove:
    """Propose a new cell. Its anchor comes from the prior, and a coin says if it is included."""
    in_use = cells.counts[IN_USE]
    n_points = cells.is_anchor.size
    n_added = in_use - cells.counts[INHERITED]
    if in_use == n_points or n_added == log_count.size - 1:
        return NO_MOVE
    point = draw_below(n_points, rng)
    included = rng.random() < 0.5
    while cells.is_anchor[point]:
        point = draw_below(n_points, rng)
    indicator = _log_indicator(included, in_use, regression.n_included[0])
    log_ratio = log_count[n_added + 1] - log_count[n_added] + indicator
    return CellMove(in_use, point, included, log_ratio)


@kernel
def propose_death(
    cells: Cells, regression: Regression, log_count: np.ndarray, rng: Generator
) -> CellMove:
    """Propose to remove one of the cells that this level added."""
    in_use = cells.counts[IN_USE]
    n_added = cells.counts[IN_USE] - cells.counts[INHERITED]
    if n_added == 0:
        return NO_MOVE
    position = in_use - 1 - draw_below(n_added, rng)
    included = regression.included[cells.order[position]]
    indicator = _log_indicator(included, in_use - 1, regression.n_included[0] - included)
    log_ratio = log_count[n_added - 1] - log_count[n_added] - indicator
    return CellMove(position, NOWHERE, False, log_ratio)


@kernel
def propose_shift(cells: Cells, regression: Regression, position: int, point: int) -> CellMove:
    """Propose to move an anchor to a point that a symmetric step from it reached."""
    if point == NOWHERE or cells.is_anchor[point]:
        return NO_MOVE
    return CellMove(position, point, regression.included[cells.order[position]], 0.0)


@kernel
def propose_flip(cells: Cells, regression: Regression, position: int) -> CellMove:
    """Propose to include a cell whose coefficient is zero, or the reverse."""
    n_others = cells.counts[IN_USE] - 1
    included = regression.included[cells.order[position]]
    others = regression.n_included[0] - included
    ratio = _log_indicator(not included, n_others, others)
    ratio -= _log_indicator(included, n_others, others)
    return CellMove(position, cells.anchor[cells.order[position]], not included, ratio)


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
