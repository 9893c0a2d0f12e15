"""Random variates that numpy lacks."""

import math

from numpy.random import Generator

from neuromultiscale.samplers.compilation import kernel

# The Jacobi density has two alternating series. One is used on each side of this point.
_JOIN = 0.64
# Area under the first term of the left series on (0, _JOIN], before exponential tilting.
_LEVY_AREA = 2 * math.erfc(1 / math.sqrt(2 * _JOIN))
# Above this tilt, a whole inverse Gaussian is the smaller envelope for the left side.
_STRONG_TILT = -math.log(_LEVY_AREA / 2)
# The second term of either series is under 0.6% of the first.
_SQUEEZE = 0.994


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
def _draw_inverse_gaussian(mean: float, rng: Generator) -> float:
    """Draw an inverse Gaussian of shape 1, from the root that does not cancel."""
    half = 0.5 * mean * rng.standard_normal() ** 2
    ratio = 1.0 + half + math.sqrt(half * (half + 2.0))
    return mean / ratio if rng.random() * (1.0 + ratio) < ratio else mean * ratio


@kernel
def _series_accepts(value: float, uniform: float) -> bool:
    """Whether `uniform` lies under the Jacobi density at `value`, relative to its first term."""
    if uniform < _SQUEEZE:
        return True
    decay = 2.0 / value if value <= _JOIN else 0.5 * math.pi**2 * value
    total = 1.0
    for term in range(1, 5):  # The fifth term is below rounding error.
        total += (1 - 2 * (term % 2)) * (2 * term + 1) * math.exp(-decay * term * (term + 1))
    return uniform < total


@kernel
def draw_polya_gamma(predictor: float, rng: Generator) -> float:
    """Draw PG(1, predictor) exactly, by Devroye's method (Polson, Scott and Windle 2013).

    The left envelope is looser than theirs, so that its area needs no normal CDF.
    """
    if not math.isfinite(predictor):
        return math.nan
    tilt = 0.5 * abs(predictor)
    rate = 0.125 * math.pi**2 + 0.5 * tilt * tilt
    right_area = 0.5 * math.pi * math.exp(-rate * _JOIN) / rate
    left_area = 2.0 * math.exp(-tilt) if tilt > _STRONG_TILT else _LEVY_AREA
    while True:
        if rng.random() * (left_area + right_area) < right_area:
            value = _JOIN + rng.standard_exponential() / rate
        elif tilt > _STRONG_TILT:
            value = _draw_inverse_gaussian(1.0 / tilt, rng)
            if value > _JOIN:
                continue
        else:
            value = 1.0 / draw_normal_above(1.0 / math.sqrt(_JOIN), rng) ** 2
            if rng.standard_exponential() < 0.5 * tilt * tilt * value:
                continue
        if _series_accepts(value, rng.random()):
            return 0.25 * value


@kernel
def draw_half_cauchy_variance(
    variance: float, scale: float, squares: float, count: int, rng: Generator
) -> float:
    """Update the variance of `count` centred normals whose SD is half-Cauchy(`scale`).

    The half-Cauchy is a mixture of inverse gammas, so this is two Gibbs steps.
    """
    mixing = rng.standard_exponential() / (1.0 / scale**2 + 1.0 / variance)
    return (mixing + 0.5 * squares) / rng.standard_gamma(0.5 * (count + 1))
