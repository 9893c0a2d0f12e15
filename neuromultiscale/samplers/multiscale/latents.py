"""Two classes as a latent outcome with one variance, so that one eigenbasis serves throughout.

The error of a link is a finite mixture of normals. Each subject's error is split into a part with
the least of the mixture's variances, and an offset that holds the rest.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.core.intercepts import Intercepts, draw_intercepts, intercept_of
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, LOGIT, PROBIT
from neuromultiscale.samplers.numerics.variates import draw_normal_above
from neuromultiscale.samplers.numerics.vectors import quick_decay


class ErrorMixture(NamedTuple):
    """Three normals, of which the first is the narrowest."""

    weights: tuple[float, float, float]
    variances: tuple[float, float, float]


# The logit's distribution function is matched to 0.0011, and its tail to 9% as far as 10 log odds.
# A narrower first normal would match it more closely, and mix more slowly.
_NORMAL = ErrorMixture((1.0, 0.0, 0.0), (1.0, 1.0, 1.0))
_LOGISTIC = ErrorMixture((0.53544, 0.42746, 0.0371), (1.7, 4.6103, 11.0341))
ERRORS = {GAUSSIAN: _NORMAL, PROBIT: _NORMAL, LOGIT: _LOGISTIC}


class Latents(NamedTuple):
    """For each subject: the predictor, the error, its variance, and the outcome less its offset."""

    predictor: np.ndarray
    error: np.ndarray
    variance: np.ndarray
    working: np.ndarray


@kernel
def draw_errors(
    classes: np.ndarray, mixture: ErrorMixture, latents: Latents, rng: Generator
) -> None:
    """Draw each error given the subject's class, and then which of the normals it comes from."""
    _, error, variance, uniform = latents
    for i in range(classes.size):
        side = 2.0 * classes[i] - 1.0
        sd = math.sqrt(variance[i])
        error[i] = side * sd * draw_normal_above(-side * latents.predictor[i] / sd, rng)
        uniform[i] = rng.random()
    choose_variances(mixture, latents)


@kernel
def choose_variances(mixture: ErrorMixture, latents: Latents) -> None:
    """Draw which of the normals each error comes from, by the uniform variates in `working`."""
    _, error, variance, uniform = latents
    narrow, middle, wide = mixture.variances
    heights = (
        mixture.weights[0] / math.sqrt(narrow),
        mixture.weights[1] / math.sqrt(middle),
        mixture.weights[2] / math.sqrt(wide),
    )
    for i in range(error.size):
        first = heights[0] * quick_decay(error[i] ** 2 * (0.5 / narrow - 0.5 / wide))
        second = first + heights[1] * quick_decay(error[i] ** 2 * (0.5 / middle - 0.5 / wide))
        drawn = uniform[i] * (second + heights[2])
        variance[i] = narrow if drawn < first else middle if drawn < second else wide


@kernel
def move_intercepts(intercepts: Intercepts, latents: Latents, rng: Generator) -> None:
    """Redraw any groups' intercepts given the latent outcome, and take them off the predictor."""
    weight = latents.working
    score = latents.error
    for i in range(intercepts.predictor.size):
        latents.predictor[i] -= intercept_of(intercepts, i)
        weight[i] = 1.0 / latents.variance[i]
        score[i] *= weight[i]
    draw_intercepts(intercepts, weight, score, rng)
    for i in range(intercepts.predictor.size):
        latents.error[i] = score[i] * latents.variance[i]


@kernel
def draw_offsets(mixture: ErrorMixture, latents: Latents, rng: Generator) -> tuple[float, int]:
    """Fill in the working outcome. Return the offsets' sum of squares and their number.

    The squares are scaled as if each offset had the variance of the working outcome's noise.
    """
    narrow = mixture.variances[0]
    squares = 0.0
    count = 0
    for i in range(latents.error.size):
        offset = 0.0
        excess = latents.variance[i] - narrow
        if excess > 0.0:
            share = excess / latents.variance[i]
            offset = share * latents.error[i] + math.sqrt(share * narrow) * rng.standard_normal()
            squares += offset**2 * narrow / excess
            count += 1
        latents.working[i] = latents.predictor[i] + latents.error[i] - offset
    return squares, count


@kernel
def _normal_cdf(value: float) -> float:
    """Return the normal distribution function to 7 decimals, in a form that vectorises.

    It is formula 26.2.17 of Abramowitz and Stegun (1964).
    """
    t = 1.0 / (1.0 + 0.2316419 * abs(value))
    series = 1.781477937 + t * (-1.821255978 + t * 1.330274429)
    series = t * (0.319381530 + t * (-0.356563782 + t * series))
    tail = series * np.float64(quick_decay(0.5 * value**2)) / math.sqrt(2.0 * math.pi)
    return float(tail if value < 0.0 else 1.0 - tail)


@kernel
def log_likelihood_ratio(classes: np.ndarray, latents: Latents, factor: float) -> float:
    """Compare the predictor times a factor with the predictor, given each error's variance."""
    ratio = latents.working
    for i in range(classes.size):
        margin = (2.0 * classes[i] - 1.0) * latents.predictor[i] / math.sqrt(latents.variance[i])
        ratio[i] = _normal_cdf(factor * margin) / _normal_cdf(margin)
    total = 0.0
    product = 1.0
    for i in range(classes.size):  # One logarithm serves hundreds of subjects.
        product *= ratio[i]
        if not 1e-200 < product < 1e200:
            total += math.log(product)
            product = 1.0
    return total + math.log(product)
