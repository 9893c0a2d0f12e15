"""A regression whose coefficients are standard normal a priori, and can be integrated out."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg import solve_triangular

from neuromultiscale.samplers.core.compilation import entry_point
from neuromultiscale.samplers.core.likelihoods import Outcome, draw_latents, draw_variance


@dataclass
class Fit:
    fixed: np.ndarray
    variance: float


@entry_point
def working_data(
    outcome: Outcome, predictor: np.ndarray, variance: float, rng: Generator
) -> tuple[float, np.ndarray, np.ndarray]:
    """A new noise variance; and from new latents, a response and the roots of its weights.

    The response's precision is its weight over that variance.
    """
    weight, score = np.empty(predictor.size), np.empty(predictor.size)
    variance = draw_variance(outcome, predictor, variance, 0.0, 0, rng)
    draw_latents(outcome, predictor, variance, weight, score, rng)
    for row in range(weight.size):
        score[row] = predictor[row] + score[row] / weight[row]
        weight[row] = math.sqrt(weight[row] * variance)
    return variance, score, weight


def _solve(lower: np.ndarray, right: np.ndarray, transposed: bool = False) -> np.ndarray:
    return solve_triangular(lower, right, int(transposed), lower=True, check_finite=False)


class Regression(NamedTuple):
    """Of rows that have been weighted. It works with rows or columns, whichever are fewer."""

    fixed: np.ndarray
    columns: np.ndarray
    response: np.ndarray
    gram: np.ndarray

    @classmethod
    def of(cls, fixed: np.ndarray, columns: np.ndarray, response: np.ndarray) -> "Regression":
        if fixed.shape[1] + columns.shape[1] > len(response):
            return cls(fixed, columns, response, columns @ columns.T)
        design = np.hstack([fixed, columns])
        return cls(fixed, columns, response, design.T @ design)

    @property
    def is_wide(self) -> bool:
        return self.fixed.shape[1] + self.columns.shape[1] > len(self.response)

    def given(self, size: float, variance: float) -> "Solution":
        """With the columns times `size`. A floor at the rounding error keeps the factor real."""
        if self.is_wide:
            matrix, right = size**2 * self.gram + self.fixed @ self.fixed.T, self.response
        else:
            sizes = np.repeat([1, size], [self.fixed.shape[1], self.columns.shape[1]])
            matrix = self.gram * np.outer(sizes, sizes)
            right = sizes * np.append(self.response @ self.fixed, self.response @ self.columns)
        matrix.flat[:: len(matrix) + 1] += max(variance, 1e-14 * matrix.trace())
        lower = np.linalg.cholesky(matrix)
        whitened = _solve(lower, right)
        squares = whitened @ whitened
        if not self.is_wide:
            squares = (self.response @ self.response - squares) / variance
        spare = (len(self.response) - len(lower)) * math.log(variance)
        evidence = -np.log(lower.diagonal()).sum() - 0.5 * (squares + spare)
        return Solution(self, size, variance, lower, whitened, evidence)


class Solution(NamedTuple):
    regression: Regression
    size: float
    variance: float
    lower: np.ndarray
    whitened: np.ndarray
    log_evidence: float

    def draw(self, rng: Generator) -> list[np.ndarray]:
        """The coefficients of the fixed terms, and of the columns."""
        fixed, columns, response, _ = self.regression
        noise = math.sqrt(self.variance) * rng.standard_normal(len(self.lower))
        if not self.regression.is_wide:
            return np.split(_solve(self.lower, self.whitened + noise, True), [fixed.shape[1]])
        first, second = (rng.standard_normal(own.shape[1]) for own in (fixed, columns))
        gap = response - fixed @ first - self.size * (columns @ second) - noise
        weights = _solve(self.lower, _solve(self.lower, gap), True)  # Bhattacharya et al. (2016).
        return [first + weights @ fixed, second + self.size * (weights @ columns)]
