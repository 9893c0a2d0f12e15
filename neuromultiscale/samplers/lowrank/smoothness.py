"""Margins whose neighbouring entries are alike.

The double Pareto prior holds for a margin's AR(1) innovations. The correlation is uniform on
[0, 1) a priori, and at 0 the innovations are the entries themselves.
"""

import math

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.lowrank.double_pareto import SHAPE
from neuromultiscale.samplers.numerics.variates import accepts, draw_index, draw_step
from neuromultiscale.samplers.numerics.vectors import add_scaled


@kernel
def innovation(margin: np.ndarray, index: int, rho: float) -> float:
    """Return one AR(1) innovation of a margin. The first is scaled to keep it stationary."""
    return margin[index] - rho * margin[index - 1] if index else math.sqrt(1 - rho**2) * margin[0]


@kernel
def _log_density(margins: np.ndarray, rho: float, rate: float) -> float:
    """Return the log density of `log(1 - rho)`, with lambdas and variances integrated out."""
    density = math.log1p(-rho) + 0.5 * len(margins) * math.log1p(-(rho**2))
    for rank in range(len(margins)):
        total = rate
        for index in range(margins.shape[1]):
            total += abs(innovation(margins[rank], index, rho))
        density -= (SHAPE + margins.shape[1]) * math.log(total)
    return density


@entry_point
def draw_correlation(margins: np.ndarray, rho: float, rate: float, rng: Generator) -> float:
    """Draw the correlation given the (ranks, size) margins of one axis."""
    current = _log_density(margins, rho, rate)
    for _ in range(4):
        other = 1.0 - (1.0 - rho) * math.exp(draw_step(rng))
        if 0.0 <= other < 1.0:
            proposed = _log_density(margins, other, rate)
            if accepts(proposed - current, rng):
                rho = other
                current = proposed
    return rho


@entry_point
def accumulate(entries: np.ndarray, rho: float) -> np.ndarray:
    """Return the margins that have these (ranks, size) innovations."""
    margins = np.empty_like(entries)
    for rank in range(len(margins)):
        value = 0.0
        for index in range(margins.shape[1]):
            divisor = 1.0 if index else math.sqrt(1 - rho**2)
            value = rho * value + entries[rank, index] / divisor
            margins[rank, index] = value
    return margins


@entry_point
def innovation_columns(
    design: np.ndarray, root: np.ndarray, ranks: np.ndarray, sds: np.ndarray, rho: float
) -> np.ndarray:
    """Turn a (ranks, size, subjects) design of margins into one of some ranks' unit innovations.

    The result is (innovations, subjects), with each subject times the `root` of their weight.
    """
    _, size, n_subjects = design.shape
    columns = np.empty((ranks.size * size, n_subjects))
    for number in range(ranks.size):
        total = np.zeros(n_subjects)
        for index in range(size - 1, -1, -1):
            sd = sds[ranks[number], index] / (1.0 if index else math.sqrt(1 - rho**2))
            values = design[ranks[number], index]
            column = columns[number * size + index]
            for subject in range(n_subjects):
                total[subject] = rho * total[subject] + values[subject]
                column[subject] = sd * root[subject] * total[subject]
    return columns


@kernel
def _sheared_density(base: np.ndarray, other: np.ndarray, amount: float, rate: float) -> float:
    """Return the log prior of the innovations `base + amount * other`."""
    for index in range(base.size):
        rate += abs(base[index] + amount * other[index])
    return -(SHAPE + base.size) * math.log(rate)


@kernel
def _write_innovations(margins: np.ndarray, rho: float, result: np.ndarray) -> None:
    """Write the innovations of (ranks, size) margins into `result`."""
    for rank in range(len(margins)):
        for index in range(margins.shape[1]):
            result[rank, index] = innovation(margins[rank], index, rho)


@entry_point
def innovations(margins: np.ndarray, rho: float) -> np.ndarray:
    """Return the innovations of (ranks, size) margins."""
    result = np.empty(margins.shape)
    _write_innovations(margins, rho, result)
    return result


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

    One rank's row margin gains some of another's, whose column margin makes up for it. The larger
    ranks are tried most often, since they say most about the map.
    """
    left = np.empty(rows.shape)
    right = np.empty(columns.shape)
    _write_innovations(rows, correlations[0], left)
    _write_innovations(columns, correlations[1], right)
    weights = np.sqrt(heights)
    for _ in range(15 * np.count_nonzero(heights) * heights.size):
        i = draw_index(weights, rng)
        j = draw_index(weights, rng)
        if i == j:
            continue
        step = 2.0 * rng.standard_normal() * 0.01 ** rng.random() * min(heights[i], heights[j])
        gain = step / heights[i]
        loss = -step / heights[j]
        log_ratio = _sheared_density(left[i], left[j], gain, rate)
        log_ratio -= _sheared_density(left[i], left[j], 0.0, rate)
        log_ratio += _sheared_density(right[j], right[i], loss, rate)
        log_ratio -= _sheared_density(right[j], right[i], 0.0, rate)
        if accepts(log_ratio, rng):
            add_scaled(left[i], gain, left[j])
            add_scaled(rows[i], gain, rows[j])
            add_scaled(right[j], loss, right[i])
            add_scaled(columns[j], loss, columns[i])
