"""Two classes as a latent outcome with one variance, so that one eigenbasis serves throughout.

The error of a link is a finite mixture of normals. Each subject's error is split into a part with
the least of the mixture's variances, and an offset that holds the rest.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel, method_of
from neuromultiscale.samplers.core.intercepts import Intercepts, draw_intercepts, intercept_of
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, LOGIT, PROBIT
from neuromultiscale.samplers.numerics.batches import (
    Single,
    draw_key,
    fill_normals,
    log_normal_cdf,
    normal_cdf,
    normal_quantile,
    uniform_pair,
)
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
# A subject who is misclassified by more SDs than this gets an error by the slower, exact method.
_FAR_MARGIN = -3.5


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
    predictor, error, variance, uniform = latents
    key = draw_key(rng)
    n_far = 0
    for i in range(classes.size):
        signed_sd = Single(2.0 * classes[i] - 1.0) * np.sqrt(Single(variance[i]))
        margin = Single(predictor[i]) / signed_sd
        share, uniform[i] = uniform_pair(key, i)
        error[i] = -signed_sd * normal_quantile(share * normal_cdf(margin))
        n_far += margin < _FAR_MARGIN
    for i in range(classes.size if n_far else 0):
        exact_sd = (2.0 * classes[i] - 1.0) * math.sqrt(variance[i])
        if predictor[i] / exact_sd < _FAR_MARGIN:
            error[i] = exact_sd * draw_normal_above(-predictor[i] / exact_sd, rng)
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
    predictor, error, variance, working = latents
    narrow = Single(mixture.variances[0])
    squares = 0.0
    count = 0
    fill_normals(working, rng)
    for i in range(error.size):
        excess = Single(variance[i]) - narrow
        share = excess / Single(variance[i])
        offset = share * Single(error[i]) + np.sqrt(share * narrow) * Single(working[i])
        squares += offset * offset * narrow / max(excess, Single(1e-9))
        count += int(excess > 0)
        working[i] = predictor[i] + error[i] - offset
    return squares, count


class TwoClasses(NamedTuple):
    """The likelihood of two classes, given the variance of each subject's error."""

    classes: np.ndarray
    variance: np.ndarray


@method_of(TwoClasses)
def log_likelihood(given: TwoClasses, predictor: np.ndarray, factor: float) -> float:
    """Take the predictor times a factor."""
    classes, variance = given
    total = 0.0
    for i in range(classes.size):
        margin = Single(factor * (2.0 * classes[i] - 1.0) * predictor[i])
        total += np.float64(log_normal_cdf(margin / np.sqrt(Single(variance[i]))))
    return total
