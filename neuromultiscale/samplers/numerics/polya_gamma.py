"""Exact draws of PG(1, predictor) (Polson, Scott and Windle 2013).

Four times such a draw has a density proportional to `jacobi(x) * exp(-tilt**2 * x / 2)`, where
the tilt is half the predictor's size. Both methods here are rejection samplers for that.
"""

import math
from functools import cache, partial
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from scipy.optimize import fminbound

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.vectors import decay

# The Jacobi density has two alternating series. One is used on each side of this point.
_JOIN = 0.64
# Weak tilts, which are nearly all, have an envelope tabulated for each step up to the limit.
_TILT_STEP = 0.125
_TILT_LIMIT = 6.0
_STRIPS_UNDER_DENSITY = 150


@kernel
def _series(value: float) -> float:
    """Return the Jacobi density over its first term. Later terms are below rounding error."""
    ratio = decay(4.0 / value if value <= _JOIN else math.pi**2 * value)
    cube = ratio * ratio * ratio if ratio > 1e-20 else 0.0  # Underflow is slow.
    return 1.0 - 3.0 * ratio + 5.0 * cube - 7.0 * cube * cube


@kernel
def _density(value: float, tilt: float) -> float:
    """Return the tilted Jacobi density, which is not normalised."""
    if value <= 0.0:
        return 0.0
    if value <= _JOIN:
        factor = math.sqrt(2.0 / (math.pi * value)) / value
        size = 0.5 / value
    else:
        factor = 0.5 * math.pi
        size = 0.125 * math.pi**2 * value
    return factor * decay(size + 0.5 * tilt * tilt * value) * _series(value)


@kernel
def _tail_rate(tilt: float) -> float:
    """Return a rate for which the density lies under `pi / 2 * exp(-rate * x)` everywhere."""
    return 0.125 * math.pi**2 + 0.5 * tilt * tilt


def _mode(tilt: float) -> float:
    return float(fminbound(lambda value: -_density(value, tilt), 0.05, 0.5, xtol=1e-9))


def _tabulate() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cover each density with strips of one area, outwards from the mode, and then a tail.

    A strip is its left edge, its width, and the share of its height that is under the density
    throughout. The results are the strips, where each tilt's strips begin, and their area.
    """
    strips = []
    starts = [0]
    areas = []
    for tilt in np.arange(0, _TILT_LIMIT, _TILT_STEP).tolist():
        area = 1 / (math.cosh(tilt) * _STRIPS_UNDER_DENSITY)
        rate = _tail_rate(tilt)
        edges = [_mode(tilt)]
        density = cache(partial(_density, tilt=tilt))
        while edges[0] > 0:
            edges.insert(0, edges[0] - area / max(density(edges[0]), area))
        while 0.5 * math.pi * math.exp(-rate * edges[-1]) / rate > area:
            edges.append(edges[-1] + area / density(edges[-1]))
        for left, right in pairwise(edges):
            lowest = min(density(left), density(right))
            strips.append((left, right - left, lowest * (right - left) / area))
        strips.append((edges[-1], 0.0, 0.0))
        starts.append(len(strips))
        areas.append(area)
    return np.array(strips), np.array(starts), np.array(areas)


_STRIPS, _STARTS, _AREAS = _tabulate()


@kernel
def _draw_weakly_tilted(tilt: float, rng: Generator) -> float:
    """Draw under the envelope of the tabulated tilt just below, whose density is higher."""
    table = int(tilt / _TILT_STEP)
    count = _STARTS[table + 1] - _STARTS[table]
    extra_decay = 0.5 * (tilt * tilt - (table * _TILT_STEP) ** 2)
    while True:
        position = rng.random() * count
        strip = _STARTS[table] + int(position)
        height = position - int(position)
        left = _STRIPS[strip, 0]
        width = _STRIPS[strip, 1]
        certain = _STRIPS[strip, 2] * (1.0 - extra_decay * (left + width))
        if height < certain:  # It is then uniform below that, and can place the value too.
            return left + width * height / certain
        value = left + rng.random() * width
        if width == 0.0:
            rate = _tail_rate(table * _TILT_STEP)
            excess = rng.standard_exponential()
            value = left + excess / rate
            width = math.exp(excess) / rate
        if height * _AREAS[table] < width * _density(value, tilt):
            return value


@kernel
def _draw_inverse_gaussian(mean: float, rng: Generator) -> float:
    """Draw an inverse Gaussian of shape 1, from the root that does not cancel."""
    half = 0.5 * mean * rng.standard_normal() ** 2
    ratio = 1.0 + half + math.sqrt(half * (half + 2.0))
    return mean / ratio if rng.random() * (1.0 + ratio) < ratio else mean * ratio


@kernel
def _draw_strongly_tilted(tilt: float, rng: Generator) -> float:
    """Draw under Devroye's envelope: inverse Gaussian up to the join, and exponential beyond."""
    rate = _tail_rate(tilt)
    odds_of_tail = 0.25 * math.pi * math.exp(tilt - rate * _JOIN) / rate
    while True:
        if rng.random() * (1.0 + odds_of_tail) < odds_of_tail:
            value = _JOIN + rng.standard_exponential() / rate
        else:
            value = _draw_inverse_gaussian(1.0 / tilt, rng)
            if value > _JOIN:
                continue
        if rng.random() < _series(value):
            return value


@kernel
def draw_polya_gamma(predictor: float, rng: Generator) -> float:
    """Draw from PG(1, `predictor`). A predictor that is not finite gives NaN."""
    tilt = 0.5 * abs(predictor)
    if tilt < _TILT_LIMIT:
        return 0.25 * _draw_weakly_tilted(tilt, rng)
    return 0.25 * _draw_strongly_tilted(tilt, rng) if math.isfinite(tilt) else math.nan
