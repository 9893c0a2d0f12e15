"""Gram matrices that are worked out in registers, and padded for their Cholesky factors."""

import numpy as np

from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.numerics.lanes import FLOATS, load_floats, store
from neuromultiscale.samplers.numerics.vectors import assign, padded_zeros

_PANEL = 4  # This many rows of a product are worked on together.
_DEPTH = 64  # This many terms of its sums stay in the cache.


@kernel
def _add_tile(terms: np.ndarray, matrix: np.ndarray, row: int, start: int) -> None:
    """Add `terms.T @ terms` to some columns of four rows of the matrix."""
    a = load_floats(matrix[row], start)
    b = load_floats(matrix[row + 1], start)
    c = load_floats(matrix[row + 2], start)
    d = load_floats(matrix[row + 3], start)
    for term in range(len(terms)):
        values = load_floats(terms[term], start)
        weights = terms[term, row:]
        a = a + values * weights[0]
        b = b + values * weights[1]
        c = c + values * weights[2]
        d = d + values * weights[3]
    store(matrix[row], start, a)
    store(matrix[row + 1], start, b)
    store(matrix[row + 2], start, c)
    store(matrix[row + 3], start, d)


@entry_point
def _add_tiles(columns: np.ndarray, matrix: np.ndarray, padded: np.ndarray) -> None:
    """Add every tile that touches the upper triangle, for as many terms at once as fit `padded`."""
    n_subjects = columns.shape[1]
    for first in range(0, len(columns), len(padded)):
        terms = padded[: len(columns) - first]
        for term in range(len(terms)):
            assign(terms[term, :n_subjects], columns[first + term])
        for start in range(0, n_subjects, FLOATS):
            for row in range(0, min(start + FLOATS, n_subjects), _PANEL):
                _add_tile(terms, matrix, row, start)


def add_gram(columns: np.ndarray, matrix: np.ndarray) -> None:
    """Add `columns.T @ columns` to the upper triangle of a matrix that is padded to `FLOATS`.

    What this leaves below the diagonal means nothing.
    """
    _add_tiles(columns, matrix, padded_zeros(_DEPTH, len(matrix), dtype=float))
