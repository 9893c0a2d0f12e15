"""Gibbs updates of which regions are in a module, and of their coefficients."""

import math

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.core.likelihoods import LOGIT
from neuromultiscale.samplers.multiscale.modules import RATE, SLAB_SD, VARIANCE, Module, ModuleState
from neuromultiscale.samplers.numerics import cholesky
from neuromultiscale.samplers.numerics.dense import dot_rows, weigh
from neuromultiscale.samplers.numerics.variates import draw_below
from neuromultiscale.samplers.numerics.vectors import (
    add_scaled,
    assign,
    decay,
    dot,
    fetch_ahead,
    swap,
)

# A region that the others explain this well is collinear with them, and has no g-prior.
COLLINEAR = 1e-9


@kernel
def _column_sums(values: np.ndarray, weight: np.ndarray, score: np.ndarray) -> tuple[float, float]:
    """Return the curvature and the slope of the log likelihood along one column."""
    curvature = np.float32(0)
    slope = np.float32(0)
    for i in range(values.size):
        curvature += weight[i] * values[i] * values[i]
        slope += score[i] * values[i]
    return np.float64(curvature), np.float64(slope)


@kernel
def recompute_predictor(module: Module, state: ModuleState) -> None:
    """Work the predictor out afresh from the offset and the coefficients."""
    assign(state.predictor, state.offset)
    for column in range(state.coef.size):
        if state.coef[column] != 0.0:
            add_scaled(state.predictor, state.coef[column], module.design[column])


@kernel
def _prior_precisions(module: Module, state: ModuleState) -> tuple[float, float]:
    """Return a and b, where the regions' prior precision is `a * identity + b * gram`."""
    if math.isnan(module.prior.g):
        return 1.0 / state.scales[SLAB_SD] ** 2, 0.0
    return 0.0, 1.0 / (module.prior.g * state.scales[VARIANCE])


@kernel
def _draw_threshold(rate: float, precision: float, shift: float, rng: Generator) -> float:
    """Draw the threshold that the root of a region's prior precision must exceed to include it.

    That decides with its coefficient integrated out, whose conditional is normal with this
    `precision` and mean `shift / precision`.
    """
    uniform = rng.random()
    odds = uniform * (1.0 - rate) / ((1.0 - uniform) * rate)
    return odds * math.sqrt(precision) * decay(0.5 * shift * shift / precision)


@kernel
def _include_under_g(module: Module, state: ModuleState, column: int, threshold: float) -> bool:
    """Decide on a region under the g-prior, and keep the factor of those in the model.

    The region's prior precision depends on which other regions are in.
    """
    zellner = _prior_precisions(module, state)[1]
    diagonal = module.gram[column, column]
    if state.coef[column] != 0.0:
        cholesky.remove(state.prior_factor, column)
    if diagonal * zellner <= threshold * threshold:  # The others can only lower it.
        return False
    pivot, _ = cholesky.probe(state.prior_factor, module.gram[column], column, 0.0)
    included = pivot >= COLLINEAR * diagonal and pivot * zellner > threshold * threshold
    if included:
        cholesky.append(state.prior_factor, column, pivot, 0.0)
    return included


@kernel
def _shuffle(order: np.ndarray, rng: Generator) -> None:
    """Shuffle in place, by the method of Fisher and Yates."""
    for index in range(1, order.size):
        swap(order, index, draw_below(index + 1, rng))


@kernel
def update_one_by_one(module: Module, state: ModuleState, rng: Generator) -> None:
    """Draw each region's indicator and coefficient given the other coefficients.

    The order is new each time. Parcels share a global signal, and in a fixed order that makes
    the chain many times slower.
    """
    _shuffle(state.order, rng)
    coef = state.coef
    weight = state.weight
    score = state.score
    slab, zellner = _prior_precisions(module, state)
    rate = state.scales[RATE]
    # The predictor is this working response less score / weight.
    for i in range(state.predictor.size):
        state.predictor[i] += np.float64(score[i]) / weight[i]
    normal = rng.standard_normal()  # It is drawn ahead, so that no coefficient waits for it.
    for index, column in enumerate(state.order):
        precision, shift = _column_sums(module.design[column], weight, score)
        fetch_ahead(module.design[state.order[min(index + 1, coef.size - 1)]])
        shift += precision * coef[column]
        if column < module.n_fixed:
            included = True
            precision += module.prior.covariate_precision * (column > 0)
        elif zellner == 0.0:
            precision += slab
            included = math.sqrt(slab) > _draw_threshold(rate, precision, shift, rng)
        else:
            precision += zellner * module.gram[column, column]
            for other in state.prior_factor.members[: state.prior_factor.size[0]]:
                shift -= zellner * module.gram[column, other] * coef[other] * (other != column)
            threshold = _draw_threshold(rate, precision, shift, rng)
            included = _include_under_g(module, state, column, threshold)
        value = 0.0
        if included:
            value = (shift + normal * math.sqrt(precision)) / precision
            normal = rng.standard_normal()
        change = np.float32(value - coef[column])
        coef[column] = value
        if change != 0.0:
            for i in range(weight.size):
                score[i] -= change * weight[i] * module.design[column, i]
    for i in range(state.predictor.size):
        state.predictor[i] -= np.float64(score[i]) / weight[i]


@kernel
def _fill_row(family: int, module: Module, state: ModuleState, column: int) -> None:
    """Fill in the likelihood's precisions between one column and all, unless they are known."""
    if state.has_row[column]:
        return
    state.has_row[column] = True
    row = state.precision[column]
    if family == LOGIT:
        weigh(state.weighted, state.weight, module.design[column], state.score)
        dot_rows(state.weighted, module.design, state.order, row)
    else:
        for other in range(row.size):
            row[other] = state.weight[0] * module.gram[column, other]


@kernel
def start_block(family: int, module: Module, state: ModuleState) -> None:
    """Work out each column's precision and linear term, given the latents.

    The precisions between two columns are needed only once one of them is in the model.
    """
    shift = state.spare_coef
    for column in range(shift.size):
        shift[column] = weigh(state.weighted, state.weight, module.design[column], state.score)
        state.precision[column, column] = state.weight[0] * module.gram[column, column]
        if family == LOGIT:
            state.precision[column, column] = dot(state.weighted, module.design[column])
        state.has_row[column] = False
    for column in range(shift.size):
        if column < module.n_fixed or state.coef[column] != 0.0:
            _fill_row(family, module, state, column)
            add_scaled(shift, state.coef[column], state.precision[column])


@kernel
def _probe(module: Module, state: ModuleState, column: int) -> tuple[float, float]:
    """Return a column's posterior precision and linear term, given those in the factor."""
    factor = state.posterior_factor
    entries = state.entries
    is_region = column >= module.n_fixed
    slab, zellner = _prior_precisions(module, state)
    factor.members[factor.size[0]] = column
    for other in factor.members[: factor.size[0] + 1]:
        entries[other] = state.precision[other, column]
        if is_region and other >= module.n_fixed:
            entries[other] += zellner * module.gram[other, column]
    entries[column] += slab if is_region else module.prior.covariate_precision * (column > 0)
    pivot, right = cholesky.probe(factor, entries, column, state.spare_coef[column])
    return max(pivot, slab * is_region), right  # Only rounding can take it below the prior's.


@kernel
def update_block(family: int, module: Module, state: ModuleState, rng: Generator) -> None:
    """Draw each indicator with all coefficients integrated out, then the coefficients jointly.

    It follows `start_block`, and may be repeated. The predictor is left out of date.
    """
    factor = state.posterior_factor
    slab, zellner = _prior_precisions(module, state)
    factor.size[0] = 0
    for column in range(state.coef.size):
        if column < module.n_fixed or state.coef[column] != 0.0:
            pivot, right = _probe(module, state, column)
            cholesky.append(factor, column, pivot, right)
    for column in range(state.coef.size - 1, module.n_fixed - 1, -1):
        if state.coef[column] != 0.0:
            cholesky.remove(factor, column)
        pivot, right = _probe(module, state, column)
        threshold = _draw_threshold(state.scales[RATE], pivot, right, rng)
        included = math.sqrt(slab) > threshold
        if zellner:
            included = _include_under_g(module, state, column, threshold)
        if included:
            cholesky.append(factor, column, pivot, right)
            _fill_row(family, module, state, column)
    cholesky.draw_members(factor, state.coef, rng)
