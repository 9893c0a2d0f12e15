"""Nested step functions along one axis, with edges of any sharpness.

A cell runs from its anchor to the next. The edge at an anchor is a logistic curve, whose width is
one of a few. How often a level uses each width has a Dirichlet prior, which is integrated out.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import fftconvolve
from scipy.special import expit

from neuromultiscale.samplers.core.collapsed import Regression, accept_drafts, touch
from neuromultiscale.samplers.core.compilation import kernel, method_of
from neuromultiscale.samplers.numerics.variates import draw_below, draw_leap
from neuromultiscale.samplers.partition.moves import IN_USE, NOWHERE, CellMove, Cells

_EDGES_A_SWEEP = 6
_TAIL = 0.01


class Line(NamedTuple):
    """The points of a functional model.

    Attributes
    ----------
    tails
        It is (widths, points + 1, subjects), with the sum of all that lies past an edge.
    weights
        They are the parameters of the Dirichlet prior on the widths.
    """

    tails: np.ndarray
    weights: np.ndarray


def edge_height(gaps: np.ndarray, width: np.ndarray | float) -> np.ndarray:
    """Return an edge's height, from 0 to 1, at these distances past its anchor.

    Width 0 is a step. The tails are cut, or else a cell that is zero would have the sign of a
    distant one.
    """
    with np.errstate(divide="ignore"):
        return ((expit((gaps + 0.5) / width) - _TAIL) / (1 - 2 * _TAIL)).clip(0, 1)


def build_line(values: np.ndarray, widths: np.ndarray, weights: np.ndarray) -> Line:
    """Build a line from (points, subjects) values. Its ends are not edges, so they stay sharp."""
    n_points, n_subjects = values.shape
    tails = np.zeros((len(widths), n_points + 1, n_subjects))
    exact = values.astype(float)
    for sums, width in zip(tails, widths, strict=True):
        edge = edge_height(np.arange(n_points - 1, -n_points, -1), width)
        sums[:-1] = fftconvolve(edge[:, None], exact, axes=0)[n_points - 1 : 2 * n_points - 1]
        sums[0] = exact.sum(axis=0)
    return Line(tails, weights)


def start_run(line: Line, capacity: int, rng: Generator) -> tuple[np.ndarray, None]:
    """Start with one cell that holds every point. A line needs no state beyond the anchors."""
    return np.zeros(1, np.int64), None


@kernel
def _draw_edge(line: Line, cells: Cells, n_cells: int, rng: Generator) -> int:
    """Draw a width from its prior, given the edges of the first cells. The very first has none."""
    choice = rng.random() * (line.weights.sum() + n_cells - 1)
    for width in range(line.weights.size):
        choice -= line.weights[width]
        if choice < 0.0:
            return width
    return cells.edge[cells.order[min(1 + int(choice), n_cells - 1)]]


@method_of(Line)
def start_level(line: Line, state: None, cells: Cells, rng: Generator) -> None:
    """Draw new widths for the inherited edges, which each level learns afresh."""
    for position in range(1, cells.counts[IN_USE]):
        cells.edge[cells.order[position]] = _draw_edge(line, cells, position, rng)


@kernel
def _neighbours(cells: Cells, point: int) -> tuple[int, int, int]:
    """Return the cell that holds the previous point, and the next edge's anchor and width."""
    before = cells.order[0]
    stop = cells.is_anchor.size
    width = 0
    for cell in cells.order[: cells.counts[IN_USE]]:
        if cells.anchor[before] < cells.anchor[cell] < point:
            before = cell
        if point < cells.anchor[cell] < stop:
            stop = cells.anchor[cell]
            width = cells.edge[cell]
    return before, stop, width


@method_of(Line)
def draw_nearby(line: Line, state: None, cells: Cells, cell: int, rng: Generator) -> int:
    """Draw another point between the neighbouring anchors, or return `NOWHERE`."""
    anchor = cells.anchor[cell]
    point = anchor + draw_leap(2.0 + cells.is_anchor.size / 16, rng)
    before, stop, _ = _neighbours(cells, anchor)
    return point if anchor > 0 and cells.anchor[before] < point < stop else NOWHERE


@kernel
def _add_span(regression: Regression, cell: int, start: np.ndarray, stop: np.ndarray) -> None:
    """Add to a cell's draft the sums that lie between two tails."""
    draft = regression.sums[touch(regression, cell)]
    for i in range(start.size):
        draft[i] += start[i] - stop[i]


@method_of(Line)
def draft_move(
    line: Line, state: None, cells: Cells, regression: Regression, move: CellMove, rng: Generator
) -> None:
    """Draft the span that the moved cell takes from the cell before it, or gives back."""
    moved = cells.order[move.position]
    old = cells.anchor[moved]
    new = move.anchor
    if old == NOWHERE:
        cells.edge[moved] = _draw_edge(line, cells, cells.counts[IN_USE], rng)
    before, end, width = _neighbours(cells, old if old != NOWHERE else new)
    tails = line.tails[cells.edge[moved]]
    start = line.tails[width, end] if new == NOWHERE else tails[new]
    stop = line.tails[width, end] if old in (NOWHERE, new) else tails[old]
    if move.included:
        _add_span(regression, moved, start, stop)
    if old != new and regression.included[before]:
        _add_span(regression, before, stop, start)


@method_of(Line)
def commit_move(line: Line, state: None, cells: Cells, move: CellMove) -> None:
    """Do nothing, since a line has no state to bring up to date."""


@method_of(Line)
def update_edges(
    line: Line, state: None, cells: Cells, regression: Regression, rng: Generator
) -> None:
    """Propose another width for a few edges."""
    n_edges = cells.counts[IN_USE] - 1
    for _ in range(min(n_edges, _EDGES_A_SWEEP) if line.weights.size > 1 else 0):
        cell = cells.order[1 + draw_below(n_edges, rng)]
        anchor = cells.anchor[cell]
        old = cells.edge[cell]
        new = (old + draw_leap(line.weights.size / 2, rng)) % line.weights.size
        old_weight = line.weights[old] - 1.0
        new_weight = line.weights[new]
        for other in cells.order[1 : n_edges + 1]:
            old_weight += cells.edge[other] == old
            new_weight += cells.edge[other] == new
        before = _neighbours(cells, anchor)[0]
        if regression.included[cell]:
            _add_span(regression, cell, line.tails[new, anchor], line.tails[old, anchor])
        if regression.included[before]:
            _add_span(regression, before, line.tails[old, anchor], line.tails[new, anchor])
        if accept_drafts(regression, math.log(new_weight / old_weight), rng):
            cells.edge[cell] = new
