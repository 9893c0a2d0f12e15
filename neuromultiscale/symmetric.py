"""Symmetric matrices, as people store them, to their edges."""

import numpy as np

from neuromultiscale.errors import InputError

LEAST_NODES = 3


def _is_blank(triangle: np.ndarray) -> bool:
    return not np.nan_to_num(triangle).any()


def edges_of(matrix: np.ndarray, source: object) -> np.ndarray:
    """Return the upper triangle, row by row, or the lower if the upper is zero or missing."""
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or len(matrix) < LEAST_NODES:
        raise InputError(
            f"{source} is {' x '.join(map(str, matrix.shape))}. It must be a square matrix, with a "
            f"row and a column for each of {LEAST_NODES} nodes or more."
        )
    above = ~np.tri(len(matrix), dtype=bool)
    upper = matrix[above].astype(float)
    lower = matrix.T[above].astype(float)
    if _is_blank(lower) or _is_blank(upper):
        return lower if _is_blank(upper) and not np.isnan(lower).all() else upper
    largest = abs(upper[np.isfinite(upper)]).max(initial=0)
    unlike = ~np.isclose(upper, lower, 1e-4, 1e-6 * largest, equal_nan=True)
    if unlike.any():
        first = unlike.argmax()
        row, column = np.argwhere(above)[first] + 1
        raise InputError(
            f"{source} is not symmetric: row {row}, column {column} holds {upper[first]:.6g}, and "
            f"row {column}, column {row} holds {lower[first]:.6g}. The model has no directed "
            "edges, so average each matrix with its transpose."
        )
    return upper
