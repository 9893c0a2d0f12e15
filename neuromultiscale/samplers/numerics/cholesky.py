"""The Cholesky factor of a principal submatrix whose rows come and go.

Selection needs the Schur complement of one region given those in the model. With this factor,
asking for it, adding a region and dropping one each cost the square of the model's size.
"""

import math
from typing import NamedTuple

import numpy as np

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.lanes import FLOATS, load_floats, store
from neuromultiscale.samplers.numerics.vectors import padded_zeros


class Factor(NamedTuple):
    """The Cholesky factor of the submatrix of `members[:k]`, where `k = size[0]`.

    Attributes
    ----------
    upper
        `upper[:k, :k].T @ upper[:k, :k]` is the submatrix.
    solved
        `upper.T @ solved` is the members' part of a right-hand side.
    candidate
        It holds the column that `probe` last worked out.
    """

    upper: np.ndarray
    members: np.ndarray
    size: np.ndarray
    solved: np.ndarray
    candidate: np.ndarray


def empty_factor(capacity: int) -> Factor:
    """Make a factor with room for `capacity` members, which holds none."""
    solved, candidate = padded_zeros(2, capacity, dtype=float)
    upper = padded_zeros(solved.size, capacity, dtype=float)
    return Factor(upper, np.zeros(capacity, np.int64), np.zeros(1, np.int64), solved, candidate)


@kernel
def copy_factor(target: Factor, source: Factor) -> None:
    """Copy a factor into another of the same capacity."""
    size = target.size[0] = source.size[0]
    for row in range(size):
        target.members[row] = source.members[row]
        target.solved[row] = source.solved[row]
        for start in range(row - row % FLOATS, size, FLOATS):
            store(target.upper[row], start, load_floats(source.upper[row], start))


@kernel
def probe(factor: Factor, entries: np.ndarray, index: int, right: float) -> tuple[float, float]:
    """Return the Schur complements of `entries[index]` and of `right`, given the members.

    `entries` is the matrix's row for `index`.
    """
    size = factor.size[0]
    column = factor.candidate
    for row in range(size):
        column[row] = entries[factor.members[row]]
    pivot = entries[index]
    following = column[0]
    for row in range(size):
        value = column[row] = following / factor.upper[row, row]
        pivot -= value * value
        right -= value * factor.solved[row]
        if row + 1 < size:  # The next step waits for this one alone.
            following = column[row + 1] - value * factor.upper[row, row + 1]
        for later in range(np.uint64(row + 2), np.uint64(size)):
            column[later] -= value * factor.upper[row, later]
    return pivot, right


@kernel
def append(factor: Factor, index: int, pivot: float, right: float) -> None:
    """Add the row that was just probed."""
    size = factor.size[0]
    for row in range(size):
        factor.upper[row, size] = factor.candidate[row]
    factor.upper[size, size] = math.sqrt(pivot)
    factor.solved[size] = right / math.sqrt(pivot)
    factor.members[size] = index
    factor.size[0] = size + 1


@kernel
def remove(factor: Factor, index: int) -> None:
    """Drop a member, and restore the triangle with Givens rotations."""
    size = factor.size[0] - 1
    upper = factor.upper
    position = 0
    while factor.members[position] != index:
        position += 1
    for row in range(position):
        for column in range(position, size):
            upper[row, column] = upper[row, column + 1]
    spare = factor.candidate
    spare_solved = factor.solved[position]
    for column in range(position, size):
        spare[column] = upper[position, column + 1]
    for row in range(position, size):
        below = upper[row + 1, row + 1]
        length = math.sqrt(spare[row] ** 2 + below**2)
        cosine = below / length
        sine = spare[row] / length
        target = upper[row, row:size]
        source = upper[row + 1, row + 1 :]
        rest = spare[row:]
        for column in range(target.size):
            value = source[column]
            target[column] = cosine * value + sine * rest[column]
            rest[column] = cosine * rest[column] - sine * value
        factor.solved[row] = cosine * factor.solved[row + 1] + sine * spare_solved
        spare_solved = cosine * spare_solved - sine * factor.solved[row + 1]
        factor.members[row] = factor.members[row + 1]
    factor.size[0] = size


@kernel
def draw_members(factor: Factor, values: np.ndarray, rng: np.random.Generator) -> None:
    """Draw the members' `values` from the normal whose precision is the submatrix.

    Its mean solves the right-hand side. All other values become zero.
    """
    size = factor.size[0]
    drawn = factor.candidate
    for index in range(values.size):
        values[index] = 0.0
    for row in range(size - 1, -1, -1):
        total = factor.solved[row] + rng.standard_normal()
        for later in range(row + 1, size):
            total -= factor.upper[row, later] * drawn[later]
        drawn[row] = total / factor.upper[row, row]
        values[factor.members[row]] = drawn[row]
