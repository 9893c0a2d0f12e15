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
_UPPER, _RECURS = 0.9, 2.0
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
    """The principal components of the part of the residuals that `contrasts` do not see."""
    rest = np.eye(len(residuals), dtype=np.float32) - contrasts @ contrasts.T
    courses = np.linalg.eigh(rest @ gram @ rest)[1][:, ::-1][:, :count]
    return np.linalg.qr(((rest @ courses).T @ residuals).T)[0].T


def _trial(
    residuals: np.ndarray,
    gram: np.ndarray,
    design: np.ndarray,
    shams: np.ndarray,
    count: int,
    peaks: Peaks,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The patterns' variances in sham maps that they were not found in, and what those leave."""
    contrasts = np.linalg.qr(np.hstack([design, shams])).Q[:, design.shape[1] :].astype(np.float32)
    maps, n_spare = contrasts.T @ residuals, len(design) - design.shape[1]
    squares = np.einsum("re,re->e", residuals, residuals) + 1e-20
    rest = np.maximum(1 - maps**2 / squares, 1e-3) * n_spare / (n_spare - 1)
    maps /= np.sqrt(rest)  # Like the real estimates, they are t scores.
    patterns = _patterns(residuals, gram, contrasts, count)
    variances = ((amounts := maps @ patterns.T) ** 2).mean(axis=0)
    maps -= (amounts * (variances > _RECURS)) @ patterns
    return variances, peaks(maps), float((maps[:, squares > 1e-10] ** 2).mean())


def calibrate(
    residuals: np.ndarray, design: np.ndarray, shams: list[np.ndarray], peaks: Peaks, rng: Generator
) -> Calibration:
    """`residuals` are (rows, entries), of unit variance or all zero, and independent across rows.

    They are orthogonal to the `design`. Each set of `shams` has a column for each sham predictor.
    """
    in_use, gram, n_shams = residuals.any(axis=0), residuals @ residuals.T, shams[0].shape[1]
    n_left = len(design) - design.shape[1] - n_shams
    count = min(_PATTERNS, in_use.sum() // _ENTRIES_A_PATTERN, n_left // 2)
    trials = [_trial(residuals, gram, design, own, count, peaks) for own in shams]
    variances, found, left = map(np.array, zip(*trials, strict=True))
    white = [peaks(rng.standard_normal((n_shams, in_use.size), np.float32) * in_use) for _ in shams]
    ours, theirs = (np.quantile(np.vstack(own), _UPPER, axis=0) for own in (list(found), white))
    inflation = max(float((ours / np.maximum(theirs, _LEAST_PEAK)).max()), float(left.mean()), 1.0)
    recurs = (variance := variances.mean(axis=0)) > _RECURS
    patterns = _patterns(residuals, gram, gram[:, :0], count)[recurs]
    return Calibration(patterns, np.sqrt(variance[recurs]), inflation, float(left.mean()))
