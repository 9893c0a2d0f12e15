"""Inner products and Cholesky factors of many rows, worked out in registers.

Rows, and the sides of square matrices, must be padded to a whole number of `FLOATS`.
"""

import math

import numpy as np

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.cholesky import Factor
from neuromultiscale.samplers.numerics.lanes import FLOATS, load_floats, store, total

_PANEL = 4  # This many rows are worked on together.


@kernel
def add_row(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    """Do `target += factor * source`."""
    for start in range(0, target.size, FLOATS):
        store(target, start, load_floats(target, start) + load_floats(source, start) * factor)


@kernel
def weigh(target: np.ndarray, weight: np.ndarray, source: np.ndarray, other: np.ndarray) -> float:
    """Set `target = weight * source`, and return `source @ other`."""
    sums = load_floats(other, 0) * 0.0
    for start in range(0, target.size, FLOATS):
        values = load_floats(source, start)
        store(target, start, values * load_floats(weight, start))
        sums = sums + values * load_floats(other, start)
    return total(sums)


@kernel
def dot_rows(vector: np.ndarray, matrix: np.ndarray, rows: np.ndarray, target: np.ndarray) -> None:
    """Set `target[rows] = matrix[rows] @ vector`."""
    last = rows.size - 1
    for index in range(0, rows.size, _PANEL):
        a = rows[index]
        b = rows[min(index + 1, last)]
        c = rows[min(index + 2, last)]
        d = rows[min(index + 3, last)]
        sum_a = sum_b = sum_c = sum_d = load_floats(vector, 0) * 0.0
        for start in range(0, vector.size, FLOATS):
            values = load_floats(vector, start)
            sum_a = sum_a + values * load_floats(matrix[a], start)
            sum_b = sum_b + values * load_floats(matrix[b], start)
            sum_c = sum_c + values * load_floats(matrix[c], start)
            sum_d = sum_d + values * load_floats(matrix[d], start)
        target[a] = total(sum_a)
        target[b] = total(sum_b)
        target[c] = total(sum_c)
        target[d] = total(sum_d)


@kernel
def _start_panel(upper: np.ndarray, matrix: np.ndarray, row: int, start: int) -> None:
    """Copy some columns of four rows of the matrix, less what the factor's rows above explain."""
    a = load_floats(matrix[row], start)
    b = load_floats(matrix[row + 1], start)
    c = load_floats(matrix[row + 2], start)
    d = load_floats(matrix[row + 3], start)
    for above in range(row):
        values = load_floats(upper[above], start)
        weights = upper[above, row:]
        a = a - values * weights[0]
        b = b - values * weights[1]
        c = c - values * weights[2]
        d = d - values * weights[3]
    store(upper[row], start, a)
    store(upper[row + 1], start, b)
    store(upper[row + 2], start, c)
    store(upper[row + 3], start, d)


@kernel
def _finish_row(upper: np.ndarray, row: int, size: int, ridge: float) -> None:
    """Eliminate the earlier rows of the panel from this row, and divide it by its pivot's root."""
    earlier = range(row - row % _PANEL, row)
    pivot = upper[row, row]
    for above in earlier:
        pivot -= upper[above, row] ** 2
    root = math.sqrt(max(pivot, 0.0) + ridge)  # Only rounding can take it below zero.
    for start in range(row - row % FLOATS, size, FLOATS):
        values = load_floats(upper[row], start)
        for above in earlier:
            values = values - load_floats(upper[above], start) * upper[above, row]
        store(upper[row], start, values * (1.0 / root))
    upper[row, row] = root


@kernel
def factorise(factor: Factor, matrix: np.ndarray, ridge: np.ndarray, right: np.ndarray) -> None:
    """Factor all the members at once. The arguments are in the order of the members.

    Only the upper triangle of `matrix` counts, and `ridge` is added to its diagonal. What this
    leaves outside the factor's triangle means nothing.
    """
    size = factor.size[0]
    rest = factor.candidate
    for start in range(0, size, FLOATS):
        store(rest, start, load_floats(right, start))
    for row in range(size):
        starts = range(row - row % FLOATS, size, FLOATS)
        if row % _PANEL == 0:
            for start in starts:
                _start_panel(factor.upper, matrix, row, start)
        _finish_row(factor.upper, row, size, ridge[row])
        solved = factor.solved[row] = rest[row] / factor.upper[row, row]
        for start in starts:
            explained = load_floats(factor.upper[row], start) * solved
            store(rest, start, load_floats(rest, start) - explained)
