"""Gaussian, logit and probit outcomes, each reduced to weighted least squares.

Given its latent variables, every likelihood is quadratic in the linear predictor: moving the
predictor by `d` adds `score @ d - weight @ d**2 / 2` to the log likelihood. Kernels see only
`score` and `weight`, so one kernel serves all three.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.core.intercepts import (
    NO_INTERCEPTS,
    Intercepts,
    draw_intercepts,
    with_intercepts,
)
from neuromultiscale.samplers.numerics.polya_gamma import draw_polya_gamma
from neuromultiscale.samplers.numerics.variates import draw_half_cauchy_variance, draw_normal_above
from neuromultiscale.samplers.numerics.vectors import decay

GAUSSIAN, LOGIT, PROBIT = range(3)
FAMILIES = {"gaussian": GAUSSIAN, "logit": LOGIT, "probit": PROBIT}

# This floor keeps the weights finite when a standardised outcome is fitted without any error.
LEAST_VARIANCE = 1e-10
_BATCH_SIZE = 960  # A product of this many factors in (1, 2] cannot overflow.


class Outcome(NamedTuple):
    """The response variable and its likelihood.

    Attributes
    ----------
    family
        The likelihood is `GAUSSIAN`, `LOGIT` or `PROBIT`.
    values
        They are standardised if Gaussian, and otherwise 0 or 1.
    n_subjects
        It exceeds `len(values)` when the rows are sufficient statistics.
    known_variance
        The noise variance is learned if this is NaN.
    intercepts
        Classes in groups have them. They are added to any predictor, and `draw_latents` redraws
        them, so a sampler first puts in those of its chain and module.
    """

    family: int
    values: np.ndarray
    n_subjects: int
    known_variance: float = math.nan
    intercepts: Intercepts = NO_INTERCEPTS


@kernel
def draw_latents(
    outcome: Outcome,
    predictor: np.ndarray,
    variance: float,
    weight: np.ndarray,
    score: np.ndarray,
    rng: Generator,
) -> None:
    """Redraw the latent variables and any groups' intercepts, and fill `weight` and `score`."""
    values = outcome.values
    predictor = with_intercepts(outcome.intercepts, predictor, outcome.intercepts.predictor)
    if outcome.family == LOGIT:
        for i in range(values.size):
            weight[i] = draw_polya_gamma(predictor[i], rng)
            score[i] = values[i] - 0.5 - weight[i] * predictor[i]
    elif outcome.family == PROBIT:
        for i in range(values.size):
            side = 2.0 * values[i] - 1.0
            weight[i] = 1.0
            score[i] = side * draw_normal_above(-side * predictor[i], rng)
    else:
        for i in range(values.size):
            weight[i] = 1.0 / variance
            score[i] = (values[i] - predictor[i]) / variance
    draw_intercepts(outcome.intercepts, weight, score, rng)


@kernel
def _log_normal_cdf(value: float) -> float:
    """Return the log of the normal distribution function, by its expansion in the far tail."""
    if value > -30.0:
        return math.log(0.5 * math.erfc(-value / math.sqrt(2.0)))
    return -0.5 * value**2 - math.log(-value * math.sqrt(2.0 * math.pi)) - 1.0 / value**2


@kernel
def log_likelihood(outcome: Outcome, predictor: np.ndarray, variance: float) -> float:
    """Return the log likelihood without latents, up to a term that is free of the predictor."""
    values = outcome.values
    predictor = with_intercepts(outcome.intercepts, predictor, outcome.intercepts.predictor)
    total = 0.0
    if outcome.family == LOGIT:
        # Factors lie in (1, 2], so one logarithm serves hundreds of subjects.
        for start in range(0, values.size, _BATCH_SIZE):
            batch = values[start : start + _BATCH_SIZE]
            fitted = predictor[start:]
            product = 1.0
            for i in range(batch.size):
                size = abs(fitted[i])
                total += (batch[i] - 0.5) * fitted[i] - 0.5 * size
                product *= 1.0 + decay(size)
            total -= math.log(product)
        return total
    if outcome.family == PROBIT:
        for i in range(values.size):
            total += _log_normal_cdf((2.0 * values[i] - 1.0) * predictor[i])
        return total
    for i in range(values.size):
        total -= 0.5 * (values[i] - predictor[i]) ** 2
    return total / variance


@kernel
def draw_variance(
    outcome: Outcome,
    predictor: np.ndarray,
    variance: float,
    prior_squares: float,
    prior_count: int,
    rng: Generator,
) -> float:
    """Update the noise variance, whose square root has a half-Cauchy(1) prior.

    A prior on the coefficients that scales with the variance contributes `prior_count` normal
    terms with `prior_squares` as their sum of squares. Binary outcomes have unit variance.
    """
    if outcome.family != GAUSSIAN:
        return 1.0
    if not math.isnan(outcome.known_variance):
        return outcome.known_variance
    squares = prior_squares - 2.0 * log_likelihood(outcome, predictor, 1.0)
    count = outcome.n_subjects + prior_count
    return max(draw_half_cauchy_variance(variance, 1.0, squares, count, rng), LEAST_VARIANCE)
