"""Margins whose neighbouring entries are alike.

The double Pareto prior holds for a margin's AR(1) innovations. The correlation is uniform on
[0, 1) a priori, and at 0 the innovations are the entries themselves.
"""

import math

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.lowrank.margins import SHAPE
from neuromultiscale.samplers.lowrank.shrinkage import accepts
from neuromultiscale.samplers.numerics.variates import draw_below, draw_step
from neuromultiscale.samplers.numerics.vectors import add_scaled


@kernel
def innovation(margin: np.ndarray, place: int, rho: float) -> float:
    return margin[place] - rho * margin[place - 1] if place else math.sqrt(1 - rho**2) * margin[0]


@kernel
def _log_density(margins: np.ndarray, rho: float, rate: float) -> float:
    """Of `log(1 - rho)`, with each margin's lambda and variances integrated out."""
    density = math.log1p(-rho) + 0.5 * len(margins) * math.log1p(-(rho**2))
    for rank in range(len(margins)):
        total = rate
        for place in range(margins.shape[1]):
            total += abs(innovation(margins[rank], place, rho))
        density -= (SHAPE + margins.shape[1]) * math.log(total)
    return density


@entry_point
def draw_correlation(margins: np.ndarray, rho: float, rate: float, rng: Generator) -> float:
    """Given the (ranks, size) margins of one axis."""
    current = _log_density(margins, rho, rate)
    for _ in range(4):
        other = 1.0 - (1.0 - rho) * math.exp(draw_step(rng))
        if 0.0 <= other < 1.0:
            proposed = _log_density(margins, other, rate)
            if accepts(proposed - current, rng):
                rho, current = other, proposed
    return rho


@entry_point
def accumulate(innovations: np.ndarray, rho: float) -> np.ndarray:
    """The margins that have these (ranks, size) innovations."""
    margins = np.empty_like(innovations)
    for rank in range(len(margins)):
        value = 0.0
        for place in range(margins.shape[1]):
            value = rho * value + innovations[rank, place] / (
                1.0 if place else math.sqrt(1 - rho**2)
            )
            margins[rank, place] = value
    return margins


@entry_point
def innovation_columns(
    design: np.ndarray, ranks: np.ndarray, sds: np.ndarray, rho: float
) -> np.ndarray:
    """From a (subjects, ranks, size) design of margins to that of some ranks' unit innovations."""
    n_subjects, _, size = design.shape
    columns = np.empty((n_subjects, ranks.size * size))
    for subject in range(n_subjects):
        for number in range(ranks.size):
            rank, total = ranks[number], 0.0
            for place in range(size - 1, -1, -1):
                total = rho * total + design[subject, rank, place]
                columns[subject, number * size + place] = total * sds[rank, place]
            columns[subject, number * size] /= math.sqrt(1 - rho**2)
    return columns


@kernel
def _sheared_density(own: np.ndarray, other: np.ndarray, amount: float, rate: float) -> float:
    for place in range(own.size):
        rate += abs(own[place] + amount * other[place])
    return -(SHAPE + own.size) * math.log(rate)


@kernel
def _innovations(margins: np.ndarray, rho: float, result: np.ndarray) -> None:
    for rank in range(len(margins)):
        for place in range(margins.shape[1]):
            result[rank, place] = innovation(margins[rank], place, rho)


@entry_point
def shear(
    rows: np.ndarray,
    columns: np.ndarray,
    heights: np.ndarray,
    correlations: np.ndarray,
    rate: float,
    rng: Generator,
) -> None:
    """Write the same matrix with other margins, which only the prior can tell apart.

    One rank's row margin gains some of another's, whose column margin makes up for it.
    """
    left, right = np.empty(rows.shape), np.empty(columns.shape)
    _innovations(rows, correlations[0], left)
    _innovations(columns, correlations[1], right)
    for _ in range(4 * heights.size**2):
        one, two = draw_below(heights.size, rng), draw_below(heights.size, rng)
        if one == two or heights[one] * heights[two] == 0.0:
            continue
        step = 2.0 * rng.standard_normal() * 0.01 ** rng.random() * min(heights[one], heights[two])
        gain, loss = step / heights[one], -step / heights[two]
        log_ratio = _sheared_density(left[one], left[two], gain, rate)
        log_ratio -= _sheared_density(left[one], left[two], 0.0, rate)
        log_ratio += _sheared_density(right[two], right[one], loss, rate)
        log_ratio -= _sheared_density(right[two], right[one], 0.0, rate)
        if accepts(log_ratio, rng):
            add_scaled(left[one], gain, left[two])
            add_scaled(rows[one], gain, rows[two])
            add_scaled(right[two], loss, right[one])
            add_scaled(columns[two], loss, columns[one])
