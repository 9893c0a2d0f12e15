"""Random variates that numpy lacks."""

import math

from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel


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
def draw_step(rng: Generator) -> float:
    """A symmetric step of any size from 0.05 to 1.5, so that there is nothing to tune."""
    return rng.standard_normal() * 0.05 * 30.0 ** rng.random()


@kernel
def draw_below(count: int, rng: Generator) -> int:
    """Uniform on 0 to `count - 1`. numba's `rng.integers` allocates."""
    return int(rng.random() * count)


@kernel
def draw_leap(longest: float, rng: Generator) -> int:
    """A symmetric step of 1 to `longest` places, as likely to be short as long on a log scale."""
    length = int((longest + 1.0) ** rng.random())
    return length if rng.random() < 0.5 else -length
