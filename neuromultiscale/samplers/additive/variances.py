"""Noise that changes in steps along one covariate.

Between two cuts, the precision is multiplied by a factor that is Gamma(2, 2). The cuts are moved
with the factors integrated out. Each category has a factor of its own.
"""

import math

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.variates import draw_below, draw_leap

_SHAPE, _MOVES = 2.0, 12


@kernel
def _log_evidence(cuts: np.ndarray, counts: np.ndarray, squares: np.ndarray) -> float:
    """`cuts[i]` says whether a step ends with bin `i`, as the last one always does."""
    total, shape, rate = 0.0, _SHAPE, _SHAPE
    for i in range(cuts.size):
        shape, rate = shape + counts[i] / 2, rate + squares[i] / 2
        if cuts[i]:
            total += math.lgamma(shape) - shape * math.log(rate)
            total -= math.lgamma(_SHAPE) - _SHAPE * math.log(_SHAPE)
            shape, rate = _SHAPE, _SHAPE
    return total


@kernel
def _pick_cut(cuts: np.ndarray, rank: int) -> int:
    place = -1
    while rank >= 0:
        place += 1
        rank -= cuts[place]
    return place


@kernel
def draw_factors(
    cuts: np.ndarray,
    n_free: int,
    expected: float,
    counts: np.ndarray,
    squares: np.ndarray,
    factors: np.ndarray,
    rng: Generator,
) -> None:
    """From each bin's sum of squared standardised residuals.

    Each of the first `n_free` cuts has the prior odds `expected / n_free`.
    """
    standing, n_cuts = _log_evidence(cuts, counts, squares), cuts[:n_free].sum()
    for _ in range(_MOVES if n_free else 0):
        choice, old, new, ratio = draw_below(3, rng), -1, -1, 0.0
        if choice == 0:
            new, ratio = draw_below(n_free, rng), math.log(expected / (n_cuts + 1))
        elif n_cuts == 0:
            continue
        elif choice == 1:
            old, ratio = _pick_cut(cuts, draw_below(n_cuts, rng)), math.log(n_cuts / expected)
        else:
            old = _pick_cut(cuts, draw_below(n_cuts, rng))
            new = old + draw_leap(1.0 + n_free / 8, rng)
        if choice != 1 and (not 0 <= new < n_free or cuts[new]):
            continue
        for undoing in range(2):
            for place in (old, new):
                if place >= 0:
                    cuts[place] = not cuts[place]
            evidence = -math.inf if undoing else _log_evidence(cuts, counts, squares)
            if evidence + ratio > standing - rng.standard_exponential():
                standing, n_cuts = evidence, n_cuts + (new >= 0) - (old >= 0)
                break
    start, shape, rate = 0, _SHAPE, _SHAPE
    for i in range(cuts.size):
        shape, rate = shape + counts[i] / 2, rate + squares[i] / 2
        if cuts[i]:
            factor = rng.standard_gamma(shape) / rate
            for own in range(start, i + 1):
                factors[own] = factor
            start, shape, rate = i + 1, _SHAPE, _SHAPE
