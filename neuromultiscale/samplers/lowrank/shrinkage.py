"""The variances of the ranks, under a Dirichlet or a stick-breaking prior.

A rank's margins are kept at unit variance, and its variance `tau * phi_r` as a logarithm, since
these priors put it hundreds of orders of magnitude down. The concentration is summed out.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.variates import accepts, draw_below
from neuromultiscale.samplers.numerics.vectors import assign, swap

# A rank whose log variance is lower than this is inactive: it is exactly zero.
INACTIVE = -16.0
_TRIES = 6


class RankPrior(NamedTuple):
    """A Dirichlet or stick-breaking prior on the ranks' variances.

    Attributes
    ----------
    power
        A rank's amplitude is its variance to this power, which is half the number of its margins.
    alphas, log_weights
        They give the grid of concentrations, and the part of each one's log density that the
        variances do not change.
    shape, rate, floor
        Under sticks, the total `tau` has density `tau**(shape - 1) exp(-rate tau - floor / tau)`.
    """

    power: float
    has_sticks: bool
    alphas: np.ndarray
    log_weights: np.ndarray
    shape: float
    rate: float
    floor: float


class Scales(NamedTuple):
    """The ranks' log variances.

    Attributes
    ----------
    order
        It gives the rank that each piece of the stick goes to.
    """

    log_variance: np.ndarray
    order: np.ndarray
    spare: np.ndarray


def dirichlet_prior(rank: int, n_axes: int, may_vanish: bool) -> RankPrior:
    """Give the ranks Dirichlet shares of a gamma total, so each is an independent Gamma(alpha).

    Under the least published concentration all the ranks are usually inactive. It is left out
    unless they `may_vanish`.
    """
    alphas = np.linspace(rank**-n_axes, rank**-0.1, 10)[0 if may_vanish else 1 :]
    rate = rank ** (1 / n_axes - 1)
    log_weights = [rank * (alpha * math.log(rate) - math.lgamma(alpha)) for alpha in alphas]
    return RankPrior(n_axes / 2, False, alphas, np.array(log_weights), 0.0, rate, 0.0)


def stick_prior(rank: int, n_axes: int, shape: float, rate: float, floor: float) -> RankPrior:
    """Give each rank a Beta(1, alpha) share of what the earlier ones left."""
    alphas = np.linspace(rank**-2.0, rank**-0.1, 10)
    weights = (rank - 1) * np.log(alphas)
    return RankPrior(n_axes / 2, True, alphas, weights, float(shape), float(rate), float(floor))


def first_scales(rank: int, rng: Generator) -> Scales:
    """Start with every rank active, since one drops out much sooner than it comes back."""
    return Scales(rng.normal(-1.0, 0.5, rank), np.arange(rank), np.zeros(rank))


@kernel
def amplitude(log_variance: float, power: float) -> float:
    """Return what multiplies the outer product of `2 * power` margins."""
    return math.exp(power * log_variance) if log_variance > INACTIVE else 0.0


@kernel
def log_add(first: float, second: float) -> float:
    """Return `log(exp(first) + exp(second))`."""
    gap = abs(first - second)
    return max(first, second) + (math.log1p(math.exp(-gap)) if gap < 37.0 else 0.0)


@kernel
def _over_alphas(prior: RankPrior, statistic: float) -> float:
    """Sum the concentration out, given the statistic that it multiplies in the log density."""
    total = -math.inf
    for index in range(prior.alphas.size):
        total = log_add(total, prior.log_weights[index] + prior.alphas[index] * statistic)
    return total


@kernel
def log_prior(prior: RankPrior, scales: Scales) -> float:
    """Return the log density of the log variances, up to a constant."""
    values = scales.log_variance
    if not prior.has_sticks:
        logs = total = 0.0
        for value in values:
            logs += value
            total += math.exp(value)
        return _over_alphas(prior, logs) - prior.rate * total
    last = rest = values[scales.order[-1]]
    density = 0.0
    for piece in range(scales.order.size - 2, -1, -1):
        rest = log_add(rest, values[scales.order[piece]])
        density += values[scales.order[piece]] - rest
    density += _over_alphas(prior, last - rest) + prior.shape * rest
    if prior.rate > 0:
        density -= prior.rate * math.exp(rest)
    if prior.floor > 0:
        density -= prior.floor * math.exp(-rest)
    return density


@kernel
def draw_scale(
    prior: RankPrior, scales: Scales, rank: int, precision: float, linear: float, rng: Generator
) -> None:
    """Resize a rank, whose amplitude `a` has log likelihood `linear a - precision a**2 / 2`."""
    values = scales.log_variance
    current = -math.inf
    for attempt in range(_TRIES + 1):
        old = values[rank]
        if attempt:
            values[rank] += rng.standard_normal() * 0.05 * 400.0 ** rng.random()
        size = amplitude(values[rank], prior.power)
        proposed = log_prior(prior, scales) + size * (linear - 0.5 * precision * size)
        if not attempt or accepts(proposed - current, rng):
            current = proposed
        else:
            values[rank] = old


@kernel
def _log_likelihood(
    log_variances: np.ndarray, power: float, gram: np.ndarray, linear: np.ndarray
) -> float:
    """Return `linear @ a - a @ gram @ a / 2` for the ranks' amplitudes `a`."""
    total = 0.0
    for rank in range(linear.size):
        size = amplitude(log_variances[rank], power)
        total += size * (linear[rank] - 0.5 * gram[rank, rank] * size)
        for other in range(rank):
            total -= size * gram[rank, other] * amplitude(log_variances[other], power)
    return total


@kernel
def redraw_dirichlet(
    prior: RankPrior, scales: Scales, gram: np.ndarray, linear: np.ndarray, rng: Generator
) -> None:
    """Propose all the variances afresh from a Dirichlet prior.

    Where the data say little of the ranks, that crosses the prior far sooner than small steps do.
    """
    current = _log_likelihood(scales.log_variance, prior.power, gram, linear)
    for _ in range(_TRIES):
        alpha = prior.alphas[draw_below(prior.alphas.size, rng)]
        for rank in range(linear.size):  # A gamma of so small a shape would underflow.
            larger = rng.standard_gamma(alpha + 1.0) / prior.rate
            scales.spare[rank] = math.log(larger) - rng.standard_exponential() / alpha
        proposed = _log_likelihood(scales.spare, prior.power, gram, linear)
        if accepts(proposed - current, rng):
            current = proposed
            assign(scales.log_variance, scales.spare)


@kernel
def _stretch_inactive(prior: RankPrior, scales: Scales, rng: Generator) -> None:
    """Propose that the inactive ranks fall or rise together, as under another concentration."""
    values = scales.log_variance
    current = log_prior(prior, scales)
    stretch = rng.standard_normal() * 0.1 * 40.0 ** rng.random()
    n_inactive = 0
    assign(scales.spare, values)
    for rank in range(values.size):
        if values[rank] < INACTIVE:
            values[rank] = INACTIVE + (values[rank] - INACTIVE) * math.exp(stretch)
            n_inactive += 1
    if not accepts(log_prior(prior, scales) - current + n_inactive * stretch, rng):
        assign(values, scales.spare)


@kernel
def rearrange(prior: RankPrior, scales: Scales, rng: Generator) -> None:
    """Move the inactive ranks, and swap pieces of the stick. The coefficients do not change."""
    _stretch_inactive(prior, scales, rng)
    current = log_prior(prior, scales)
    for _ in range(scales.order.size - 1 if prior.has_sticks else 0):
        piece = draw_below(scales.order.size - 1, rng)
        swap(scales.order, piece, piece + 1)
        proposed = log_prior(prior, scales)
        if accepts(proposed - current, rng):
            current = proposed
        else:
            swap(scales.order, piece, piece + 1)


@kernel
def propose_shift(
    prior: RankPrior, scales: Scales, rank: int, shift: float, log_ratio: float, rng: Generator
) -> bool:
    """Propose to shift an active rank's log variance, and return whether that was accepted.

    The caller rescales the rank's margins to make up for it. `log_ratio` is the change in their log
    density, with its Jacobian.
    """
    old = scales.log_variance[rank]
    if min(old, old + shift) <= INACTIVE:
        return False
    log_ratio -= log_prior(prior, scales)
    scales.log_variance[rank] += shift
    if accepts(log_ratio + log_prior(prior, scales), rng):
        return True
    scales.log_variance[rank] = old
    return False
