"""The variances of the ranks, under a Dirichlet or a stick-breaking prior.

A rank's margins are kept at unit variance, and its variance `tau * phi_r` as a logarithm, since
these priors put it hundreds of orders of magnitude down. The concentration is summed out.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.variates import draw_below

# A rank whose log variance is lower than this is exactly zero.
ASLEEP = -16.0
_TRIES = 6


class RankPrior(NamedTuple):
    """Under sticks, the total `tau` has density `tau**(shape - 1) exp(-rate tau - floor / tau)`."""

    has_sticks: bool
    alphas: np.ndarray
    log_weights: (
        np.ndarray
    )  # For each alpha, what its density has that the variances do not change.
    shape: float
    rate: float
    floor: float


class Scales(NamedTuple):
    log_variance: np.ndarray
    order: np.ndarray  # The rank that each piece of the stick goes to.
    spare: np.ndarray


def dirichlet_prior(rank: int, n_axes: int) -> RankPrior:
    """Dirichlet shares of a Gamma(rank alpha) total, which are independent Gamma(alpha)."""
    alphas, rate = np.linspace(rank**-n_axes, rank**-0.1, 10), rank ** (1 / n_axes - 1)
    log_weights = [rank * (alpha * math.log(rate) - math.lgamma(alpha)) for alpha in alphas]
    return RankPrior(False, alphas, np.array(log_weights), 0.0, rate, 0.0)


def stick_prior(rank: int, shape: float, rate: float, floor: float) -> RankPrior:
    """Each rank takes a Beta(1, alpha) share of what the earlier ones left."""
    alphas = np.linspace(rank**-2.0, rank**-0.1, 10)
    weights = (rank - 1) * np.log(alphas)
    return RankPrior(True, alphas, weights, float(shape), float(rate), float(floor))


def first_scales(rank: int, rng: Generator) -> Scales:
    """Every rank starts awake: one falls asleep much sooner than it wakes."""
    return Scales(rng.normal(-1.0, 0.5, rank), np.arange(rank), np.zeros(rank))


@kernel
def amplitude(log_variance: float, power: float) -> float:
    """What multiplies the outer product of `2 * power` margins."""
    return math.exp(power * log_variance) if log_variance > ASLEEP else 0.0


@kernel
def log_add(first: float, second: float) -> float:
    gap = abs(first - second)
    return max(first, second) + (math.log1p(math.exp(-gap)) if gap < 37.0 else 0.0)


@kernel
def _over_alphas(prior: RankPrior, statistic: float) -> float:
    total = -math.inf
    for place in range(prior.alphas.size):
        total = log_add(total, prior.log_weights[place] + prior.alphas[place] * statistic)
    return total


@kernel
def log_prior(prior: RankPrior, scales: Scales) -> float:
    """The density of the log variances, up to a constant."""
    values, order = scales.log_variance, scales.order
    if not prior.has_sticks:
        logs = total = 0.0
        for value in values:
            logs, total = logs + value, total + math.exp(value)
        return _over_alphas(prior, logs) - prior.rate * total
    last = rest = values[order[-1]]
    density = 0.0
    for piece in range(order.size - 2, -1, -1):
        rest = log_add(rest, values[order[piece]])
        density += values[order[piece]] - rest
    density += _over_alphas(prior, last - rest) + prior.shape * rest
    if prior.rate > 0:
        density -= prior.rate * math.exp(rest)
    if prior.floor > 0:
        density -= prior.floor * math.exp(-rest)
    return density


@kernel
def accepts(log_ratio: float, rng: Generator) -> bool:
    """A Metropolis-Hastings decision. NaN is refused."""
    return -rng.standard_exponential() < log_ratio


@kernel
def draw_scale(
    prior: RankPrior,
    scales: Scales,
    rank: int,
    power: float,
    precision: float,
    linear: float,
    rng: Generator,
) -> None:
    """Resize a rank, whose amplitude `a` has log likelihood `linear a - precision a**2 / 2`."""
    values, current = scales.log_variance, -math.inf
    for attempt in range(_TRIES + 1):
        old = values[rank]
        if attempt:
            values[rank] += rng.standard_normal() * 0.05 * 400.0 ** rng.random()
        size = amplitude(values[rank], power)
        proposed = log_prior(prior, scales) + size * (linear - 0.5 * precision * size)
        if not attempt or accepts(proposed - current, rng):
            current = proposed
        else:
            values[rank] = old


@kernel
def rearrange(prior: RankPrior, scales: Scales, rng: Generator) -> None:
    """Moves that leave the coefficients as they are.

    Sleeping ranks sink or rise together, as another concentration would have them, and ranks
    trade their pieces of the stick.
    """
    values, order, current = scales.log_variance, scales.order, log_prior(prior, scales)
    stretch, n_asleep = rng.standard_normal() * 0.1 * 40.0 ** rng.random(), 0
    for rank in range(values.size):
        scales.spare[rank] = values[rank]
        if values[rank] < ASLEEP:
            values[rank] = ASLEEP + (values[rank] - ASLEEP) * math.exp(stretch)
            n_asleep += 1
    proposed = log_prior(prior, scales)
    if accepts(proposed - current + n_asleep * stretch, rng):
        current = proposed
    else:
        for rank in range(values.size):
            values[rank] = scales.spare[rank]
    for _ in range(order.size - 1 if prior.has_sticks else 0):
        piece = draw_below(order.size - 1, rng)
        order[piece], order[piece + 1] = order[piece + 1], order[piece]
        proposed = log_prior(prior, scales)
        if accepts(proposed - current, rng):
            current = proposed
        else:
            order[piece], order[piece + 1] = order[piece + 1], order[piece]


@kernel
def trade_scale(
    prior: RankPrior, scales: Scales, rank: int, shift: float, log_ratio: float, rng: Generator
) -> bool:
    """Whether an awake rank's log variance moves by `shift`, while its margins make up for it.

    `log_ratio` is the change in the margins' log density, with its Jacobian.
    """
    values, old = scales.log_variance, scales.log_variance[rank]
    if min(old, old + shift) <= ASLEEP:
        return False
    log_ratio -= log_prior(prior, scales)
    values[rank] += shift
    if accepts(log_ratio + log_prior(prior, scales), rng):
        return True
    values[rank] = old
    return False
