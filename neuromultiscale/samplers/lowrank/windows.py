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
from neuromultiscale.samplers.lowrank.margins import draw_entry_variance, draw_lambda
from neuromultiscale.samplers.lowrank.shrinkage import log_add

RATE = 0.5  # Of lambda. Entries then differ from their profile by about 0.2.


class Margin(NamedTuple):
    """Views into a state's arrays."""

    window: np.ndarray  # Its start, one past its end, and whether its profile is arched.
    level: np.ndarray  # One number.
    departures: np.ndarray  # From the level. Only those in the window mean anything.
    values: np.ndarray


class Workspace(NamedTuple):
    """An entry `x` has log likelihood `linear * x - precision * x**2 / 2`."""

    precision: np.ndarray
    linear: np.ndarray
    variance: np.ndarray
    sums: np.ndarray  # (3, size + 1): the departures' running log evidence; the level's terms.
    odds: np.ndarray


def workspace(size: int) -> Workspace:
    empty = np.zeros((4, size))
    return Workspace(empty[0], empty[1], empty[2], np.zeros((3, size + 1)), empty[3])


@kernel
def _draw_variances(margin: Margin, work: Workspace, rng: Generator) -> None:
    start, end, _ = margin.window
    lambda_ = draw_lambda(margin.departures[start:end], RATE, rng)
    for place in range(margin.values.size):
        if start <= place < end:
            work.variance[place] = draw_entry_variance(margin.departures[place], lambda_, rng)
        else:
            work.variance[place] = 2.0 * rng.standard_exponential() / lambda_**2


@kernel
def _total_evidence(work: Workspace, size: int) -> None:
    """With each departure integrated out, the log likelihood is still quadratic in the level."""
    sums = work.sums
    for place in range(size):
        variance, linear = work.variance[place], work.linear[place]
        kept = 1.0 / (1.0 + work.precision[place] * variance)
        sums[0, place + 1] = sums[0, place] + 0.5 * (math.log(kept) + kept * variance * linear**2)
        sums[1, place], sums[2, place] = kept * linear, kept * work.precision[place]


@kernel
def _profile(place: int, start: int, end: int, is_arched: bool) -> float:
    along = (place - start + 0.5) / (end - start)
    return 5.0 * along * (1.0 - along) if is_arched else 1.0


@kernel
def _level_terms(sums: np.ndarray, start: int, end: int, is_arched: bool) -> tuple[float, float]:
    """The level's posterior precision, and its mean times that."""
    precision, linear = 1.0, 0.0
    linears, precisions = sums[1, start:end], sums[2, start:end]
    for place in range(linears.size):
        height = _profile(place, 0, linears.size, is_arched)
        precision += height**2 * precisions[place]
        linear += height * linears[place]
    return precision, linear


@kernel
def _log_evidence(sums: np.ndarray, start: int, end: int, is_arched: bool) -> float:
    precision, linear = _level_terms(sums, start, end, is_arched)
    return 0.5 * (linear**2 / precision - math.log(precision))


@kernel
def _log_odds(sums: np.ndarray, start: int, end: int, size: int) -> float:
    """Of a window, with its level and its profile integrated out too."""
    rivals = (end - start) * (size - end + start + 1)
    either = log_add(_log_evidence(sums, start, end, False), _log_evidence(sums, start, end, True))
    return sums[0, end] - sums[0, start] + either - math.log(rivals)


@kernel
def _pick(log_odds: np.ndarray, count: int, rng: Generator) -> int:
    largest, total = -math.inf, 0.0
    for place in range(count):
        largest = max(largest, log_odds[place])
    for place in range(count):
        total += math.exp(log_odds[place] - largest) if log_odds[place] > largest - 40.0 else 0.0
        log_odds[place] = total
    total *= rng.random()
    for place in range(count - 1):
        if total < log_odds[place]:
            return place
    return count - 1


@kernel
def _draw_window(margin: Margin, work: Workspace, rng: Generator) -> None:
    """Its place given its length, then its end, then its start."""
    size, length, odds = margin.values.size, margin.window[1] - margin.window[0], work.odds
    for start in range(size - length + 1):
        odds[start] = _log_odds(work.sums, start, start + length, size)
    start = _pick(odds, size - length + 1, rng)
    for extra in range(size - start):
        odds[extra] = _log_odds(work.sums, start, start + 1 + extra, size)
    end = start + 1 + _pick(odds, size - start, rng)
    for start in range(end):
        odds[start] = _log_odds(work.sums, start, end, size)
    margin.window[0], margin.window[1] = _pick(odds, end, rng), end


@kernel
def fill(margin: Margin) -> None:
    """Bring the values up to date."""
    start, end, is_arched = margin.window
    for place in range(margin.values.size):
        value = margin.level[0] * _profile(place, start, end, is_arched) + margin.departures[place]
        margin.values[place] = value if start <= place < end else 0.0


@kernel
def draw_margin(margin: Margin, work: Workspace, rng: Generator) -> None:
    """Given the likelihood in the workspace. The caller then `fill`s it."""
    _draw_variances(margin, work, rng)
    _total_evidence(work, margin.values.size)
    _draw_window(margin, work, rng)
    start, end, _ = margin.window
    against = _log_evidence(work.sums, start, end, False) - _log_evidence(
        work.sums, start, end, True
    )
    is_arched = margin.window[2] = rng.random() * (1.0 + math.exp(against)) < 1.0
    precision, linear = _level_terms(work.sums, start, end, is_arched)
    level = margin.level[0] = linear / precision + rng.standard_normal() / math.sqrt(precision)
    for place in range(start, end):
        variance = work.variance[place] / (1.0 + work.precision[place] * work.variance[place])
        expected = level * _profile(place, start, end, is_arched)
        mean = variance * (work.linear[place] - work.precision[place] * expected)
        margin.departures[place] = mean + math.sqrt(variance) * rng.standard_normal()
