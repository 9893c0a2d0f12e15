"""Random variates that numpy lacks."""

import math

from numpy.random import Generator

from neuromultiscale.samplers.compilation import kernel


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
