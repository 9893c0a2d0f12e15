"""The posterior of the covariance's parameters, with all the coefficients integrated out."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular

from neuromultiscale.samplers.varying.covariance import (
    Covariance,
    Rows,
    Strip,
    Structure,
    lower_covariance,
    matern,
    matern_slope,
    reach,
    squared_distances,
    strips_of,
)

_FURTHEST = 12.0  # In prior SDs. Beyond it there is no posterior mass, and numbers overflow.


class Solved(NamedTuple):
    """Generalised least squares, under a flat prior on the fixed effects."""

    lower: np.ndarray  # The Cholesky factor of the rows' covariance.
    basis: np.ndarray  # `basis @ triangle` is the whitened design, and `basis` is orthonormal.
    triangle: np.ndarray
    projection: np.ndarray  # Of the whitened values on the basis.
    residuals: np.ndarray  # Whitened.

    def log_likelihood(self) -> float:
        sizes = np.log(self.lower.diagonal()).sum() + np.log(abs(self.triangle.diagonal())).sum()
        return -sizes - 0.5 * self.residuals @ self.residuals


def whiten(lower: np.ndarray, right: np.ndarray) -> np.ndarray:
    return solve_triangular(lower, right, lower=True, check_finite=False)


def solve(
    rows: Rows, strips: list[Strip], covariance: Covariance, smoothness: float, power: float
) -> Solved:
    matrix = lower_covariance(strips, covariance, smoothness, power)
    lower = cholesky(matrix.T, overwrite_a=True, check_finite=False).T
    whitened = whiten(lower, np.c_[rows.fixed, rows.values])
    basis, triangle = np.linalg.qr(whitened[:, :-1])
    projection = whitened[:, -1] @ basis
    return Solved(lower, basis, triangle, projection, whitened[:, -1] - basis @ projection)


class Posterior:
    """Its likelihood is raised to a power, as if the rows had been seen so many times."""

    def __init__(self, rows: Rows, structure: Structure, power: float) -> None:
        self.rows, self.structure, self.power = rows, structure, power
        self.mean, self.sd = structure.prior()
        self.bounds = self.mean + _FURTHEST * np.outer([-1, 1], self.sd)
        self._strips = strips_of(rows)

    def _solve(self, parameters: np.ndarray) -> tuple[Solved, float]:
        covariance = self.structure.unpack(parameters)
        solved = solve(self.rows, self._strips, covariance, self.structure.smoothness, 1.0)
        prior = -0.5 * (((parameters - self.mean) / self.sd) ** 2).sum()
        return solved, prior + self.power * solved.log_likelihood()

    def log_density(self, parameters: np.ndarray) -> float:
        if (parameters < self.bounds[0]).any() or (parameters > self.bounds[1]).any():
            return -np.inf
        return self._solve(parameters)[1]

    def _process_slopes(
        self, pull: np.ndarray, weights: np.ndarray, ranges: np.ndarray
    ) -> tuple[np.ndarray, list[float]]:
        """Of the log likelihood: by each row's weight on a process, and by its log ranges."""
        smoothness, distances = self.structure.smoothness, squared_distances(self.rows, self.rows)
        argument = reach(distances, ranges, smoothness)
        slope = matern_slope(argument, smoothness) * pull
        by_range = [
            smoothness / own**2 * weights @ (slope * squares) @ weights
            for squares, own in zip(distances, ranges, strict=True)
        ]
        return matern(argument, smoothness) * pull @ weights, by_range

    def with_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """A change in the covariance adds half its inner product with `pull` to the likelihood."""
        (solved, density), rows = self._solve(parameters), self.rows
        loadings, ranges, group_sds, noise_sd = self.structure.unpack(parameters)
        known = solve_triangular(solved.lower, np.c_[solved.basis, solved.residuals], 1, lower=True)
        inverse = lapack.dpotri(solved.lower.T, overwrite_c=True)[0].T
        pull = known @ known.T - inverse - np.tril(inverse, -1).T
        del inverse, solved
        by_loading, by_range, by_group = np.zeros(loadings.shape), list[float](), []
        for process, loading in enumerate(loadings.T):
            by_row, own = self._process_slopes(pull, rows.varying @ loading, ranges[process])
            by_loading[:, process], by_range = by_row @ rows.varying, by_range + own
        by_noise = noise_sd**2 * pull.trace()
        if group_sds.size:
            pull *= rows.groups[:, None] == rows.groups
            by_row, own = self._process_slopes(pull, np.full(len(pull), group_sds[1]), ranges[-1])
            by_range += own
            by_group = [group_sds[0] ** 2 * pull.sum(), group_sds[1] * by_row.sum()]
        below = by_loading[np.tril_indices(len(loadings), -1)]
        slopes = np.r_[(by_loading * loadings).diagonal(), below, by_range, by_group, by_noise]
        return density, self.power * slopes - (parameters - self.mean) / self.sd**2
