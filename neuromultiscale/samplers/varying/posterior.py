"""The posterior of the covariance's parameters, with all the coefficients integrated out."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, cholesky, lapack, solve_triangular

from neuromultiscale.samplers.varying.covariance import (
    Covariance,
    Rows,
    Strip,
    Structure,
    lower_covariance,
    matern,
    matern_slope,
    reach,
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
        self._strips = strips_of(rows, structure)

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
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of the log likelihood: by each row's weight on a process, and by its log ranges."""
        smoothness, by_row, by_range = self.structure.smoothness, 0 * weights, 0 * ranges
        for span, _, _, distances, *_ in self._strips:
            own, left, right = pull[span, : span.stop], weights[span], weights[: span.stop]
            argument = reach(distances, ranges, smoothness)
            part = matern(argument, smoothness) * own
            by_row[span] += part @ right
            by_row[: span.stop] += left @ part
            part = matern_slope(argument, smoothness) * own
            by_range += [left @ (part * squares) @ right for squares in distances]
        return by_row, by_range * 2 * smoothness / ranges**2

    def _group_slopes(self, pull: np.ndarray, covariance: Covariance) -> np.ndarray:
        """By the log ranges of the groups' process, and then by their log SDs."""
        smoothness, ranges = self.structure.smoothness, covariance.ranges[-1]
        variances = covariance.group_sds**2
        slopes = np.zeros(ranges.size + variances.size)
        for span, _, _, distances, same, products in self._strips:
            own, within = pull[span][same], [squares[same] for squares in distances]
            argument = reach(within, ranges, smoothness)
            by_range = np.array(within) @ (matern_slope(argument, smoothness) * own)
            by_sd = variances * np.append(matern(argument, smoothness) @ own, products @ own)
            slopes += 2 * np.append(variances[0] * smoothness * by_range / ranges**2, by_sd)
        return slopes

    def with_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """A change in the covariance adds its inner product with `pull` to the log likelihood.

        That is lower triangular, so its diagonal is halved.
        """
        (solved, density), rows = self._solve(parameters), self.rows
        loadings, ranges, group_sds, noise_sd = covariance = self.structure.unpack(parameters)
        known = solve_triangular(solved.lower, np.c_[solved.basis, solved.residuals], 1, lower=True)
        inverse = lapack.dpotri(solved.lower.T, overwrite_c=True)[0]
        pull = blas.dsyrk(1.0, known, -1.0, inverse, overwrite_c=True).T
        pull.flat[:: len(pull) + 1] /= 2
        by_loading, by_range = np.zeros(loadings.shape), np.zeros(ranges[: len(loadings)].shape)
        for process, loading in enumerate(loadings.T):
            weights = rows.varying @ loading
            by_row, by_range[process] = self._process_slopes(pull, weights, ranges[process])
            by_loading[:, process] = by_row @ rows.varying
        by_group = self._group_slopes(pull, covariance) if group_sds.size else group_sds
        by_noise = 2 * noise_sd**2 * pull.trace()
        below = by_loading[np.tril_indices(len(loadings), -1)]
        slopes = np.r_[
            (by_loading * loadings).diagonal(), below, by_range.ravel(), by_group, by_noise
        ]
        return density, self.power * slopes - (parameters - self.mean) / self.sd**2
