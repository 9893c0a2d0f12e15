"""A normal random intercept for each group, for likelihoods that cannot integrate it out.

There may be two levels of groups, such as sites and the subjects in them. Each level's intercepts
sum to zero, so the model's own intercept does not have to move with them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.variates import accepts, draw_half_cauchy_variance
from neuromultiscale.samplers.numerics.vectors import add_up, clear, dot, multiply

# Their SD is half-Cauchy(1) up to here. Groups of one class each would push it on without end.
MOST_GROUP_SD = 10.0


class Intercepts(NamedTuple):
    """The groups' intercepts in one chain and one module, and their workspace.

    Attributes
    ----------
    group
        It is (levels, subjects), and numbers each level's groups from 0. It may be empty.
    starts
        They say where each level starts among the `values`, and where the last ends.
    variance
        It has the variance of each level's intercepts.
    precision, shift
        An intercept u has the log likelihood `shift * u - precision * u**2 / 2`.
    predictor
        It holds each subject's predictor with the intercepts added.
    """

    group: np.ndarray
    starts: np.ndarray
    values: np.ndarray
    variance: np.ndarray
    precision: np.ndarray
    shift: np.ndarray
    predictor: np.ndarray


def start_intercepts(group: np.ndarray) -> Intercepts:
    """Start at zero. Kernels change the result in place, so chains must not share it."""
    numbers = np.array(
        np.atleast_2d(group) if group.size else np.zeros((0, 0)), np.int64, order="C"
    )
    starts = np.append(0, (numbers.max(axis=1, initial=0) + 1).cumsum())
    values, precision, shift = np.zeros((3, starts[-1]))
    predictor = np.zeros(numbers.shape[1])
    return Intercepts(numbers, starts, values, np.ones(len(numbers)), precision, shift, predictor)


NO_INTERCEPTS = start_intercepts(np.zeros(0, np.int64))


@kernel
def _span(intercepts: Intercepts, level: int) -> slice:
    return slice(intercepts.starts[level], intercepts.starts[level + 1])


@kernel
def intercept_of(intercepts: Intercepts, subject: int) -> float:
    """Return the sum of a subject's intercepts."""
    total = 0.0
    for level in range(len(intercepts.group)):
        total += intercepts.values[intercepts.starts[level] + intercepts.group[level, subject]]
    return total


@kernel
def group_variances(intercepts: Intercepts) -> tuple[float, float]:
    """Return the variance of a new subject's intercepts together, and that of their mean here."""
    of_mean = 0.0
    for level, variance in enumerate(intercepts.variance):
        of_mean += variance / (intercepts.starts[level + 1] - intercepts.starts[level])
    return add_up(intercepts.variance), of_mean


@kernel
def with_intercepts(intercepts: Intercepts, predictor: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Return the predictor plus each subject's intercepts, which is `out` if there are groups."""
    if intercepts.group.size == 0:
        return predictor
    for i in range(intercepts.predictor.size):
        out[i] = predictor[i] + intercept_of(intercepts, i)
    return out


@kernel
def _draw_values(intercepts: Intercepts, level: int, rng: Generator) -> None:
    """Draw the intercepts independently, and then condition on a sum of zero."""
    values = intercepts.values[_span(intercepts, level)]
    prior_precision = 1.0 / intercepts.variance[level]
    total = 0.0
    of_total = 0.0
    for group in range(values.size):
        variance = 1.0 / (intercepts.precision[group] + prior_precision)
        noise = math.sqrt(variance) * rng.standard_normal()
        values[group] = variance * intercepts.shift[group] + noise
        total += values[group]
        of_total += variance
    for group in range(values.size):
        values[group] -= total / of_total / (intercepts.precision[group] + prior_precision)


@kernel
def _draw_group_variance(intercepts: Intercepts, level: int, rng: Generator) -> None:
    """Draw the variance given the intercepts, and then rescale both (Yu and Meng 2011).

    The first step mixes well if groups are large, and the second if they are small.
    """
    values = intercepts.values[_span(intercepts, level)]
    squares = 0.0
    precision = 0.0
    shift = 0.0
    for group in range(values.size):
        squares += values[group] ** 2
        precision += intercepts.precision[group] * values[group] ** 2
        shift += intercepts.shift[group] * values[group]
    n_free = values.size - 1
    variance = draw_half_cauchy_variance(intercepts.variance[level], 1.0, squares, n_free, rng)
    if variance < MOST_GROUP_SD**2:
        intercepts.variance[level] = variance

    factor = shift / precision + rng.standard_normal() / math.sqrt(precision)
    variance = factor**2 * intercepts.variance[level]
    log_ratio = math.log((1.0 + intercepts.variance[level]) / (1.0 + variance))
    if variance < MOST_GROUP_SD**2 and accepts(log_ratio, rng):
        intercepts.variance[level] = variance
        multiply(values, factor)


@kernel
def draw_intercepts(
    intercepts: Intercepts, weight: np.ndarray, score: np.ndarray, rng: Generator
) -> None:
    """Draw the intercepts and their variances, and bring `score` up to date.

    `weight` and `score` are each subject's curvature and slope of the log likelihood, at a
    predictor that includes the present intercepts. Without groups nothing is drawn.
    """
    for level in range(len(intercepts.group)):
        groups = intercepts.group[level]
        values = intercepts.values[_span(intercepts, level)]
        clear(intercepts.precision)
        clear(intercepts.shift)
        for i, group in enumerate(groups):
            score[i] += weight[i] * values[group]
            intercepts.precision[group] += weight[i]
            intercepts.shift[group] += score[i]
        _draw_values(intercepts, level, rng)
        _draw_group_variance(intercepts, level, rng)
        for i, group in enumerate(groups):
            score[i] -= weight[i] * values[group]


@kernel
def prior_squares(intercepts: Intercepts) -> tuple[float, int]:
    """Return the intercepts' sum of squares over their variance, and their degrees of freedom."""
    squares = 0.0
    for level, variance in enumerate(intercepts.variance):
        values = intercepts.values[_span(intercepts, level)]
        squares += dot(values, values) / variance
    return squares, intercepts.values.size - intercepts.variance.size


@kernel
def log_ratio_of_rescaling(intercepts: Intercepts, factor: float) -> float:
    """Return the log ratio of priors, with its Jacobian, for what `rescale` would do."""
    log_ratio = 0.0
    for variance in intercepts.variance:
        if factor**2 * variance >= MOST_GROUP_SD**2:
            return -math.inf
        log_ratio += math.log(factor * (1 + variance) / (1 + factor**2 * variance))
    return log_ratio


@kernel
def rescale(intercepts: Intercepts, factor: float) -> None:
    """Multiply the intercepts and their SDs by a factor."""
    multiply(intercepts.variance, factor**2)
    multiply(intercepts.values, factor)
