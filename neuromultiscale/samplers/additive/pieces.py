"""The pieces that a covariate's curve is a sum of, their prior, and proposals to change them.

Rows are grouped into bins, so a move costs nothing in their number. Ordered bins come first, and
then categories, such as the one for missing values. A piece has a shape and a position: a knot
among the ordered bins, or one category. Given their number, positions are independent and uniform.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.variates import draw_below, draw_leap

EDGE, LINE, RIGHT_POWER, LEFT_POWER = range(4)
CATEGORY = -1  # A category's piece has this instead of a shape's number.
_CATEGORY_SHARE = 0.15  # This share of pieces are categories, if a covariate has both kinds of bin.
# These shares of the moves are births (as many are deaths) and new shapes. The rest are shifts.
_BIRTHS = 0.27
_RESHAPES = 0.16
_PAIRS = 0.3  # So many births and deaths are of pairs, since half a narrow bump would be rejected.


class Shapes(NamedTuple):
    """The shapes that a piece may have.

    Attributes
    ----------
    size
        It is an edge's width, where 0 is a step, or else a power's order.
    weight
        It is a parameter of the Dirichlet prior on how often a covariate uses each shape.
    """

    kind: np.ndarray
    size: np.ndarray
    weight: np.ndarray


class Terms(NamedTuple):
    """The binned covariates, with a row for each. Rows by bin or knot are padded to the longest.

    Attributes
    ----------
    bins
        It gives each subject's bin.
    position
        It gives each bin's location, on the scale of knots and widths.
    line
        It gives each bin's value of the straight piece.
    share
        It gives each ordered bin's share of the subjects who are in ordered bins.
    """

    bins: np.ndarray
    position: np.ndarray
    line: np.ndarray
    share: np.ndarray
    knots: np.ndarray
    n_knots: np.ndarray
    n_ordered: np.ndarray
    n_bins: np.ndarray
    shapes: Shapes


class Pieces(NamedTuple):
    """Pieces by (covariate, slot). The first `number` slots are in use, and one is always free."""

    shape: np.ndarray
    position: np.ndarray
    coef: np.ndarray
    number: np.ndarray


class PieceMove(NamedTuple):
    """Up to two slots lose their pieces, and up to two new pieces wait in the next free slots.

    Attributes
    ----------
    dying
        It has the later slot first, and `NONE` for no slot.
    log_ratio
        It is the log ratio of the priors and the proposal densities.
    """

    n_born: int
    dying: tuple[int, int]
    log_ratio: float


NONE = -1
NO_MOVE = PieceMove(0, (NONE, NONE), -math.inf)


@kernel
def write_piece(terms: Terms, pieces: Pieces, term: int, slot: int, values: np.ndarray) -> None:
    """Write a piece's value in each bin. An ordered piece averages zero, and is 0 in categories."""
    shape = pieces.shape[term, slot]
    position = pieces.position[term, slot]
    n_ordered = terms.n_ordered[term]
    for i in range(np.uint64(0 if shape == CATEGORY else n_ordered), np.uint64(values.size)):
        values[i] = i == position and shape == CATEGORY
    if shape == CATEGORY:
        return
    kind = terms.shapes.kind[shape]
    size = terms.shapes.size[shape]
    knot = terms.knots[term, position]
    ordered = values[:n_ordered]
    mean = 0.0
    if kind == EDGE:
        slope = 1.0 / max(size, 1e-12)
        for i in range(ordered.size):
            risen = min(max((terms.position[term, i] - knot) * slope + 0.5, 0.0), 1.0)
            ordered[i] = risen * risen * (3.0 - 2.0 * risen)
    elif kind == LINE:
        for i in range(ordered.size):
            ordered[i] = terms.line[term, i]
    else:
        side = 1.0 if kind == RIGHT_POWER else -1.0
        for i in range(ordered.size):
            ordered[i] = side * (terms.position[term, i] - knot) > 0.0
        for _ in range(int(size)):
            for i in range(ordered.size):
                ordered[i] *= side * (terms.position[term, i] - knot)
    for i in range(ordered.size):
        mean += terms.share[term, i] * ordered[i]
    for i in range(ordered.size):
        ordered[i] -= mean


@kernel
def _draw_shape(shapes: Shapes, used: np.ndarray, skipped: int, rng: Generator) -> int:
    """Draw a shape from its prior, given the shapes of the covariate's other ordered pieces."""
    total = shapes.weight.sum()
    for slot in range(used.size):
        total += slot != skipped and used[slot] != CATEGORY
    choice = rng.random() * total
    for slot in range(used.size):
        choice -= slot != skipped and used[slot] != CATEGORY
        if choice < 0.0:
            return used[slot]
    for shape in range(shapes.weight.size):
        choice -= shapes.weight[shape]
        if choice < 0.0:
            return shape
    return shapes.weight.size - 1


@kernel
def _log_shape_ratio(shapes: Shapes, used: np.ndarray, skipped: int, shape: int) -> float:
    """Return the log prior of a shape given the other pieces, over that without them."""
    n_same = 0
    for slot in range(used.size):
        n_same += slot != skipped and used[slot] == shape
    return math.log1p(n_same / shapes.weight[shape])


@kernel
def _log_count_ratio(log_count: np.ndarray, log_odds: float, old: int, new: int) -> float:
    """Return the log prior ratio of a new number of pieces to the old."""
    if not 0 <= new < log_count.size:
        return -math.inf
    return log_count[new] - log_count[old] + log_odds * ((new > 0) * 1.0 - (old > 0))


@kernel
def _draw_piece(terms: Terms, pieces: Pieces, term: int, slot: int, rng: Generator) -> None:
    """Draw a piece from the prior into a free slot."""
    n_knots = terms.n_knots[term]
    n_categories = terms.n_bins[term] - terms.n_ordered[term]
    if n_knots == 0 or (n_categories and rng.random() < _CATEGORY_SHARE):
        shape = CATEGORY
        position = terms.n_bins[term] - 1 - draw_below(n_categories, rng)
    else:
        shape = _draw_shape(terms.shapes, pieces.shape[term, :slot], NONE, rng)
        position = draw_below(n_knots, rng)
    pieces.shape[term, slot] = shape
    pieces.position[term, slot] = position


@kernel
def _propose_count(
    terms: Terms, pieces: Pieces, term: int, slot: int, change: int, ratio: float, rng: Generator
) -> PieceMove:
    """Propose the birth or death of one piece, or of a pair of ordered pieces with nearby knots."""
    count = pieces.number[term]
    positions = pieces.position[term]
    n_knots = terms.n_knots[term]
    for new in range(count, count + change):
        _draw_piece(terms, pieces, term, new, rng)
    if change == 1:
        return PieceMove(1, (NONE, NONE), ratio)
    if change == -1:
        return PieceMove(0, (slot, NONE), ratio)
    radius = 1 + n_knots // 16
    if change > 0:
        slot = count
        other = count + 1
        positions[other] = positions[slot] + draw_below(2 * radius + 1, rng) - radius
    else:
        other = (slot + 1 + draw_below(count - 1, rng)) % count
    near = abs(positions[other] - positions[slot]) <= radius and 0 <= positions[other] < n_knots
    if not near or min(pieces.shape[term, slot], pieces.shape[term, other]) == CATEGORY:
        return NO_MOVE
    log_near = math.log((2 * radius + 1) / n_knots)
    if change > 0:
        return PieceMove(2, (NONE, NONE), ratio + log_near)
    return PieceMove(0, (max(slot, other), min(slot, other)), ratio - log_near)


@kernel
def _propose_shape(terms: Terms, pieces: Pieces, term: int, slot: int, rng: Generator) -> float:
    """Give a piece's copy in the first free slot another shape, and return the log ratio.

    Half are drawn as if there were no other pieces, or an unused shape would stay unused.
    """
    count = pieces.number[term]
    shapes = pieces.shape[term]
    afresh = rng.random() < 0.5
    shapes[count] = _draw_shape(terms.shapes, shapes[: 0 if afresh else count], slot, rng)
    ratio = _log_shape_ratio(terms.shapes, shapes[:count], slot, shapes[count])
    ratio -= _log_shape_ratio(terms.shapes, shapes[:count], slot, shapes[slot])
    if afresh and rng.random() < 0.5:  # A sharper edge needs a more exact knot.
        pieces.position[term, count] += draw_leap(1.0 + terms.n_knots[term] / 100, rng)
    if shapes[count] == shapes[slot]:
        return -math.inf
    return ratio if afresh else 0.0


@kernel
def propose(
    terms: Terms, pieces: Pieces, term: int, log_count: np.ndarray, log_odds: float, rng: Generator
) -> PieceMove:
    """Propose a birth, a death, a new shape or a shift for one covariate's curve."""
    count = pieces.number[term]
    choice = rng.random()
    slot = draw_below(count, rng)
    if choice < 2 * _BIRTHS:
        size = 2 if rng.random() < _PAIRS else 1
        change = size if choice < _BIRTHS else -size
        ratio = _log_count_ratio(log_count, log_odds, count, count + change)
        if not ratio > -math.inf:
            return NO_MOVE
        return _propose_count(terms, pieces, term, slot, change, ratio, rng)
    if count == 0 or pieces.shape[term, slot] == CATEGORY:
        return NO_MOVE
    pieces.shape[term, count] = pieces.shape[term, slot]
    pieces.position[term, count] = pieces.position[term, slot]
    if choice < 2 * _BIRTHS + _RESHAPES:
        ratio = _propose_shape(terms, pieces, term, slot, rng)
    else:
        pieces.position[term, count] += draw_leap(1.0 + terms.n_knots[term] / 8, rng)
        ratio = 0.0
    in_range = 0 <= pieces.position[term, count] < terms.n_knots[term]
    return PieceMove(1, (slot, NONE), ratio) if in_range else NO_MOVE
