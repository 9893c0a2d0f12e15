"""Noise that changes in steps along one covariate.

Between two cuts, the precision is multiplied by a factor that is Gamma(2, 2). The cuts are moved
with the factors integrated out. Each category has a separate factor.
"""

import math

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.variates import draw_below, draw_leap

_SHAPE = 2.0
_MOVES = 12
_BIRTH, _DEATH, _SHIFT = range(3)


@kernel
def _log_evidence(cuts: np.ndarray, counts: np.ndarray, squares: np.ndarray) -> float:
    """Return the log evidence. `cuts[i]` says if a step ends with bin `i`, as the last one does."""
    total = 0.0
    shape = rate = _SHAPE
    for i in range(cuts.size):
        shape += counts[i] / 2
        rate += squares[i] / 2
        if cuts[i]:
            total += math.lgamma(shape) - shape * math.log(rate)
            total -= math.lgamma(_SHAPE) - _SHAPE * math.log(_SHAPE)
            shape = rate = _SHAPE
    return total


@kernel
def _pick_cut(cuts: np.ndarray, n_cuts: int, rng: Generator) -> int:
    """Draw the index of one of the first `n_cuts` cuts."""
    remaining = draw_below(n_cuts, rng)
    index = -1
    while remaining >= 0:
        index += 1
        remaining -= cuts[index]
    return index


@kernel
def move_cuts(
    cuts: np.ndarray,
    n_free: int,
    expected: float,
    counts: np.ndarray,
    squares: np.ndarray,
    rng: Generator,
) -> None:
    """Add, remove and shift cuts, given each bin's count and sum of squared standardised errors.

    Each of the first `n_free` cuts has the prior odds `expected / n_free`.
    """
    current = _log_evidence(cuts, counts, squares)
    n_cuts = cuts[:n_free].sum()
    for _ in range(_MOVES if n_free else 0):
        kind = draw_below(3, rng)
        if kind != _BIRTH and n_cuts == 0:
            continue
        old = -1 if kind == _BIRTH else _pick_cut(cuts, n_cuts, rng)
        if kind == _BIRTH:
            new = draw_below(n_free, rng)
            ratio = math.log(expected / (n_cuts + 1))
        elif kind == _DEATH:
            new = -1
            ratio = math.log(n_cuts / expected)
        else:
            new = old + draw_leap(1.0 + n_free / 8, rng)
            ratio = 0.0
        if kind != _DEATH and (not 0 <= new < n_free or cuts[new]):
            continue
        for undoing in range(2):  # A second pass toggles the cuts back after a rejection.
            for index in (old, new):
                if index >= 0:
                    cuts[index] = not cuts[index]
            evidence = -math.inf if undoing else _log_evidence(cuts, counts, squares)
            if evidence + ratio > current - rng.standard_exponential():
                current = evidence
                n_cuts += (new >= 0) - (old >= 0)
                break


@kernel
def draw_factors(
    cuts: np.ndarray, counts: np.ndarray, squares: np.ndarray, factors: np.ndarray, rng: Generator
) -> None:
    """Draw the factor on the precision in each bin, given the cuts."""
    start = 0
    shape = rate = _SHAPE
    for i in range(cuts.size):
        shape += counts[i] / 2
        rate += squares[i] / 2
        if cuts[i]:
            factors[start : i + 1].fill(rng.standard_gamma(shape) / rate)
            start = i + 1
            shape = rate = _SHAPE
