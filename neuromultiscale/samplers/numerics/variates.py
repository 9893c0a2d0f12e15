"""Random variates that numpy lacks."""

import math

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.vectors import add_up

_LOGISTIC_TAIL = 30.0  # Beyond this, a logistic is an exponential.


@kernel
def draw_normal_above(bound: float, rng: Generator) -> float:
    """Draw a standard normal given that it exceeds `bound` (Robert 1995)."""
    if bound < 0.0:
        while True:
            value = rng.standard_normal()
            if value > bound:
                return value
    rate = 0.5 * (bound + math.sqrt(bound * bound + 4.0))
    while True:
        value = bound + rng.standard_exponential() / rate
        if not 2.0 * rng.standard_exponential() < (value - rate) ** 2:
            return value


@kernel
def draw_normal_between(lower: float, upper: float, rng: Generator) -> float:
    """Draw a standard normal given that it lies between two bounds, of which one is finite."""
    side = 1.0 if lower + upper >= 0.0 else -1.0
    near = min(side * lower, side * upper)
    far = max(side * lower, side * upper)
    least_square = max(near, 0.0) ** 2
    is_narrow = far**2 - least_square < 2.0
    while True:
        if is_narrow:
            value = near + (far - near) * rng.random()
            if accepts(0.5 * (least_square - value**2), rng):
                return side * value
        else:
            value = draw_normal_above(near, rng)
            if not value > far:
                return side * value


@kernel
def draw_logistic_between(lower: float, upper: float, rng: Generator) -> float:
    """Draw a standard logistic given that it lies between two bounds, of which one is finite."""
    side = 1.0 if lower + upper >= 0.0 else -1.0
    near = min(side * lower, side * upper)
    far = max(side * lower, side * upper)
    if near > _LOGISTIC_TAIL:
        return side * (near - math.log1p(rng.random() * math.expm1(near - far)))
    beyond_near = 1.0 / (1.0 + math.exp(near))
    beyond_far = 1.0 / (1.0 + math.exp(far))
    beyond = beyond_near - rng.random() * (beyond_near - beyond_far)
    return side * min(max(math.log(1.0 / beyond - 1.0), near), far)


@kernel
def draw_half_cauchy_variance(
    variance: float, scale: float, squares: float, count: int, rng: Generator
) -> float:
    """Update the variance of `count` centred normals whose SD is half-Cauchy(`scale`).

    The half-Cauchy is a mixture of inverse gammas, so this is two Gibbs steps.
    """
    mixing = rng.standard_exponential() / (1.0 / scale**2 + 1.0 / variance)
    return (mixing + 0.5 * squares) / rng.standard_gamma(0.5 * (count + 1))


@kernel
def log_normal(value: float, variance: float) -> float:
    """Return the log density of a centred normal."""
    return -0.5 * (value**2 / variance + math.log(2.0 * math.pi * variance))


@kernel
def accepts(log_ratio: float, rng: Generator) -> bool:
    """Make a Metropolis-Hastings decision. A ratio of NaN is rejected."""
    return -rng.standard_exponential() < log_ratio


@kernel
def draw_step(rng: Generator) -> float:
    """Draw a symmetric step whose scale is from 0.05 to 1.5, so that there is nothing to tune."""
    return rng.standard_normal() * 0.05 * 30.0 ** rng.random()


@kernel
def draw_below(count: int, rng: Generator) -> int:
    """Draw uniformly from 0 to `count - 1`. numba's `rng.integers` would allocate."""
    return int(rng.random() * count)


@kernel
def draw_leap(longest: float, rng: Generator) -> int:
    """Draw a symmetric whole step, whose length is log-uniform from 1 to `longest`."""
    length = int((longest + 1.0) ** rng.random())
    return length if rng.random() < 0.5 else -length


@kernel
def draw_index(weights: np.ndarray, rng: Generator) -> int:
    """Draw an index with probability in proportion to its weight. One of zero is never drawn."""
    rest = rng.random() * add_up(weights)
    drawn = 0
    for index in range(weights.size):
        if weights[index] > 0.0:
            drawn = index
            rest -= weights[index]
            if rest < 0.0:
                break
    return drawn
