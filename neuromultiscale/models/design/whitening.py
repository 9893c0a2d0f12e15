"""Generalised least squares: from subjects in groups to rows with independent errors."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

_ROUNDING = 1e-7


class Grouping:
    """Who is in which group. `numbers` counts the groups from 0."""

    def __init__(self, numbers: np.ndarray) -> None:
        self.numbers = numbers
        self.sizes = np.bincount(numbers)
        places = numbers, np.arange(len(numbers))
        self._averaging = sparse.csr_array((1 / self.sizes[numbers], places))

    def means(self, values: np.ndarray) -> np.ndarray:
        """Return (groups, columns) from (subjects, columns)."""
        return self._averaging @ values

    def deviations(self, values: np.ndarray) -> np.ndarray:
        return values - self.means(values)[self.numbers]

    def contrasts(self, basis: np.ndarray) -> np.ndarray:
        """Return orthonormal columns for how standardised columns vary within the groups."""
        directions, sizes, _ = np.linalg.svd(self.deviations(basis), full_matrices=False)
        return directions[:, sizes > _ROUNDING * np.sqrt(len(basis))]

    def is_spanned_by(self, fixed: np.ndarray) -> bool:
        """Say whether orthogonal columns of mean square 1 can give each group any mean."""
        dimensions = self.sizes @ (self.means(fixed) ** 2).sum(axis=1) / len(fixed)
        return bool(dimensions > len(self.sizes) - _ROUNDING)


class OuterGroups(NamedTuple):
    """The families or sites of the subjects, and their variance over that of a row's error."""

    grouping: Grouping
    ratio: float

    def decorrelate(self, between: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """Take subjects' means, times the roots of their precisions, to independent rows."""
        grouping = self.grouping
        root = np.sqrt(precision)[:, None]
        mean_precision = grouping.means(precision)
        removed = 1 - 1 / np.sqrt(1 + self.ratio * grouping.sizes * mean_precision)
        shared = grouping.means(root * between) * (removed / mean_precision)[:, None]
        return between - root * shared[grouping.numbers]


@dataclass(frozen=True)
class Whitening:
    """A linear map of the subjects, which takes a constant column to a constant column.

    Attributes
    ----------
    precision
        It is that of each group's mean, relative to the precision of one subject's error.
    contrasts
        They are (subjects, columns): the deviations within groups that the covariates explain.
    slope_ratio
        It multiplies the maps' other deviations. At zero those are dropped, which leaves a row for
        each group and each contrast.
    gain
        It multiplies every row.
    outer
        If the groups are subjects, it says which of them share a family or site.
    """

    grouping: Grouping
    precision: np.ndarray
    contrasts: np.ndarray
    slope_ratio: float
    gain: float = 1.0
    outer: OuterGroups | None = None

    def _uncorrelated(self, values: np.ndarray, slope_ratio: float) -> np.ndarray:
        grouping = self.grouping
        between = np.sqrt(self.precision)[:, None] * grouping.means(values)
        if self.outer is not None:
            between = self.outer.decorrelate(between, self.precision)
        explained = self.contrasts.T @ values
        if self.slope_ratio == 0:
            return np.vstack([between, explained])
        within = slope_ratio * grouping.deviations(values)
        within += (1 - slope_ratio) * self.contrasts @ explained
        return within + (between / np.sqrt(grouping.sizes)[:, None])[grouping.numbers]

    @cached_property
    def _constant(self) -> np.ndarray:
        return self._uncorrelated(np.ones((len(self.grouping.numbers), 1)), 1.0)[:, 0]

    @property
    def n_rows(self) -> int:
        return len(self._constant)

    @property
    def intercept(self) -> float:
        """This is the value in every row of a column that was 1 for every subject."""
        return self.gain * float(np.sqrt((self._constant**2).mean()))

    def apply(self, values: np.ndarray, *, are_maps: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return (rows, columns) that are centred, and the generalised means that they lost."""
        rows = self._uncorrelated(values, self.slope_ratio if are_maps else 1.0)
        constant = self._constant
        means = constant @ rows / (constant @ constant)
        rows -= np.outer(constant, means)
        # A Householder reflection turns what is orthogonal to `constant` into what sums to zero.
        normal = constant / np.linalg.norm(constant) + 1 / np.sqrt(len(constant))
        rows -= np.outer(normal, 2 * normal @ rows / (normal @ normal))
        return self.gain * rows, means
