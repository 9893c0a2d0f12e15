"""The covariance of the rows, and the parameters that it has.

The varying coefficients are `loadings` times independent Matern processes, each with separate
ranges (a linear model of coregionalisation). A group adds a process, a constant and slopes that
only it has. A coefficient may also have a trend: a process of time alone, which all places share.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

SMOOTHNESSES = (0.5, 1.5, 2.5)


@cache
def below_diagonal(size: int) -> tuple[np.ndarray, ...]:
    """Index the entries below a square matrix's diagonal."""
    return np.tril_indices(size, -1)


@cache
def _spans(*sizes: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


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
    trend_sds, trend_range
        Each varying term has an SD, and all have one range. Without trends there are no SDs.
    """

    loadings: np.ndarray
    ranges: np.ndarray
    group_sds: np.ndarray
    noise_sd: float
    trend_sds: np.ndarray = np.empty(0)
    trend_range: float = 1.0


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
    has_trends: bool = False

    @property
    def has_groups(self) -> bool:
        return bool(self.group_terms)

    @property
    def n_group_sds(self) -> int:
        return len(self.group_terms) + self.has_groups

    @property
    def noise_index(self) -> int:
        return sum(self._sizes()[:4])

    def _sizes(self) -> list[int]:
        """Count the diagonal and other loadings, ranges, group SDs, noise SDs and the trends'."""
        n_ranges = (self.n_varying + self.has_groups) * self.n_domains
        return [
            self.n_varying,
            self.n_varying * (self.n_varying - 1) // 2,
            n_ranges,
            self.n_group_sds,
            1,
            self.n_varying * self.has_trends,
            int(self.has_trends),
        ]

    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the means and SDs of the parameters' independent normal priors.

        One surface cannot rule out ranges that are longer than its domain, and those are what make
        its mean uncertain. So the ranges' prior is centred on about half of the domain's width.
        """
        means = [math.log(0.3), 0.0, math.log(2.0), math.log(0.3), math.log(0.5)]
        means += [math.log(0.3), math.log(2.0)]
        sds = [1.5, 0.7, 1.5, 1.5, 2.0, 1.5, 1.0]
        return np.repeat(means, self._sizes()), np.repeat(sds, self._sizes())

    def unpack(self, parameters: np.ndarray) -> Covariance:
        """Turn a vector of parameters into a covariance."""
        values = np.exp(parameters)
        diagonal, below, ranges, groups, noise, trend_sds, trend_range = _spans(*self._sizes())
        loadings = np.diag(values[diagonal])
        loadings[below_diagonal(self.n_varying)] = parameters[below]
        by_process = values[ranges].reshape(-1, self.n_domains)
        trends = values[trend_sds], *values[trend_range].tolist()
        return Covariance(loadings, by_process, values[groups], values[noise].item(), *trends)

    def pack(self, covariance: Covariance) -> np.ndarray:
        """Turn a covariance into a vector of parameters."""
        loadings, ranges, groups, noise, trend_sds, trend_range = covariance
        below = loadings[below_diagonal(self.n_varying)]
        trends = [*trend_sds, trend_range] if self.has_trends else []
        logs = np.log(np.concatenate([ranges.ravel(), groups, [noise], trends]))
        return np.concatenate([np.log(loadings.diagonal()), below, logs])
