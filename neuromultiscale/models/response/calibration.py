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

_SHAMS = 40
_PATTERNS = 10
_ENTRIES_PER_PATTERN = 30
_QUANTILE = 0.9  # Of the peaks, which is compared with that of white noise.
_RECURS = 2.0  # A pattern recurs if its variance in the sham maps exceeds this.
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


def _patterns(
    residuals: np.ndarray, gram: np.ndarray, contrasts: np.ndarray, count: int
) -> np.ndarray:
    """Return the principal components of the part of the residuals that `contrasts` do not see."""
    rest = np.eye(len(residuals), dtype=np.float32) - contrasts @ contrasts.T
    courses = np.linalg.eigh(rest @ gram @ rest)[1][:, ::-1][:, :count]
    return np.linalg.qr(((rest @ courses).T @ residuals).T)[0].T


def _sham_maps(
    residuals: np.ndarray,
    gram: np.ndarray,
    design: np.ndarray,
    shams: np.ndarray,
    count: int,
    peaks: Peaks,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the patterns' variances in sham maps that did not find them, and what is left."""
    contrasts = np.linalg.qr(np.hstack([design, shams])).Q[:, design.shape[1] :].astype(np.float32)
    maps = contrasts.T @ residuals
    n_spare = len(design) - design.shape[1]
    squares = np.einsum("re,re->e", residuals, residuals) + 1e-20
    rest = np.maximum(1 - maps**2 / squares, 1e-3) * n_spare / (n_spare - 1)
    maps /= np.sqrt(rest)  # Like the real estimates, they are t scores.
    patterns = _patterns(residuals, gram, contrasts, count)
    amounts = maps @ patterns.T
    variances = (amounts**2).mean(axis=0)
    maps -= (amounts * (variances > _RECURS)) @ patterns
    return variances, peaks(maps), float((maps[:, squares > 1e-10] ** 2).mean())


def calibrate(
    residuals: np.ndarray, design: np.ndarray, shams: list[np.ndarray], peaks: Peaks, rng: Generator
) -> Calibration:
    """`residuals` are (rows, entries), of unit variance or all zero, and independent across rows.

    They are orthogonal to the `design`. Each set of `shams` has a column for each sham predictor.
    """
    in_use = residuals.any(axis=0)
    gram = residuals @ residuals.T
    n_shams = shams[0].shape[1]
    n_left = len(design) - design.shape[1] - n_shams
    count = min(_PATTERNS, in_use.sum() // _ENTRIES_PER_PATTERN, n_left // 2)
    results = [_sham_maps(residuals, gram, design, sham_set, count, peaks) for sham_set in shams]
    variances, found, left = map(np.array, zip(*results, strict=True))
    white = [peaks(rng.standard_normal((n_shams, in_use.size), np.float32) * in_use) for _ in shams]
    expected = np.maximum(np.quantile(np.vstack(white), _QUANTILE, axis=0), _LEAST_PEAK)
    excess = np.quantile(np.concatenate(found), _QUANTILE, axis=0) / expected
    inflation = max(float(excess.max()), float(left.mean()), 1.0)
    variance = variances.mean(axis=0)
    recurs = variance > _RECURS
    patterns = _patterns(residuals, gram, gram[:, :0], count)[recurs]
    return Calibration(patterns, np.sqrt(variance[recurs]), inflation, float(left.mean()))
