"""The covariance of the rows, and the parameters that it has.

The varying coefficients are `loadings` times independent Matern processes, each with separate
ranges (a linear model of coregionalisation). A group adds a process, a constant and slopes that
only it has.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

SMOOTHNESSES = (0.5, 1.5, 2.5)


class Rows(NamedTuple):
    """Standardised observations. Those that are to be predicted have no `values` or `groups`.

    Attributes
    ----------
    coords
        They are the (rows, axes) locations in space and in time, or in the one that is given.
    """

    coords: tuple[np.ndarray, ...]
    fixed: np.ndarray
    varying: np.ndarray
    values: np.ndarray
    groups: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Rows":
        """Select some of the rows."""
        coords = tuple(domain[rows] for domain in self.coords)
        return Rows(coords, *(field[rows] for field in self[1:]))


class Covariance(NamedTuple):
    """The parameters of the covariance.

    Attributes
    ----------
    loadings
        They form a lower triangular matrix.
    ranges
        They are (processes, domains). The groups' process, if there is one, comes last.
    group_sds
        They belong to the groups' process, their constant and each set of slopes. Without groups
        there are none.
    """

    loadings: np.ndarray
    ranges: np.ndarray
    group_sds: np.ndarray
    noise_sd: float


class Structure(NamedTuple):
    """What a vector of parameters means. All but the loadings below the diagonal are logarithms.

    Attributes
    ----------
    group_terms
        The effects of these sets of columns of `fixed` differ between groups.
    """

    n_varying: int
    n_domains: int
    group_terms: Sequence[Sequence[int]]
    smoothness: float

    @property
    def has_groups(self) -> bool:
        return bool(self.group_terms)

    @property
    def n_group_sds(self) -> int:
        return len(self.group_terms) + self.has_groups

    def _sizes(self) -> list[int]:
        """Count the diagonal loadings, other loadings, ranges, group SDs and noise SDs."""
        n_ranges = (self.n_varying + self.has_groups) * self.n_domains
        return [
            self.n_varying,
            self.n_varying * (self.n_varying - 1) // 2,
            n_ranges,
            self.n_group_sds,
            1,
        ]

    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the means and SDs of the parameters' independent normal priors."""
        means = [math.log(0.3), 0.0, math.log(0.5), math.log(0.3), math.log(0.5)]
        return np.repeat(means, self._sizes()), np.repeat([1.5, 0.7, 1.25, 1.5, 2.0], self._sizes())

    def unpack(self, parameters: np.ndarray) -> Covariance:
        """Turn a vector of parameters into a covariance."""
        diagonal, below, ranges, groups, noise = np.split(parameters, np.cumsum(self._sizes())[:-1])
        loadings = np.diag(np.exp(diagonal))
        loadings[np.tril_indices(self.n_varying, -1)] = below
        ranges = np.exp(ranges).reshape(-1, self.n_domains)
        return Covariance(loadings, ranges, np.exp(groups), math.exp(noise[0]))

    def pack(self, covariance: Covariance) -> np.ndarray:
        """Turn a covariance into a vector of parameters."""
        loadings, ranges, groups, noise = covariance
        below = loadings[np.tril_indices(self.n_varying, -1)]
        logs = np.log(np.concatenate([ranges.ravel(), groups, [noise]]))
        return np.concatenate([np.log(loadings.diagonal()), below, logs])
