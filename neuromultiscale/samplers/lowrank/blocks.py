"""One Gibbs step of a regression whose coefficients are standard normal a priori."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.linalg import solve_triangular

from neuromultiscale.samplers.compilation import entry_point
from neuromultiscale.samplers.likelihoods import (
    GAUSSIAN,
    LEAST_VARIANCE,
    Outcome,
    draw_latents,
    draw_variance,
)
from neuromultiscale.samplers.variates import draw_step


@dataclass
class Fit:
    fixed: np.ndarray
    variance: float


@entry_point
def _least_squares(
    outcome: Outcome, predictor: np.ndarray, variance: float, rng: Generator
) -> tuple[float, np.ndarray, np.ndarray]:
    """A new noise variance, and the weights and scores that new latents give."""
    weight, score = np.empty(predictor.size), np.empty(predictor.size)
    variance = draw_variance(outcome, predictor, variance, 0.0, 0, rng)
    draw_latents(outcome, predictor, variance, weight, score, rng)
    return variance, weight, score


def _factor(gram: np.ndarray, diagonal: np.ndarray | float) -> np.ndarray:
    """The floor is at the rounding error of `gram`, so that the factor always exists."""
    matrix = gram.copy()
    matrix.flat[:: len(gram) + 1] += np.maximum(diagonal, 1e-14 * np.trace(gram))
    return np.linalg.cholesky(matrix)


def _solve(lower: np.ndarray, right: np.ndarray, transposed: bool = False) -> np.ndarray:
    return solve_triangular(lower, right, int(transposed), lower=True, check_finite=False)


def _log_evidence(lower: np.ndarray, response: np.ndarray, variance: float) -> float:
    """Of the log variance, with the coefficients integrated out and a half-Cauchy SD."""
    whitened = _solve(lower, response)
    prior = 0.5 * math.log(variance) - math.log1p(variance)
    return prior - np.log(lower.diagonal()).sum() - 0.5 * whitened @ whitened


def _move_variance(
    gram: np.ndarray, lower: np.ndarray, response: np.ndarray, fit: Fit, rng: Generator
) -> np.ndarray:
    """Given so many coefficients, the variance could hardly move. Returns the factor to use."""
    proposed = fit.variance * math.exp(3 * draw_step(rng))
    other = _factor(gram, proposed)
    log_ratio = _log_evidence(other, response, proposed)
    log_ratio -= _log_evidence(lower, response, fit.variance)
    if proposed < LEAST_VARIANCE or -rng.standard_exponential() > log_ratio:
        return lower
    fit.variance = proposed
    return other


def draw_block(
    outcome: Outcome,
    fixed: np.ndarray,
    fit: Fit,
    columns: np.ndarray,
    offset: np.ndarray,
    current: np.ndarray,
    rng: Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Update `fit`, and draw the coefficients of `columns`, whose sum is now `current`.

    Also returns the weights, and the working response less the fixed terms.
    """
    predictor = fixed @ fit.fixed + offset + current
    fit.variance, weight, score = _least_squares(outcome, predictor, fit.variance, rng)
    response, design = predictor + score / weight - offset, np.hstack([fixed, columns])
    n_subjects, n_columns = design.shape
    if n_columns <= n_subjects:
        weighted = design * np.sqrt(weight)[:, None]
        lower = _factor(weighted.T @ weighted, 1.0)
        whitened = _solve(lower, (weight * response) @ design) + rng.standard_normal(n_columns)
        coef = _solve(lower, whitened, transposed=True)
    else:  # Bhattacharya et al. (2016).
        gram = design @ design.T
        lower = _factor(gram, 1 / weight)
        if outcome.family == GAUSSIAN and math.isnan(outcome.known_variance):
            lower = _move_variance(gram, lower, response, fit, rng)
            weight.fill(1 / fit.variance)
        coef = rng.standard_normal((n_columns,))
        gap = response - design @ coef - rng.standard_normal(n_subjects) / np.sqrt(weight)
        coef += _solve(lower, _solve(lower, gap), transposed=True) @ design
    fit.fixed = coef[: fixed.shape[1]]
    return coef[fixed.shape[1] :], weight, response + offset - fixed @ fit.fixed
