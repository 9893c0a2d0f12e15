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

from neuromultiscale.samplers.core.collapsed import Regression, decide, touch
from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.variates import draw_below, draw_leap
from neuromultiscale.samplers.partition.cells import IN_USE, NOWHERE, Cells, Move

_EDGES_A_SWEEP, _TAIL = 6, 0.01


class Line(NamedTuple):
    tails: np.ndarray  # (widths, points + 1, subjects): the sum of all that lies past an edge.
    weights: np.ndarray  # Of the Dirichlet prior.


def rise(gaps: np.ndarray, width: np.ndarray | float) -> np.ndarray:
    """An edge, from 0 to 1, at points this many places past its anchor. Width 0 is a step.

    The tails are cut. Otherwise a cell that is zero would have the sign of a distant one.
    """
    with np.errstate(divide="ignore"):
        return ((expit((gaps + 0.5) / width) - _TAIL) / (1 - 2 * _TAIL)).clip(0, 1)


def build_line(values: np.ndarray, widths: np.ndarray, weights: np.ndarray) -> Line:
    """From (points, subjects). The two ends of the axis are not edges, so they stay sharp."""
    n_points, n_subjects = values.shape
    tails, exact = np.zeros((len(widths), n_points + 1, n_subjects)), values.astype(float)
    for own, width in zip(tails, widths, strict=True):
        edge = rise(np.arange(n_points - 1, -n_points, -1), width)
        own[:-1] = fftconvolve(edge[:, None], exact, axes=0)[n_points - 1 : 2 * n_points - 1]
        own[0] = exact.sum(axis=0)
    return Line(tails, weights)


def start_run(line: Line, capacity: int, rng: Generator) -> tuple[np.ndarray, None]:
    """One cell holds every point. The anchors say all there is to say, so there is no state."""
    return np.zeros(1, np.int64), None


@kernel
def _draw_edge(line: Line, cells: Cells, n_cells: int, rng: Generator) -> int:
    """A width from its prior, given the edges of the first cells. The very first has none."""
    choice = rng.random() * (line.weights.sum() + n_cells - 1)
    for width in range(line.weights.size):
        choice -= line.weights[width]
        if choice < 0.0:
            return width
    return cells.edge[cells.roster[min(1 + int(choice), n_cells - 1)]]


@kernel
def start_level(line: Line, state: None, cells: Cells, rng: Generator) -> None:
    """The inherited edges have widths of their own at this level."""
    for place in range(1, cells.counts[IN_USE]):
        cells.edge[cells.roster[place]] = _draw_edge(line, cells, place, rng)


@kernel
def _neighbours(cells: Cells, point: int) -> tuple[int, int, int]:
    """The cell that holds the point before this one, and the next edge's anchor and width."""
    before, stop, width = cells.roster[0], cells.is_anchor.size, 0
    for cell in cells.roster[: cells.counts[IN_USE]]:
        if cells.anchor[before] < cells.anchor[cell] < point:
            before = cell
        if point < cells.anchor[cell] < stop:
            stop, width = cells.anchor[cell], cells.edge[cell]
    return before, stop, width


@kernel
def draw_nearby(line: Line, state: None, cells: Cells, cell: int, rng: Generator) -> int:
    """Another place between the neighbouring anchors, or nowhere."""
    anchor = cells.anchor[cell]
    point = anchor + draw_leap(2.0 + cells.is_anchor.size / 16, rng)
    before, stop, _ = _neighbours(cells, anchor)
    return point if anchor > 0 and cells.anchor[before] < point < stop else NOWHERE


@kernel
def _add_span(regression: Regression, cell: int, start: np.ndarray, stop: np.ndarray) -> None:
    draft = regression.sums[touch(regression, cell)]
    for i in range(start.size):
        draft[i] += start[i] - stop[i]


@kernel
def draft_move(
    line: Line, state: None, cells: Cells, regression: Regression, move: Move, rng: Generator
) -> None:
    """Draft the span that the mover takes from the cell before it, or gives back."""
    mover = cells.roster[move.place]
    old, new = cells.anchor[mover], move.anchor
    if old == NOWHERE:
        cells.edge[mover] = _draw_edge(line, cells, cells.counts[IN_USE], rng)
    before, end, width = _neighbours(cells, old if old != NOWHERE else new)
    own = line.tails[cells.edge[mover]]
    start = line.tails[width, end] if new == NOWHERE else own[new]
    stop = line.tails[width, end] if old in (NOWHERE, new) else own[old]
    if move.included:
        _add_span(regression, mover, start, stop)
    if old != new and regression.included[before]:
        _add_span(regression, before, stop, start)


@kernel
def commit_move(line: Line, state: None, cells: Cells, move: Move) -> None:
    """There is no state to bring up to date."""


@kernel
def update_edges(
    line: Line, state: None, cells: Cells, regression: Regression, rng: Generator
) -> None:
    """Offer a few edges another width."""
    n_edges = cells.counts[IN_USE] - 1
    for _ in range(min(n_edges, _EDGES_A_SWEEP) if line.weights.size > 1 else 0):
        cell = cells.roster[1 + draw_below(n_edges, rng)]
        anchor, old = cells.anchor[cell], cells.edge[cell]
        new = (old + draw_leap(line.weights.size / 2, rng)) % line.weights.size
        like_old, like_new = line.weights[old] - 1.0, line.weights[new]
        for other in cells.roster[1 : n_edges + 1]:
            like_old += cells.edge[other] == old
            like_new += cells.edge[other] == new
        before = _neighbours(cells, anchor)[0]
        if regression.included[cell]:
            _add_span(regression, cell, line.tails[new, anchor], line.tails[old, anchor])
        if regression.included[before]:
            _add_span(regression, before, line.tails[old, anchor], line.tails[new, anchor])
        if decide(regression, math.log(like_new / like_old), rng):
            cells.edge[cell] = new
