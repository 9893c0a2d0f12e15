"""The prior of a box, which is an outer product of margins that are zero outside a window or two.

A box is (axes, 4) edges: the start and one past the end of a window, and then of a second one. The
margin is the sum of the two windows' indicators. The second may be a core within the first, which
rounds the box, or a twin of it, as for an effect in both hemispheres. An absent window or box is
all zeros. Each box is as likely to be absent as present.
"""

import math

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.variates import accepts, draw_below, draw_leap
from neuromultiscale.samplers.numerics.vectors import assign, clear

N_BOXES = 4
_CORE = 0.25  # The probability that a margin has one.
_TWIN = 0.25
_EXTENT = 0.25  # Sides taper off as a half-normal, whose SD is this share of the axis.
_ELONGATION = 0.5  # The SD of the logarithms of a box's sides, about their mean.


def box_margins(boxes: np.ndarray, heights: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return (boxes, places) margins, with one axis's places after another's."""
    places = np.concatenate([np.arange(size) for size in shape])
    windows = np.repeat(boxes, shape, axis=1)
    margins = (windows <= places[:, None]) @ np.array([1.0, -1.0, 1.0, -1.0])
    margins[:, : shape[0]] *= heights[:, None]
    return margins


@kernel
def edge_bits(edges: np.ndarray) -> int:
    """Return how many bits number a margin's edges, of which it has two or four."""
    return 2 if edges[3] else 1


@kernel
def _log_weight(box: np.ndarray, shape: np.ndarray) -> float:
    """Return the log of a weight that is at most 1, and least for a large or an elongated box."""
    total = squares = extent = 0.0
    for axis in range(len(box)):
        side = box[axis, 1] - box[axis, 0]
        total += math.log(side)
        squares += math.log(side) ** 2
        extent += ((side - 1) / (_EXTENT * shape[axis])) ** 2
    return -0.5 * (extent + (squares - total**2 / len(box)) / _ELONGATION**2)


@kernel
def _margin_chance(edges: np.ndarray, size: int) -> float:
    """Return how often `_draw_box` tries these edges along one axis, up to a constant."""
    start, end, second_start, second_end = edges
    if not 0 <= start < end <= size:
        return 0.0
    side = end - start
    n_places = size - side + 1
    chance = math.log1p(1.0 / side) / n_places
    if second_start == second_end == 0:
        return chance * (1.0 - _CORE - _TWIN)
    is_core = start <= second_start < second_end <= end
    is_twin = second_end - second_start == side and 0 <= second_start < n_places
    return chance * (_CORE * is_core * 2 / (side * (side + 1)) + _TWIN * is_twin / n_places)


@kernel
def _draw_second_window(edges: np.ndarray, size: int, rng: Generator) -> None:
    """Draw a core that is anywhere in the first window, a twin of it anywhere, or neither."""
    side = edges[1] - edges[0]
    choice = rng.random()
    clear(edges[2:])
    if choice < _CORE:
        first = draw_below(side + 1, rng)
        second = (first + 1 + draw_below(side, rng)) % (side + 1)
        edges[2] = edges[0] + min(first, second)
        edges[3] = edges[0] + max(first, second)
    elif choice < _CORE + _TWIN:
        edges[2] = draw_below(size - side + 1, rng)
        edges[3] = edges[2] + side


@kernel
def _draw_box(box: np.ndarray, shape: np.ndarray, rng: Generator) -> None:
    """Draw from the prior: log-uniform sides at a uniform place, until they pass their weight."""
    while True:
        for axis in range(len(box)):
            side = min(int((shape[axis] + 1.0) ** rng.random()), shape[axis])
            box[axis, 0] = draw_below(shape[axis] - side + 1, rng)
            box[axis, 1] = box[axis, 0] + side
        if accepts(_log_weight(box, shape), rng):
            break
    for axis in range(len(box)):
        _draw_second_window(box[axis], shape[axis], rng)


@kernel
def copy_box(target: np.ndarray, source: np.ndarray) -> None:
    for axis in range(len(target)):
        assign(target[axis], source[axis])


@kernel
def _nudge(box: np.ndarray, proposed: np.ndarray, shape: np.ndarray, rng: Generator) -> float:
    """Move some edges of one margin by the same step, and return the log ratio of the priors."""
    axis = draw_below(len(box), rng)
    leap = draw_leap(shape[axis] / 8 + 1, rng)
    n_edges = 2 * edge_bits(box[axis])
    moved = 1 + draw_below(2**n_edges - 1, rng)  # It has a bit for each edge.
    for edge in range(n_edges):
        proposed[axis, edge] += leap * ((moved >> edge) & 1)
    chance = _margin_chance(proposed[axis], shape[axis])
    if chance == 0.0 or edge_bits(proposed[axis]) != edge_bits(box[axis]):
        return -math.inf
    log_ratio = math.log(chance / _margin_chance(box[axis], shape[axis]))
    return log_ratio + _log_weight(proposed, shape) - _log_weight(box, shape)


@kernel
def propose(box: np.ndarray, proposed: np.ndarray, shape: np.ndarray, rng: Generator) -> float:
    """Propose a new box, no box or a change. Return the log ratio of priors and proposals."""
    is_present = box[0, 1] > 0
    choice = rng.random()
    if choice < 0.15:
        _draw_box(proposed, shape, rng)
        return 0.0
    if not is_present:
        return -math.inf
    if choice < 0.3:  # A death is proposed as often as a birth.
        for axis in range(len(box)):
            clear(proposed[axis])
        return 0.0
    copy_box(proposed, box)
    if choice < 0.5:
        axis = draw_below(len(box), rng)
        _draw_second_window(proposed[axis], shape[axis], rng)
        return 0.0
    return _nudge(box, proposed, shape, rng)
