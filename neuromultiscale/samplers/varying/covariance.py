"""The covariance of the rows, and the parameters that it has.

The varying coefficients are `loadings` times independent Matern processes, each with ranges of its
own (a linear model of coregionalisation). A group adds a process, a constant and slopes that
only it has.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

SMOOTHNESSES = (0.5, 1.5, 2.5)
_VALUES_A_STRIP = 24_000


class Rows(NamedTuple):
    """Standardised. Those that are to be predicted have no `values` or `groups`."""

    places: tuple[np.ndarray, ...]  # (rows, axes) for space and for time, if there are both.
    fixed: np.ndarray
    varying: np.ndarray
    values: np.ndarray
    groups: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Rows":
        return Rows(tuple(own[rows] for own in self.places), *(own[rows] for own in self[1:]))


class Covariance(NamedTuple):
    loadings: np.ndarray  # Lower triangular.
    ranges: np.ndarray  # (processes, domains). The groups' process, if there is one, comes last.
    group_sds: np.ndarray  # Of their process, their constant and each set of slopes; or empty.
    noise_sd: float


class Structure(NamedTuple):
    """What a vector of parameters means. All but the loadings below the diagonal are logarithms."""

    n_varying: int
    n_domains: int
    group_terms: Sequence[Sequence[int]]  # Sets of `fixed` whose effects differ between groups.
    smoothness: float

    @property
    def has_groups(self) -> bool:
        return bool(self.group_terms)

    @property
    def n_group_sds(self) -> int:
        return len(self.group_terms) + self.has_groups

    def _sizes(self) -> list[int]:
        count, n_ranges = self.n_varying, (self.n_varying + self.has_groups) * self.n_domains
        return [count, count * (count - 1) // 2, n_ranges, self.n_group_sds, 1]

    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """The means and SDs of independent normals."""
        means = [math.log(0.3), 0.0, math.log(0.5), math.log(0.3), math.log(0.5)]
        return np.repeat(means, self._sizes()), np.repeat([1.5, 0.7, 1.25, 1.5, 2.0], self._sizes())

    def unpack(self, parameters: np.ndarray) -> Covariance:
        diagonal, below, ranges, groups, noise = np.split(parameters, np.cumsum(self._sizes())[:-1])
        loadings = np.diag(np.exp(diagonal))
        loadings[np.tril_indices(self.n_varying, -1)] = below
        ranges = np.exp(ranges).reshape(-1, self.n_domains)
        return Covariance(loadings, ranges, np.exp(groups), math.exp(noise[0]))

    def pack(self, covariance: Covariance) -> np.ndarray:
        loadings, ranges, groups, noise = covariance
        below = loadings[np.tril_indices(self.n_varying, -1)]
        logs = np.log(np.concatenate([ranges.ravel(), groups, [noise]]))
        return np.concatenate([np.log(loadings.diagonal()), below, logs])


def squared_distances(first: Rows, second: Rows) -> list[np.ndarray]:
    return [cdist(*pair, "sqeuclidean") for pair in zip(first.places, second.places, strict=True)]


def reach(distances: list[np.ndarray], ranges: np.ndarray, smoothness: float) -> np.ndarray:
    """The Matern function's argument."""
    total = distances[0] * (2 * smoothness / ranges[0] ** 2)
    for squares, own in zip(distances[1:], ranges[1:], strict=True):
        total += squares * (2 * smoothness / own**2)
    np.sqrt(total, out=total)
    return np.minimum(total, 100, out=total)  # Numbers near underflow are slow to work with.


def matern(argument: np.ndarray, smoothness: float) -> np.ndarray:
    correlation = np.negative(argument)
    np.exp(correlation, out=correlation)
    if smoothness > 1:
        correlation *= 1 + (argument if smoothness < 2 else argument + argument**2 / 3)
    return correlation


def matern_slope(argument: np.ndarray, smoothness: float) -> np.ndarray:
    """Minus its derivative, over the argument."""
    decay = np.exp(-argument)
    if smoothness < 1:
        return decay / np.maximum(argument, 1e-100)
    return decay if smoothness < 2 else decay * (1 + argument) / 3


def shared_part(
    first: Rows,
    second: Rows,
    distances: list[np.ndarray],
    covariance: Covariance,
    smoothness: float,
) -> np.ndarray:
    """The covariance between two sets of rows that the varying coefficients give."""
    total = np.zeros(distances[0].shape)
    for loading, ranges in zip(covariance.loadings.T, covariance.ranges, strict=False):
        part = matern(reach(distances, ranges, smoothness), smoothness)
        part *= second.varying @ loading
        part *= (first.varying @ loading)[:, None]
        total += part
    return total


class Strip(NamedTuple):
    """A few rows of the covariance's lower triangle, which fit in the processor's cache."""

    span: slice
    rows: Rows
    earlier: Rows  # Up to the last of these.
    distances: list[np.ndarray]
    same_group: tuple[np.ndarray, ...]
    products: np.ndarray  # For each set of group terms, and each pair in one group.


def strips_of(rows: Rows, structure: Structure) -> list[Strip]:
    strips, size = [], len(rows.values)
    height = max(_VALUES_A_STRIP // size, 8)
    for start in range(0, size, height):
        span = slice(start, min(start + height, size))
        own, earlier = rows.take(span), rows.take(slice(span.stop))
        same = np.nonzero(own.groups[:, None] == earlier.groups)
        products = [(own.fixed[:, s] @ earlier.fixed[:, s].T)[same] for s in structure.group_terms]
        distances = squared_distances(own, earlier)
        strips.append(Strip(span, own, earlier, distances, same, np.array(products)))
    return strips


def lower_covariance(
    strips: list[Strip], covariance: Covariance, smoothness: float, power: float
) -> np.ndarray:
    """With the likelihood given the coefficients raised to a power, which shrinks all the noise.

    Only the lower triangle is set.
    """
    total = np.empty((strips[-1].span.stop,) * 2)
    for span, own, earlier, distances, same, products in strips:
        part = shared_part(own, earlier, distances, covariance, smoothness)
        if covariance.group_sds.size:
            variances = covariance.group_sds**2 / power
            within = reach([each[same] for each in distances], covariance.ranges[-1], smoothness)
            part[same] += variances[0] * matern(within, smoothness) + variances[1:] @ products
        total[span, : span.stop] = part
    total.flat[:: len(total) + 1] += max(covariance.noise_sd**2 / power, 1e-12 * total.trace())
    return total
