"""A level's cells, their prior, and proposals to change them.

The number of cells that a level adds has a prior. Given it, their anchors are uniform over the
free points. Each cell is included with one probability, which is uniform and integrated out.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.collapsed import Regression, count_included
from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.variates import draw_below

NOWHERE = -1
INHERITED, IN_USE = 0, 1  # Positions in `Cells.counts`.


class Cells(NamedTuple):
    anchor: np.ndarray  # The point that defines each cell: its centre, or where it starts.
    edge: np.ndarray  # On a line, which width the edge at the anchor has.
    roster: np.ndarray  # The inherited cells, then the level's own, then the free ones.
    counts: np.ndarray
    is_anchor: np.ndarray  # For each point.


class Move(NamedTuple):
    """The cell at `place` in the roster is to have this anchor, and be included or not."""

    place: int
    anchor: int
    included: bool
    log_ratio: float  # Of the priors and the proposals.


REFUSED = Move(0, NOWHERE, False, -math.inf)


def first_cells(anchors: np.ndarray, capacity: int, n_points: int) -> Cells:
    """These cells, and room for more."""
    anchor, is_anchor = np.full(capacity, NOWHERE), np.zeros(n_points, bool)
    anchor[: len(anchors)], is_anchor[anchors] = anchors, True
    counts = np.full(2, len(anchors))
    return Cells(anchor, np.zeros(capacity, np.int64), np.arange(capacity), counts, is_anchor)


@kernel
def _log_flag(included: bool, n_others: int, others_included: int) -> float:
    """The prior probability that a cell is included, or is not, given the others, over a half."""
    alike = others_included if included else n_others - others_included
    return math.log(2.0 * (alike + 1) / (n_others + 2))


@kernel
def propose_birth(
    cells: Cells, regression: Regression, log_count: np.ndarray, rng: Generator
) -> Move:
    """The anchor comes from its prior, and a coin says whether the cell is included."""
    in_use, n_points = cells.counts[IN_USE], cells.is_anchor.size
    n_own = in_use - cells.counts[INHERITED]
    if in_use == n_points or n_own == log_count.size - 1:
        return REFUSED
    point, included = draw_below(n_points, rng), rng.random() < 0.5
    while cells.is_anchor[point]:
        point = draw_below(n_points, rng)
    flag = _log_flag(included, in_use, count_included(regression))
    return Move(in_use, point, included, log_count[n_own + 1] - log_count[n_own] + flag)


@kernel
def propose_death(
    cells: Cells, regression: Regression, log_count: np.ndarray, rng: Generator
) -> Move:
    in_use, n_own = cells.counts[IN_USE], cells.counts[IN_USE] - cells.counts[INHERITED]
    if n_own == 0:
        return REFUSED
    place = in_use - 1 - draw_below(n_own, rng)
    included = regression.included[cells.roster[place]]
    flag = _log_flag(included, in_use - 1, count_included(regression) - included)
    return Move(place, NOWHERE, False, log_count[n_own - 1] - log_count[n_own] - flag)


@kernel
def propose_shift(cells: Cells, regression: Regression, place: int, point: int) -> Move:
    """To a point that a symmetric leap from the anchor reached."""
    if point == NOWHERE or cells.is_anchor[point]:
        return REFUSED
    return Move(place, point, regression.included[cells.roster[place]], 0.0)


@kernel
def propose_flip(cells: Cells, regression: Regression, place: int) -> Move:
    """A cell whose coefficient is zero is included, or the reverse."""
    cell, n_others = cells.roster[place], cells.counts[IN_USE] - 1
    included = regression.included[cell]
    others = count_included(regression) - included
    ratio = _log_flag(not included, n_others, others) - _log_flag(included, n_others, others)
    return Move(place, cells.anchor[cell], not included, ratio)


@kernel
def apply_move(cells: Cells, move: Move) -> None:
    cell, last = cells.roster[move.place], cells.counts[IN_USE] - 1
    if move.place > last:
        cells.counts[IN_USE] += 1
    else:
        cells.is_anchor[cells.anchor[cell]] = False
    cells.anchor[cell] = move.anchor
    if move.anchor == NOWHERE:
        cells.roster[move.place], cells.roster[last] = cells.roster[last], cell
        cells.counts[IN_USE] = last
    else:
        cells.is_anchor[move.anchor] = True
