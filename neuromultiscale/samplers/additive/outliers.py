"""Errors that are normal, but for a few subjects whose outcomes lie far from all others.

Otherwise one outlier would get a narrow bump of its own, and be reported as an effect. An outlier's
error is Student's t with three degrees of freedom, on five times the scale of the others.
"""

import math

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel

_WIDER = 5.0
_PEAK = 2 / (math.pi * math.sqrt(3) * _WIDER) * math.sqrt(2 * math.pi)  # Over the normal's.
_FENCE = 4.0  # Interquartile ranges past a quartile: six SDs of a normal.


def far_out(values: np.ndarray) -> np.ndarray:
    """Who may be an outlier. Were it anyone, so would be a few subjects who share a real effect."""
    low, high = np.quantile(values, [0.25, 0.75])
    return np.flatnonzero(np.abs(values - (low + high) / 2) > (_FENCE + 0.5) * (high - low))


@kernel
def draw_trust(square: float, n_subjects: int, rng: Generator) -> float:
    """The factor on a subject's precision, given its squared standardised error."""
    spread = 1.0 + square / (3.0 * _WIDER**2)
    outlying = _PEAK / (spread * spread * max(n_subjects, 50))
    if rng.random() * (outlying + math.exp(-0.5 * square)) >= outlying:
        return 1.0
    return rng.standard_gamma(2.0) / (1.5 * spread * _WIDER**2)
