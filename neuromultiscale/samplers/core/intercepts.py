"""A normal random intercept for each group, for likelihoods that cannot integrate it out.

The intercepts sum to zero, so the model's own intercept does not have to move with them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.variates import accepts, draw_half_cauchy_variance
from neuromultiscale.samplers.numerics.vectors import clear, dot, multiply

# Their SD is half-Cauchy(1) up to here. Groups of one class each would push it on without end.
MOST_GROUP_SD = 10.0


class Intercepts(NamedTuple):
    """The groups' intercepts in one chain and one module, and their workspace.

    Attributes
    ----------
    group
        It numbers each subject's group from 0, and is empty if there are no groups.
    variance
        Its one entry is the variance of the intercepts.
    precision, shift
        An intercept u has the log likelihood `shift * u - precision * u**2 / 2`.
    predictor
        It holds each subject's predictor with the intercept added.
    """

    group: np.ndarray
    values: np.ndarray
    variance: np.ndarray
    precision: np.ndarray
    shift: np.ndarray
    predictor: np.ndarray


def start_intercepts(group: np.ndarray) -> Intercepts:
    """Start at zero. Kernels change the result in place, so chains must not share it."""
    values, precision, shift = np.zeros((3, group.max(initial=-1) + 1))
    numbers = np.array(group, np.int64)
    return Intercepts(numbers, values, np.ones(1), precision, shift, np.zeros(group.size))


NO_INTERCEPTS = start_intercepts(np.zeros(0, np.int64))


@kernel
def with_intercepts(intercepts: Intercepts, predictor: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Return the predictor plus each subject's intercept, which is `out` if there are groups."""
    if intercepts.group.size == 0:
        return predictor
    for i in range(intercepts.group.size):
        out[i] = predictor[i] + intercepts.values[intercepts.group[i]]
    return out


@kernel
def _draw_values(intercepts: Intercepts, rng: Generator) -> None:
    """Draw the intercepts independently, and then condition on a sum of zero."""
    values = intercepts.values
    prior_precision = 1.0 / intercepts.variance[0]
    total = 0.0
    total_variance = 0.0
    for group in range(values.size):
        variance = 1.0 / (intercepts.precision[group] + prior_precision)
        noise = math.sqrt(variance) * rng.standard_normal()
        values[group] = variance * intercepts.shift[group] + noise
        total += values[group]
        total_variance += variance
    for group in range(values.size):
        values[group] -= total / total_variance / (intercepts.precision[group] + prior_precision)


@kernel
def _draw_group_variance(intercepts: Intercepts, rng: Generator) -> None:
    """Draw the variance given the intercepts, and then rescale both (Yu and Meng 2011).

    The first step mixes well if groups are large, and the second if they are small.
    """
    values = intercepts.values
    squares = 0.0
    precision = 0.0
    shift = 0.0
    for group in range(values.size):
        squares += values[group] ** 2
        precision += intercepts.precision[group] * values[group] ** 2
        shift += intercepts.shift[group] * values[group]
    variance = draw_half_cauchy_variance(intercepts.variance[0], 1.0, squares, values.size - 1, rng)
    if variance < MOST_GROUP_SD**2:
        intercepts.variance[0] = variance

    factor = shift / precision + rng.standard_normal() / math.sqrt(precision)
    variance = factor**2 * intercepts.variance[0]
    log_ratio = math.log((1.0 + intercepts.variance[0]) / (1.0 + variance))
    if variance < MOST_GROUP_SD**2 and accepts(log_ratio, rng):
        intercepts.variance[0] = variance
        for group in range(values.size):
            values[group] *= factor


@kernel
def draw_intercepts(
    intercepts: Intercepts, weight: np.ndarray, score: np.ndarray, rng: Generator
) -> None:
    """Draw the intercepts and their variance, and bring `score` up to date.

    `weight` and `score` are each subject's curvature and slope of the log likelihood, at a
    predictor that includes the present intercepts. Without groups nothing is drawn.
    """
    if intercepts.group.size == 0:
        return
    clear(intercepts.precision)
    clear(intercepts.shift)
    for i in range(intercepts.group.size):
        group = intercepts.group[i]
        score[i] += weight[i] * intercepts.values[group]
        intercepts.precision[group] += weight[i]
        intercepts.shift[group] += score[i]
    _draw_values(intercepts, rng)
    _draw_group_variance(intercepts, rng)
    for i in range(intercepts.group.size):
        score[i] -= weight[i] * intercepts.values[intercepts.group[i]]


@kernel
def prior_squares(intercepts: Intercepts) -> tuple[float, int]:
    """Return the intercepts' sum of squares over their variance, and their degrees of freedom."""
    values = intercepts.values
    return dot(values, values) / intercepts.variance[0], max(values.size - 1, 0)


@kernel
def log_ratio_of_rescaling(intercepts: Intercepts, factor: float) -> float:
    """Return the log ratio of priors, with its Jacobian, for what `rescale` would do."""
    if intercepts.values.size == 0:
        return 0.0
    variance = intercepts.variance[0]
    if factor**2 * variance >= MOST_GROUP_SD**2:
        return -math.inf
    return math.log(factor * (1 + variance) / (1 + factor**2 * variance))


@kernel
def rescale_values(intercepts: Intercepts, factor: float) -> None:
    """Multiply the intercepts by a factor, and leave their variance as it is."""
    multiply(intercepts.values, factor)


@kernel
def rescale(intercepts: Intercepts, factor: float) -> None:
    """Multiply the intercepts and their SD by a factor."""
    if intercepts.values.size:
        intercepts.variance[0] *= factor**2
        rescale_values(intercepts, factor)
