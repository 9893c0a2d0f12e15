"""What the response models see: an estimate of each predictor's map, and how its errors behave.

At an entry, the predictors' errors have the precision `weight * precision`. Beyond those
independent errors, each map holds an unknown amount of a few patterns of noise.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator


class Noise(NamedTuple):
    """The errors of the estimated maps.

    Attributes
    ----------
    weight
        Each entry has one. It is zero where there is no data.
    patterns
        They are (patterns, entries), and are orthonormal under the weights.
    pattern_sd
        It is (predictors, patterns), with the prior SD of each amount.
    """

    weight: np.ndarray
    patterns: np.ndarray
    pattern_sd: np.ndarray


def draw_amounts(
    noise: Noise, errors: np.ndarray, precision: np.ndarray, rng: Generator
) -> np.ndarray:
    """Draw the (predictors, patterns) amounts, given the estimates less the coefficients."""
    linear = precision @ ((errors * noise.weight) @ noise.patterns.T)
    amounts = np.zeros(noise.pattern_sd.shape)
    for pattern, sd in enumerate(noise.pattern_sd.T):
        lower = np.linalg.cholesky(precision + np.diag(sd**-2.0))
        whitened = np.linalg.solve(lower, linear[:, pattern]) + rng.standard_normal(sd.size)
        amounts[:, pattern] = np.linalg.solve(lower.T, whitened)
    return amounts.astype(errors.dtype)


def conditional_error(errors: np.ndarray, precision: np.ndarray, predictor: int) -> np.ndarray:
    """Return one predictor's errors, less their expectation given the others' errors."""
    return (precision[predictor] / precision[predictor, predictor]).astype(errors.dtype) @ errors
