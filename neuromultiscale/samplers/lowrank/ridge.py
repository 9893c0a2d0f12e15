"""A regression whose coefficients are standard normal a priori, and can be integrated out."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg import solve_triangular

from neuromultiscale.samplers.core.compilation import entry_point
from neuromultiscale.samplers.core.intercepts import NO_INTERCEPTS, Intercepts
from neuromultiscale.samplers.core.likelihoods import Outcome, draw_latents, draw_variance


@dataclass
class Nuisance:
    """The coefficients of the intercept and the covariates, the noise, and any groups' terms."""

    fixed: np.ndarray
    variance: float
    intercepts: Intercepts = NO_INTERCEPTS


@entry_point
def working_data(
    outcome: Outcome, predictor: np.ndarray, variance: float, rng: Generator
) -> tuple[float, np.ndarray, np.ndarray]:
    """Draw the noise variance and the latents, and return the variance and the working data.

    Those are a response and the roots of its weights. The response's precision is its weight over
    the variance.
    """
    weight = np.empty(predictor.size)
    score = np.empty(predictor.size)
    variance = draw_variance(outcome, predictor, variance, 0.0, 0, rng)
    draw_latents(outcome, predictor, variance, weight, score, rng)
    for row in range(weight.size):
        score[row] = predictor[row] + score[row] / weight[row]
        weight[row] = math.sqrt(weight[row] * variance)
    return variance, score, weight


def _solve(lower: np.ndarray, right: np.ndarray, transposed: bool = False) -> np.ndarray:
    return solve_triangular(lower, right, int(transposed), lower=True, check_finite=False)


class Ridge(NamedTuple):
    """A regression of weighted rows. It works with the rows or columns, whichever are fewer."""

    fixed: np.ndarray
    columns: np.ndarray
    response: np.ndarray
    gram: np.ndarray

    @classmethod
    def of(cls, fixed: np.ndarray, columns: np.ndarray, response: np.ndarray) -> "Ridge":
        """Build the regression with its Gram matrix."""
        if fixed.shape[1] + columns.shape[1] > len(response):
            return cls(fixed, columns, response, columns @ columns.T)
        design = np.hstack([fixed, columns])
        return cls(fixed, columns, response, design.T @ design)

    @property
    def is_wide(self) -> bool:
        return self.fixed.shape[1] + self.columns.shape[1] > len(self.response)

    def given(self, size: float, variance: float) -> "Solution":
        """Solve with the columns times `size`. A floor at rounding error keeps the factor real."""
        if self.is_wide:
            matrix = size**2 * self.gram + self.fixed @ self.fixed.T
            right = self.response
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
        log_remainder = (len(self.response) - len(lower)) * math.log(variance)
        evidence = -np.log(lower.diagonal()).sum() - 0.5 * (squares + log_remainder)
        return Solution(self, size, variance, lower, whitened, evidence)


class Solution(NamedTuple):
    """The posterior of a regression's coefficients, at one size and noise variance."""

    regression: Ridge
    size: float
    variance: float
    lower: np.ndarray
    whitened: np.ndarray
    log_evidence: float

    def draw(self, rng: Generator) -> list[np.ndarray]:
        """Draw the coefficients of the fixed terms, and those of the columns."""
        fixed, columns, response, _ = self.regression
        noise = math.sqrt(self.variance) * rng.standard_normal(len(self.lower))
        if not self.regression.is_wide:
            return np.split(_solve(self.lower, self.whitened + noise, True), [fixed.shape[1]])
        fixed_draw = rng.standard_normal(fixed.shape[1])
        column_draw = rng.standard_normal(columns.shape[1])
        gap = response - fixed @ fixed_draw - self.size * (columns @ column_draw) - noise
        weights = _solve(self.lower, _solve(self.lower, gap), True)  # Bhattacharya et al. (2016).
        return [fixed_draw + weights @ fixed, column_draw + self.size * (weights @ columns)]
