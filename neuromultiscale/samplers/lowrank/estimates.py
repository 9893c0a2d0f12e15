"""What the response models see: an estimate of each predictor's map, and how its errors behave.

At an entry, the predictors' errors have the precision `weight * precision`. Beyond those
independent errors, each map holds an unknown amount of a few patterns of noise.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator


class Noise(NamedTuple):
    weight: np.ndarray  # (entries,). Zero where there is no data.
    patterns: np.ndarray  # (patterns, entries), orthonormal under the weights.
    pattern_sd: np.ndarray  # (predictors, patterns): the prior SD of each amount.


def draw_amounts(
    noise: Noise, errors: np.ndarray, precision: np.ndarray, rng: Generator
) -> np.ndarray:
    """(predictors, patterns), given the estimates less the coefficients."""
    linear = precision @ ((errors * noise.weight) @ noise.patterns.T)
    amounts = np.zeros(noise.pattern_sd.shape)
    for pattern, sd in enumerate(noise.pattern_sd.T):
        lower = np.linalg.cholesky(precision + np.diag(sd**-2.0))
        whitened = np.linalg.solve(lower, linear[:, pattern]) + rng.standard_normal(sd.size)
        amounts[:, pattern] = np.linalg.solve(lower.T, whitened)
    return amounts.astype(errors.dtype)


def own_error(errors: np.ndarray, precision: np.ndarray, predictor: int) -> np.ndarray:
    """One predictor's errors, less what the others' errors foretell of them."""
    return (precision[predictor] / precision[predictor, predictor]).astype(errors.dtype) @ errors
