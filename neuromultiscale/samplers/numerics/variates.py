"""Random variates that numpy lacks."""

import math

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.vectors import add_up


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
def draw_half_cauchy_variance(
    variance: float, scale: float, squares: float, count: int, rng: Generator
) -> float:
    """Update the variance of `count` centred normals whose SD is half-Cauchy(`scale`).

    The half-Cauchy is a mixture of inverse gammas, so this is two Gibbs steps.
    """
    mixing = rng.standard_exponential() / (1.0 / scale**2 + 1.0 / variance)
    return (mixing + 0.5 * squares) / rng.standard_gamma(0.5 * (count + 1))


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
