"""Margins that are zero outside a window.

Inside it, an entry is the margin's standard normal level times a flat or an arched profile, plus
a generalised double Pareto term. A window's length has a prior proportional to its reciprocal,
and it may lie anywhere.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.lowrank.double_pareto import draw_entry_variance, draw_lambda
from neuromultiscale.samplers.lowrank.shrinkage import log_add

RATE = 0.5  # With this rate of lambda's prior, entries differ from their profile by about 0.2.


class Margin(NamedTuple):
    """One margin, as views into a state's arrays.

    Attributes
    ----------
    window
        It holds the start, one past the end, and whether the profile is arched.
    level
        It holds one number.
    departures
        They are added to the level's profile. Only those in the window mean anything.
    """

    window: np.ndarray
    level: np.ndarray
    departures: np.ndarray
    values: np.ndarray


class Workspace(NamedTuple):
    """The likelihood of a margin's entries, and room to draw them.

    Attributes
    ----------
    precision, linear
        An entry `x` has the log likelihood `linear * x - precision * x**2 / 2`.
    sums
        It is (3, size + 1), with the departures' running log evidence and the level's two terms.
    """

    precision: np.ndarray
    linear: np.ndarray
    variance: np.ndarray
    sums: np.ndarray
    odds: np.ndarray


def workspace(size: int) -> Workspace:
    """Make a workspace for margins of up to `size` entries."""
    precision, linear, variance, odds = np.zeros((4, size))
    return Workspace(precision, linear, variance, np.zeros((3, size + 1)), odds)


@kernel
def _draw_variances(margin: Margin, work: Workspace, rng: Generator) -> None:
    """Draw the departures' variances. Outside the window they come from the prior."""
    start, end, _ = margin.window
    lambda_ = draw_lambda(margin.departures[start:end], RATE, rng)
    for index in range(margin.values.size):
        if start <= index < end:
            work.variance[index] = draw_entry_variance(margin.departures[index], lambda_, rng)
        else:
            work.variance[index] = 2.0 * rng.standard_exponential() / lambda_**2


@kernel
def _total_evidence(work: Workspace, size: int) -> None:
    """Integrate the departures out, which leaves a log likelihood quadratic in the level."""
    for index in range(size):
        variance = work.variance[index]
        linear = work.linear[index]
        shrinkage = 1.0 / (1.0 + work.precision[index] * variance)
        log_evidence = 0.5 * (math.log(shrinkage) + shrinkage * variance * linear**2)
        work.sums[0, index + 1] = work.sums[0, index] + log_evidence
        work.sums[1, index] = shrinkage * linear
        work.sums[2, index] = shrinkage * work.precision[index]


@kernel
def _profile(index: int, start: int, end: int, is_arched: bool) -> float:
    """Return the height of a flat or an arched profile at an index in its window."""
    along = (index - start + 0.5) / (end - start)
    return 5.0 * along * (1.0 - along) if is_arched else 1.0


@kernel
def _level_terms(sums: np.ndarray, start: int, end: int, is_arched: bool) -> tuple[float, float]:
    """Return the level's posterior precision, and its mean times that."""
    precision = 1.0
    linear = 0.0
    linears = sums[1, start:end]
    precisions = sums[2, start:end]
    for index in range(linears.size):
        height = _profile(index, 0, linears.size, is_arched)
        precision += height**2 * precisions[index]
        linear += height * linears[index]
    return precision, linear


@kernel
def _log_evidence(sums: np.ndarray, start: int, end: int, is_arched: bool) -> float:
    """Return the log evidence of a window and a profile, with the level integrated out."""
    precision, linear = _level_terms(sums, start, end, is_arched)
    return 0.5 * (linear**2 / precision - math.log(precision))


@kernel
def _log_odds(sums: np.ndarray, start: int, end: int, size: int) -> float:
    """Return a window's unnormalised log posterior, with its level and profile integrated out."""
    inverse_prior = (end - start) * (size - end + start + 1)
    either = log_add(_log_evidence(sums, start, end, False), _log_evidence(sums, start, end, True))
    return sums[0, end] - sums[0, start] + either - math.log(inverse_prior)


@kernel
def _pick(log_odds: np.ndarray, count: int, rng: Generator) -> int:
    """Draw one of the first `count` indices by their log odds, which are overwritten."""
    largest = -math.inf
    total = 0.0
    for index in range(count):
        largest = max(largest, log_odds[index])
    for index in range(count):
        total += math.exp(log_odds[index] - largest) if log_odds[index] > largest - 40.0 else 0.0
        log_odds[index] = total
    total *= rng.random()
    for index in range(count - 1):
        if total < log_odds[index]:
            return index
    return count - 1


@kernel
def _draw_window(margin: Margin, work: Workspace, rng: Generator) -> None:
    """Draw the window's position given its length, then its end, and then its start."""
    size = margin.values.size
    length = margin.window[1] - margin.window[0]
    for start in range(size - length + 1):
        work.odds[start] = _log_odds(work.sums, start, start + length, size)
    start = _pick(work.odds, size - length + 1, rng)
    for extra in range(size - start):
        work.odds[extra] = _log_odds(work.sums, start, start + 1 + extra, size)
    end = start + 1 + _pick(work.odds, size - start, rng)
    for start in range(end):
        work.odds[start] = _log_odds(work.sums, start, end, size)
    margin.window[0] = _pick(work.odds, end, rng)
    margin.window[1] = end


@kernel
def fill(margin: Margin) -> None:
    """Bring the values up to date."""
    start, end, is_arched = margin.window
    for index in range(margin.values.size):
        value = margin.level[0] * _profile(index, start, end, is_arched) + margin.departures[index]
        margin.values[index] = value if start <= index < end else 0.0


@kernel
def draw_margin(margin: Margin, work: Workspace, rng: Generator) -> None:
    """Draw a margin given the likelihood in the workspace. The caller must then `fill` it."""
    _draw_variances(margin, work, rng)
    _total_evidence(work, margin.values.size)
    _draw_window(margin, work, rng)
    start, end, _ = margin.window
    log_odds_flat = _log_evidence(work.sums, start, end, False)
    log_odds_flat -= _log_evidence(work.sums, start, end, True)
    is_arched = margin.window[2] = rng.random() * (1.0 + math.exp(log_odds_flat)) < 1.0
    precision, linear = _level_terms(work.sums, start, end, is_arched)
    level = margin.level[0] = linear / precision + rng.standard_normal() / math.sqrt(precision)
    for index in range(start, end):
        variance = work.variance[index] / (1.0 + work.precision[index] * work.variance[index])
        expected = level * _profile(index, start, end, is_arched)
        mean = variance * (work.linear[index] - work.precision[index] * expected)
        margin.departures[index] = mean + math.sqrt(variance) * rng.standard_normal()
