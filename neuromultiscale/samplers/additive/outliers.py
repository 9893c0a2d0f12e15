"""Errors that are normal, but for a few subjects whose outcomes lie far from all others.

Otherwise one outlier would get a narrow bump to itself, and be reported as an effect. An outlier's
error is Student's t with three degrees of freedom, on five times the scale of the others.
"""

import math

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel

_WIDER = 5.0
# This is the peak of an outlier's density, over that of the normal.
_PEAK = 2 / (math.pi * math.sqrt(3) * _WIDER) * math.sqrt(2 * math.pi)
_FENCE = 4.0  # This many interquartile ranges past a quartile are six SDs of a normal.


def outlier_candidates(values: np.ndarray) -> np.ndarray:
    """Return the indices of the subjects who may be outliers, which lie beyond a far fence.

    If anyone could be an outlier, a few subjects who share a real effect would be taken for some.
    """
    low, high = np.quantile(values, [0.25, 0.75])
    return np.flatnonzero(np.abs(values - (low + high) / 2) > (_FENCE + 0.5) * (high - low))


@kernel
def draw_outlier_weight(square: float, n_subjects: int, rng: Generator) -> float:
    """Draw the factor on a subject's precision, given the squared standardised error."""
    spread = 1.0 + square / (3.0 * _WIDER**2)
    outlying = _PEAK / (spread * spread * max(n_subjects, 50))
    if rng.random() * (outlying + math.exp(-0.5 * square)) >= outlying:
        return 1.0
    return rng.standard_gamma(2.0) / (1.5 * spread * _WIDER**2)
