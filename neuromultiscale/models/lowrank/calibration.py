"""Keeps noise that entries share from passing for an effect.

A low-rank model pools entries as if their errors were independent, and in brains they are not.
So the residuals are regressed on sham predictors, which gives maps of pure noise. Patterns that
recur in them are modelled. What is left sets the factor by which the error variance is inflated.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.lowrank.estimates import Noise

# From (maps, entries) z scores to (maps, kinds): the strongest signal of each kind in a map.
Peaks = Callable[[np.ndarray], np.ndarray]

_SHAMS, _PATTERNS, _ENTRIES_A_PATTERN = 40, 10, 30
_UPPER = 0.9
_LEAST_PEAK = 12.0  # No model here would take a weaker signal for an effect.


class Calibration(NamedTuple):
    patterns: np.ndarray  # Orthonormal, in z scores.
    pattern_sd: np.ndarray
    inflation: float
    variance: float  # Of one entry's z score, without the patterns.

    def as_noise(self, weight: np.ndarray, precision: np.ndarray) -> Noise:
        """For estimates whose errors have the precision `weight * precision` before inflation."""
        error_sd = np.sqrt(np.linalg.inv(precision).diagonal())
        sd = np.divide(1, np.sqrt(weight), out=np.zeros_like(weight), where=weight > 0)
        patterns = (self.patterns * sd).astype(weight.dtype)
        return Noise(weight, patterns, np.outer(error_sd, self.pattern_sd))


def count_shams(n_spare: int) -> int:
    """Half of the residuals, at least, stay for finding patterns."""
    return min(_SHAMS, n_spare // 2)


def _patterns(residuals: np.ndarray, contrasts: np.ndarray, count: int) -> np.ndarray:
    """The principal components of the part of the residuals that the shams do not see."""
    rest = np.eye(len(residuals), dtype=np.float32) - contrasts @ contrasts.T
    courses = np.linalg.eigh(rest @ (residuals @ residuals.T) @ rest)[1][:, ::-1][:, :count]
    return np.linalg.qr(((rest @ courses).T @ residuals).T)[0].T


def calibrate(
    residuals: np.ndarray, design: np.ndarray, shams: np.ndarray, peaks: Peaks, rng: Generator
) -> Calibration:
    """`residuals` are (rows, entries), of unit variance or all zero, and independent across rows.

    They are orthogonal to the `design`. `shams` has a column for each sham predictor.
    """
    basis = np.linalg.qr(np.hstack([design, shams]))[0]
    contrasts = basis[:, design.shape[1] :].astype(np.float32)
    maps, in_use = contrasts.T @ residuals, residuals.any(axis=0)
    n_spare = len(design) - design.shape[1]
    squares = np.einsum("re,re->e", residuals, residuals) + 1e-20
    rest = np.maximum(1 - maps**2 / squares, 1e-3) * n_spare / (n_spare - 1)
    maps /= np.sqrt(rest)  # Like the real estimates, they are t scores.
    count = min(_PATTERNS, in_use.sum() // _ENTRIES_A_PATTERN, (len(basis) - basis.shape[1]) // 2)
    patterns = _patterns(residuals, contrasts, count)
    amounts = maps @ patterns.T
    variance = (amounts**2).mean(axis=0)
    recurs = variance > 2
    maps -= amounts[:, recurs] @ patterns[recurs]
    white = rng.standard_normal(maps.shape, np.float32) * in_use
    found, expected = (np.quantile(peaks(own), _UPPER, axis=0) for own in (maps, white))
    ratios = found / np.maximum(expected, _LEAST_PEAK)
    own = float((maps[:, in_use] ** 2).mean())
    inflation = max(float(ratios.max()), own, 1.0)
    return Calibration(patterns[recurs], np.sqrt(variance[recurs]), inflation, own)
