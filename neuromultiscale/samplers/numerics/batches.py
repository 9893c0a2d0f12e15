"""Random variates and special functions in single precision, for loops over all the subjects.

They have no branches and no state, so such a loop is compiled to vector instructions.
"""

import math

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.vectors import quick_decay

Single = np.float32
_ROOT_OF_HALF = 0x3F3504F3  # These are the bits of that number.


@kernel
def draw_key(rng: Generator) -> np.uint64:
    """Draw the key of a new batch of variates."""
    return np.uint64(rng.random() * 2.0**53)


@kernel
def uniform_pair(key: np.uint64, index: int) -> tuple[Single, Single]:
    """Return a batch's two uniform variates at an index. They are never 0 or 1.

    Their bits are one output of SplitMix64 (Steele, Lea and Flood 2014).
    """
    bits = key + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    first = np.int32(bits >> np.uint64(40)) | 1
    second = np.int32(bits & np.uint64(0xFFFFFF)) | 1
    return Single(np.int32(first)) * Single(2.0**-24), Single(np.int32(second)) * Single(2.0**-24)


@kernel
def quick_log(value: Single) -> Single:
    """Return the logarithm of a positive number, to 7 digits."""
    bits = Single(value).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_OF_HALF) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(Single)
    ratio = (mantissa - Single(1)) / (mantissa + Single(1))
    square = ratio * ratio
    series = Single(2) + square * (Single(2 / 3) + square * (Single(0.4) + square * Single(2 / 7)))
    return ratio * series + Single(exponent) * Single(math.log(2))


@kernel
def log_logistic(value: float) -> Single:
    """Return the logarithm of the logistic function."""
    single = Single(value)
    return min(single, Single(0)) - quick_log(Single(1) + quick_decay(abs(single)))


@kernel
def logistic_above(bound: float, uniform: Single) -> float:
    """Turn a uniform variate into a standard logistic one that exceeds `bound`."""
    log_beyond = quick_log(uniform) + log_logistic(-bound)
    below = max(Single(1) - quick_decay(-log_beyond), Single(2.0**-24))
    return max(float(quick_log(below) - log_beyond), bound)


@kernel
def _normal_tail(distance: Single) -> tuple[Single, Single]:
    """Return a and b, where a normal variate exceeds `distance` with probability `a * exp(-b)`.

    The series is a Chebyshev fit to the complementary error function (Press et al. 1992).
    """
    size = distance * Single(math.sqrt(0.5))
    t = Single(2) / (Single(2) + size)
    series = Single(1.48851587) + t * (Single(-0.82215223) + t * Single(0.17087277))
    series = Single(-0.18628806) + t * (Single(0.27886807) + t * (Single(-1.13520398) + t * series))
    series = Single(1.00002368) + t * (Single(0.37409196) + t * (Single(0.09678418) + t * series))
    return Single(0.5) * t, size * size + Single(1.26551223) - t * series


@kernel
def normal_cdf(value: Single) -> Single:
    """Return the normal distribution function, to 5 digits. Below -12.5 it falls no further."""
    factor, exponent = _normal_tail(min(abs(value), Single(12.5)))
    tail = factor * quick_decay(exponent)
    return tail if value < 0 else Single(1) - tail


@kernel
def log_normal_cdf(value: Single) -> Single:
    """Return the logarithm of the normal distribution function, however far out in its tail."""
    factor, exponent = _normal_tail(abs(value))
    above_half = Single(1) - factor * quick_decay(exponent)
    return quick_log(factor if value < 0 else above_half) - (exponent if value < 0 else Single(0))


@kernel
def normal_quantile(probability: Single) -> Single:
    """Invert the normal distribution function, for probabilities above 1e-12 (Wichura 1988)."""
    centred = probability - Single(0.5)
    r = Single(0.180625) - centred * centred
    above = Single(50.434271938) + r * (Single(159.29113202) + r * Single(59.109374720))
    above = centred * (Single(3.3871327179) + r * above)
    below = Single(17.895169469) + r * (Single(78.757757664) + r * Single(67.187563600))
    below = Single(1) + r * below

    t = np.sqrt(-quick_log(min(probability, Single(1) - probability))) - Single(1.6)
    tail_above = Single(2.7568153900) + t * (Single(1.3067284816) + t * Single(0.17023821103))
    tail_above = np.copysign(Single(1.4234372777) + t * tail_above, centred)
    tail_below = Single(1) + t * (Single(0.73700164250) + t * Single(0.12021132975))
    return (above if r >= 0 else tail_above) / (below if r >= 0 else tail_below)


@kernel
def fill_normals(target: np.ndarray, rng: Generator) -> None:
    """Draw standard normal variates."""
    key = draw_key(rng)
    for i in range(target.size):
        target[i] = normal_quantile(uniform_pair(key, i)[0])
