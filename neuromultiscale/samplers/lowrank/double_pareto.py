"""The generalised double Pareto prior within a margin.

Each entry is normal with a separate variance, which is exponential with rate `lambda**2 / 2`.
The margin's `lambda` is Gamma(3, `rate`).
"""

import math

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.lowrank.shrinkage import RankPrior, Scales, propose_shift
from neuromultiscale.samplers.numerics.variates import draw_step

SHAPE = 3.0


@kernel
def _absolute_sum(entries: np.ndarray) -> float:
    total = 0.0
    for entry in entries:
        total += abs(entry)
    return total


@kernel
def draw_lambda(entries: np.ndarray, rate: float, rng: Generator) -> float:
    """Draw lambda with the entries' variances integrated out."""
    return rng.standard_gamma(SHAPE + entries.size) / (rate + _absolute_sum(entries))


@kernel
def draw_entry_variance(entry: float, lambda_: float, rng: Generator) -> float:
    """Draw the reciprocal of an inverse Gaussian (Michael et al. 1976), even for an entry of 0."""
    centre = abs(entry) / lambda_
    spread = 0.5 * (rng.standard_normal() / lambda_) ** 2
    larger = centre + spread + math.sqrt(spread * (spread + 2.0 * centre))
    return larger if rng.random() * (larger + centre) <= larger else centre**2 / larger


@kernel
def rebalance(
    prior: RankPrior,
    scales: Scales,
    rank: int,
    entries: np.ndarray,
    rate: float,
    level: float,
    rng: Generator,
) -> float:
    """Multiply a margin by the factor that is returned, and let its rank's variance undo that.

    `level` is a standard normal that the caller scales with the entries, or NaN if there is none.
    """
    step = draw_step(rng)
    total = _absolute_sum(entries)
    factor = math.exp(step)
    log_ratio = entries.size * step
    log_ratio -= (SHAPE + entries.size) * math.log((rate + factor * total) / (rate + total))
    if not math.isnan(level):
        log_ratio += step - 0.5 * level**2 * (factor**2 - 1.0)
    if not propose_shift(prior, scales, rank, -step / prior.power, log_ratio, rng):
        return 1.0
    for index in range(entries.size):
        entries[index] *= factor
    return factor
