"""A regression whose coefficients are standard normal a priori, and can be integrated out."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.core.intercepts import NO_INTERCEPTS, Intercepts
from neuromultiscale.samplers.core.likelihoods import Outcome, draw_latents, draw_variance
from neuromultiscale.samplers.lowrank.gram import add_gram
from neuromultiscale.samplers.numerics.cholesky import Factor, empty_factor
from neuromultiscale.samplers.numerics.dense import add_row, factorise
from neuromultiscale.samplers.numerics.lanes import FLOATS
from neuromultiscale.samplers.numerics.vectors import add_scaled, assign, clear, dot


@dataclass
class Nuisance:
    """The coefficients of the intercept and the covariates, the noise, and any groups' terms."""

    fixed: np.ndarray
    variance: float
    intercepts: Intercepts = NO_INTERCEPTS


@entry_point
def working_data(
    outcome: Outcome, predictor: np.ndarray, variance: float, least: float, rng: Generator
) -> tuple[float, np.ndarray, np.ndarray]:
    """Draw the noise variance and the latents, and return the variance and the working data.

    Those are a response and the roots of its weights. The response's precision is its weight over
    the variance. The variance's prior ends at `least`, so a draw below that is rejected.
    """
    weight = np.empty(predictor.size)
    score = np.empty(predictor.size)
    drawn = draw_variance(outcome, predictor, variance, 0.0, 0, rng)
    if drawn >= least:
        variance = drawn
    draw_latents(outcome, predictor, variance, weight, score, rng)
    for row in range(weight.size):
        score[row] = predictor[row] + score[row] / weight[row]
        weight[row] = math.sqrt(weight[row] * variance)
    return variance, score, weight


class Precision(NamedTuple):
    """The precision of a response, once a regression's coefficients are integrated out.

    Attributes
    ----------
    upper
        It is the padded Cholesky factor of a `Solution`.
    design
        It is (terms, subjects) if the factor has a row for each term, and otherwise has no rows.
    """

    upper: np.ndarray
    design: np.ndarray
    variance: float


@kernel
def whiten(precision: Precision, vector: np.ndarray, result: np.ndarray) -> None:
    """Write what `inner_product` needs to know of a vector. `result` is as long as the factor."""
    size = len(precision.design) or vector.size
    clear(result)
    for row in range(size):
        result[row] = dot(vector, precision.design[row]) if len(precision.design) else vector[row]
    for row in range(size):
        start = row - row % FLOATS
        solved = result[row] / precision.upper[row, row]
        add_row(result[start:], -solved, precision.upper[row, start:])
        result[row] = solved


@kernel
def inner_product(
    precision: Precision,
    left: np.ndarray,
    left_whitened: np.ndarray,
    right: np.ndarray,
    right_whitened: np.ndarray,
) -> float:
    """Return `left @ precision @ right`."""
    product = dot(left_whitened, right_whitened)
    return (dot(left, right) - product) / precision.variance if len(precision.design) else product


@entry_point
def _add_covariance(gram: np.ndarray, size: float, fixed: np.ndarray, matrix: np.ndarray) -> None:
    """Add `size**2 * gram + fixed.T @ fixed` to the upper triangle of `matrix`."""
    n_subjects = fixed.shape[1]
    for row in range(n_subjects):
        target = matrix[row, row:n_subjects]
        add_scaled(target, size**2, gram[row, row:])
        for term in range(len(fixed)):
            add_scaled(target, fixed[term, row], fixed[term, row:])


@entry_point
def _factorise(factor: Factor, variance: float, right: np.ndarray) -> tuple[float, float]:
    """Factor in place the matrix in `factor.upper`, with the variance added to its diagonal.

    Return its log determinant, and the quadratic form of `right` in its inverse. A floor at
    rounding error keeps the factor real.
    """
    size = factor.size[0] = right.size
    trace = 0.0
    for row in range(size):
        trace += factor.upper[row, row]
    assign(factor.solved[:size], right)
    factorise(factor, factor.upper, np.full(size, max(variance, 1e-14 * trace)), factor.solved)
    log_determinant = 0.0
    for row in range(size):
        log_determinant += 2.0 * math.log(factor.upper[row, row])
        factor.upper[row, row - row % FLOATS : row] = 0.0
    return log_determinant, dot(factor.solved[:size], factor.solved)


@entry_point
def _solve(precision: Precision, vector: np.ndarray, is_whitened: bool) -> np.ndarray:
    """Solve with the factor, and first with its transpose unless the vector is whitened."""
    result = np.zeros(len(precision.upper))
    if is_whitened:
        assign(result[: vector.size], vector)
    else:
        whiten(precision, vector, result)
    for row in range(vector.size - 1, -1, -1):
        later = dot(result[row + 1 : vector.size], precision.upper[row, row + 1 :])
        result[row] = (result[row] - later) / precision.upper[row, row]
    return result[: vector.size]


def covariance(columns: np.ndarray) -> np.ndarray:
    """Return the padded upper triangle of the covariance that (terms, subjects) columns give."""
    matrix = empty_factor(columns.shape[1]).upper
    add_gram(columns, matrix)
    return matrix


class CorrelatedNoise:
    """Independent noise plus some (terms, subjects) columns, whose terms are integrated out."""

    def __init__(self, columns: np.ndarray, variance: float) -> None:
        self._covariance = covariance(columns)
        self._variance = variance
        self._factor = empty_factor(columns.shape[1])

    def typical_sd(self) -> float:
        """Return the geometric mean of the noise's SDs along its principal axes."""
        self._factor.upper[:] = self._covariance
        n_subjects = self._factor.members.size
        log_determinant, _ = _factorise(self._factor, self._variance, np.zeros(n_subjects))
        return math.exp(log_determinant / (2 * n_subjects))

    def mean(self, columns: np.ndarray, response: np.ndarray) -> np.ndarray:
        """Return the posterior mean of other columns' coefficients, under this noise."""
        upper = self._factor.upper
        upper[:] = self._covariance
        add_gram(columns, upper)
        _factorise(self._factor, self._variance, response)
        precision = Precision(upper, columns[:0], self._variance)
        return columns @ _solve(precision, self._factor.solved[: response.size], True)


class Ridge(NamedTuple):
    """A regression of weighted subjects. It works with them or the columns, whichever are fewer.

    Attributes
    ----------
    fixed, columns
        Each is (terms, subjects). The Gram matrix is of the columns alone.
    """

    fixed: np.ndarray
    columns: np.ndarray
    response: np.ndarray
    gram: np.ndarray

    @classmethod
    def of(cls, fixed: np.ndarray, columns: np.ndarray, response: np.ndarray) -> "Ridge":
        """Build the regression with its Gram matrix."""
        is_wide = len(columns) > len(response)
        return cls(
            fixed, columns, response, covariance(columns) if is_wide else columns @ columns.T
        )

    @property
    def is_wide(self) -> bool:
        return len(self.columns) > len(self.response)

    def given(self, size: float, variance: float) -> "Solution":
        """Solve with the columns times `size`."""
        fixed, columns, response, gram = self
        n_fixed = len(fixed)
        n_rows = len(response) if self.is_wide else n_fixed + len(columns)
        factor = empty_factor(n_rows)
        if self.is_wide:
            _add_covariance(gram, size, fixed, factor.upper)
            log_determinant, squares = _factorise(factor, variance, response)
        else:
            factor.upper[:n_fixed, :n_fixed] = fixed @ fixed.T
            factor.upper[:n_fixed, n_fixed:n_rows] = size * (fixed @ columns.T)
            factor.upper[n_fixed:n_rows, n_fixed:n_rows] = size**2 * gram
            right = np.concatenate([fixed @ response, size * (columns @ response)])
            log_determinant, explained = _factorise(factor, variance, right)
            log_determinant += (len(response) - n_rows) * math.log(variance)
            squares = (response @ response - explained) / variance
        return Solution(self, size, variance, factor, -0.5 * (log_determinant + squares))


class Solution(NamedTuple):
    """The posterior of a regression's coefficients, at one size and noise variance."""

    regression: Ridge
    size: float
    variance: float
    factor: Factor
    log_evidence: float

    def precision(self) -> Precision:
        fixed, columns, _, _ = self.regression
        design = fixed[:0] if self.regression.is_wide else np.vstack([fixed, self.size * columns])
        return Precision(self.factor.upper, design, self.variance)

    def draw(self, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw the coefficients of the fixed terms, and those of the columns."""
        fixed, columns, response, _ = self.regression
        noise = math.sqrt(self.variance) * rng.standard_normal(self.factor.size[0])
        if not self.regression.is_wide:
            drawn = _solve(self.precision(), self.factor.solved[: noise.size] + noise, True)
            return drawn[: len(fixed)], drawn[len(fixed) :]
        fixed_draw = rng.standard_normal(len(fixed))
        column_draw = rng.standard_normal(len(columns))
        gap = response - fixed_draw @ fixed - self.size * (column_draw @ columns) - noise
        weights = _solve(self.precision(), gap, False)  # Bhattacharya et al. (2016).
        return fixed_draw + fixed @ weights, column_draw + self.size * (columns @ weights)
