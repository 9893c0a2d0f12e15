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
CATEGORY = -1  # In place of a shape's number.
_CATEGORY_SHARE = 0.15  # Of the pieces, where a covariate has both ordered bins and categories.
# The shares of moves that are births (as many are deaths), and new shapes. The rest are shifts.
_BIRTHS, _RESHAPES = 0.27, 0.16
_PAIRS = 0.3  # Of births and deaths. Neither side of a narrow bump would be accepted alone.


class Shapes(NamedTuple):
    kind: np.ndarray
    size: np.ndarray  # An edge's width, where 0 is a step; or a power's order.
    weight: np.ndarray  # Of the Dirichlet prior on how often a covariate uses each shape.


class Terms(NamedTuple):
    """A row for each covariate. Those by bin or by knot are padded to the longest."""

    bins: np.ndarray  # Of each subject.
    place: np.ndarray  # Of each bin, on the scale of knots and widths.
    line: np.ndarray  # Each bin's value of the straight piece.
    share: np.ndarray  # Of the subjects with ordered bins, in each of those.
    knots: np.ndarray
    n_knots: np.ndarray
    n_ordered: np.ndarray
    n_bins: np.ndarray
    shapes: Shapes


class Pieces(NamedTuple):
    """(covariates, capacity), of which the first `number` are in use. One is always free."""

    shape: np.ndarray
    position: np.ndarray
    coef: np.ndarray
    number: np.ndarray


class Move(NamedTuple):
    """Up to two slots lose their pieces. Up to two new pieces wait in the next free slots."""

    n_born: int
    dying: tuple[int, int]  # The later slot first, or `NONE`.
    log_ratio: float  # Of the priors and the proposals.


NONE = -1
REFUSED = Move(0, (NONE, NONE), -math.inf)


@kernel
def write_piece(terms: Terms, term: int, shape: int, position: int, values: np.ndarray) -> None:
    """Its value in each bin. An ordered piece averages zero, and is zero in the categories."""
    n_ordered, place = terms.n_ordered[term], terms.place[term]
    for i in range(np.uint64(0 if shape == CATEGORY else n_ordered), np.uint64(values.size)):
        values[i] = i == position and shape == CATEGORY
    if shape == CATEGORY:
        return
    kind, size, knot = (
        terms.shapes.kind[shape],
        terms.shapes.size[shape],
        terms.knots[term, position],
    )
    own, share, mean = values[:n_ordered], terms.share[term], 0.0
    if kind == EDGE:
        slope = 1.0 / max(size, 1e-12)
        for i in range(own.size):
            risen = min(max((place[i] - knot) * slope + 0.5, 0.0), 1.0)
            own[i] = risen * risen * (3.0 - 2.0 * risen)
    elif kind == LINE:
        for i in range(own.size):
            own[i] = terms.line[term, i]
    else:
        side = 1.0 if kind == RIGHT_POWER else -1.0
        for i in range(own.size):
            own[i] = side * (place[i] - knot) > 0.0
        for _ in range(int(size)):
            for i in range(own.size):
                own[i] *= side * (place[i] - knot)
    for i in range(own.size):
        mean += share[i] * own[i]
    for i in range(own.size):
        own[i] -= mean


@kernel
def _draw_shape(shapes: Shapes, used: np.ndarray, skipped: int, rng: Generator) -> int:
    """From its prior, given the shapes of the covariate's other ordered pieces."""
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
def _log_favour(shapes: Shapes, used: np.ndarray, skipped: int, shape: int) -> float:
    """How much likelier the other pieces make a shape, up to a constant."""
    alike = 0
    for slot in range(used.size):
        alike += slot != skipped and used[slot] == shape
    return math.log1p(alike / shapes.weight[shape])


@kernel
def log_odds_of_any(pieces: Pieces, term: int) -> float:
    """That this covariate has any piece, given the others. The rate is uniform, integrated out."""
    with_some = 0
    for other in range(pieces.number.size):
        with_some += other != term and pieces.number[other] > 0
    return math.log((with_some + 1) / (pieces.number.size - with_some))


@kernel
def _log_count_ratio(log_count: np.ndarray, log_odds: float, old: int, new: int) -> float:
    if not 0 <= new < log_count.size:
        return -math.inf
    return log_count[new] - log_count[old] + log_odds * ((new > 0) * 1.0 - (old > 0))


@kernel
def _propose_birth(terms: Terms, pieces: Pieces, term: int, slot: int, rng: Generator) -> None:
    n_knots, n_categories = terms.n_knots[term], terms.n_bins[term] - terms.n_ordered[term]
    if n_knots == 0 or (n_categories and rng.random() < _CATEGORY_SHARE):
        shape, position = CATEGORY, terms.n_bins[term] - 1 - draw_below(n_categories, rng)
    else:
        shape = _draw_shape(terms.shapes, pieces.shape[term, :slot], NONE, rng)
        position = draw_below(n_knots, rng)
    pieces.shape[term, slot], pieces.position[term, slot] = shape, position


@kernel
def propose(
    terms: Terms, pieces: Pieces, term: int, log_count: np.ndarray, log_odds: float, rng: Generator
) -> Move:
    """Births and new shapes come from the prior, but the second of a pair lies near the first."""
    count, shapes, positions = pieces.number[term], pieces.shape[term], pieces.position[term]
    n_knots, choice = terms.n_knots[term], rng.random()
    reach, slot = 1 + n_knots // 16, draw_below(count, rng)
    if choice < 2 * _BIRTHS:
        is_birth, size = choice < _BIRTHS, 1 + (rng.random() < _PAIRS)
        ratio = _log_count_ratio(log_count, log_odds, count, count + (size if is_birth else -size))
        if not ratio > -math.inf:
            return REFUSED
        for new in range(count, count + size * is_birth):
            _propose_birth(terms, pieces, term, new, rng)
        if size == 1:
            return Move(1, (NONE, NONE), ratio) if is_birth else Move(0, (slot, NONE), ratio)
        if is_birth:
            slot, other = count, count + 1
            positions[other] = positions[slot] + draw_below(2 * reach + 1, rng) - reach
        else:
            other = (slot + 1 + draw_below(count - 1, rng)) % count
        near = abs(positions[other] - positions[slot]) <= reach and 0 <= positions[other] < n_knots
        if not near or min(shapes[slot], shapes[other]) == CATEGORY:
            return REFUSED
        nearness = math.log((2 * reach + 1) / n_knots)
        if is_birth:
            return Move(2, (NONE, NONE), ratio + nearness)
        return Move(0, (max(slot, other), min(slot, other)), ratio - nearness)
    if count == 0 or shapes[slot] == CATEGORY:
        return REFUSED
    shapes[count], positions[count] = shapes[slot], positions[slot]
    if choice < 2 * _BIRTHS + _RESHAPES:
        # Half are drawn as if there were no other pieces, or an unused shape would stay unused.
        is_blind = rng.random() < 0.5
        shapes[count] = _draw_shape(terms.shapes, shapes[: 0 if is_blind else count], slot, rng)
        ratio = _log_favour(terms.shapes, shapes[:count], slot, shapes[count])
        ratio -= _log_favour(terms.shapes, shapes[:count], slot, shapes[slot])
        if is_blind and rng.random() < 0.5:  # A sharper edge needs a more exact place.
            positions[count] += draw_leap(1.0 + n_knots / 100, rng)
        changed = shapes[count] != shapes[slot] and 0 <= positions[count] < n_knots
        return Move(1, (slot, NONE), ratio * is_blind) if changed else REFUSED
    positions[count] += draw_leap(1.0 + n_knots / 8, rng)
    return Move(1, (slot, NONE), 0.0) if 0 <= positions[count] < n_knots else REFUSED
