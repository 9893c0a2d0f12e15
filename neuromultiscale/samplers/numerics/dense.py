"""Inner products and Cholesky factors of many rows, worked out in registers.

Rows, and the sides of square matrices, must be padded to a whole number of `FLOATS`.
"""

import math

import numpy as np

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.cholesky import Factor
from neuromultiscale.samplers.numerics.lanes import FLOATS, load_floats, store, total

_PANEL = 4  # Rows that are worked on together.


@kernel
def add_row(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    """`target += factor * source`."""
    for start in range(0, target.size, FLOATS):
        store(target, start, load_floats(target, start) + load_floats(source, start) * factor)


@kernel
def weigh(target: np.ndarray, weight: np.ndarray, source: np.ndarray, other: np.ndarray) -> float:
    """`target = weight * source`. It returns `source @ other`."""
    sums = load_floats(other, 0) * 0.0
    for start in range(0, target.size, FLOATS):
        own = load_floats(source, start)
        store(target, start, own * load_floats(weight, start))
        sums = sums + own * load_floats(other, start)
    return total(sums)


@kernel
def dot_rows(vector: np.ndarray, matrix: np.ndarray, rows: np.ndarray, target: np.ndarray) -> None:
    """`target[rows] = matrix[rows] @ vector`."""
    last = rows.size - 1
    for place in range(0, rows.size, _PANEL):
        a, b = rows[place], rows[min(place + 1, last)]
        c, d = rows[min(place + 2, last)], rows[min(place + 3, last)]
        of_a = of_b = of_c = of_d = load_floats(vector, 0) * 0.0
        for start in range(0, vector.size, FLOATS):
            own = load_floats(vector, start)
            of_a = of_a + own * load_floats(matrix[a], start)
            of_b = of_b + own * load_floats(matrix[b], start)
            of_c = of_c + own * load_floats(matrix[c], start)
            of_d = of_d + own * load_floats(matrix[d], start)
        target[a], target[b], target[c], target[d] = (
            total(of_a),
            total(of_b),
            total(of_c),
            total(of_d),
        )


@kernel
def _start_panel(upper: np.ndarray, matrix: np.ndarray, row: int, start: int) -> None:
    """Some columns of four rows of the matrix, less what the factor's rows above explain."""
    a, b = load_floats(matrix[row], start), load_floats(matrix[row + 1], start)
    c, d = load_floats(matrix[row + 2], start), load_floats(matrix[row + 3], start)
    for above in range(row):
        own, weights = load_floats(upper[above], start), upper[above, row:]
        a, b = a - own * weights[0], b - own * weights[1]
        c, d = c - own * weights[2], d - own * weights[3]
    store(upper[row], start, a)
    store(upper[row + 1], start, b)
    store(upper[row + 2], start, c)
    store(upper[row + 3], start, d)


@kernel
def _finish_row(upper: np.ndarray, row: int, size: int, ridge: float) -> None:
    earlier, pivot = range(row - row % _PANEL, row), upper[row, row]
    for above in earlier:
        pivot -= upper[above, row] ** 2
    root = math.sqrt(max(pivot, 0.0) + ridge)  # Only rounding can take it below zero.
    for start in range(row - row % FLOATS, size, FLOATS):
        own = load_floats(upper[row], start)
        for above in earlier:
            own = own - load_floats(upper[above], start) * upper[above, row]
        store(upper[row], start, own * (1.0 / root))
    upper[row, row] = root


@kernel
def factorise(factor: Factor, matrix: np.ndarray, ridge: np.ndarray, right: np.ndarray) -> None:
    """Factor all the members at once. The arguments are indexed by place among the members.

    Only the upper triangle of `matrix` counts, and `ridge` is added to its diagonal. What this
    leaves outside the factor's own triangle means nothing.
    """
    size, upper, rest = factor.size[0], factor.upper, factor.candidate
    for start in range(0, size, FLOATS):
        store(rest, start, load_floats(right, start))
    for row in range(size):
        starts = range(row - row % FLOATS, size, FLOATS)
        if row % _PANEL == 0:
            for start in starts:
                _start_panel(upper, matrix, row, start)
        _finish_row(upper, row, size, ridge[row])
        solved = factor.solved[row] = rest[row] / upper[row, row]
        for start in starts:
            store(rest, start, load_floats(rest, start) - load_floats(upper[row], start) * solved)
