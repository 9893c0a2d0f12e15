"""Gibbs updates of which regions are in a module, and of their coefficients."""

import math

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers import cholesky
from neuromultiscale.samplers.compilation import kernel
from neuromultiscale.samplers.likelihoods import LOGIT
from neuromultiscale.samplers.modules import RATE, SLAB_SD, VARIANCE, Module, State
from neuromultiscale.samplers.vectors import add_scaled, assign, dot

# A region that the others explain this well is collinear with them, and has no g-prior.
COLLINEAR = 1e-9


@kernel
def _column_sums(values: np.ndarray, weight: np.ndarray, score: np.ndarray) -> tuple[float, float]:
    curvature, slope = np.float32(0), np.float32(0)
    for i in range(values.size):
        curvature += weight[i] * values[i] * values[i]
        slope += score[i] * values[i]
    return np.float64(curvature), np.float64(slope)


@kernel
def recompute_predictor(module: Module, state: State) -> None:
    assign(state.predictor, state.offset)
    for column in range(state.coef.size):
        if state.coef[column] != 0.0:
            add_scaled(state.predictor, state.coef[column], module.design[column])


@kernel
def _prior_precisions(module: Module, state: State) -> tuple[float, float]:
    """The regions' prior precision is the first times the identity plus the second times gram."""
    if math.isnan(module.prior.g):
        return 1.0 / state.scales[SLAB_SD] ** 2, 0.0
    return 0.0, 1.0 / (module.prior.g * state.scales[VARIANCE])


@kernel
def _draw_included(
    rate: float, prior_precision: float, precision: float, shift: float, rng: Generator
) -> bool:
    """Decide whether a region is in, with its coefficient integrated out.

    The coefficient's conditional is normal with this `precision` and mean `shift / precision`.
    """
    odds_against = (1.0 - rate) * math.exp(-0.5 * shift * shift / precision)
    odds_for = rate * math.sqrt(prior_precision / precision)
    return rng.random() * (odds_for + odds_against) < odds_for


@kernel
def _draw_included_under_g(
    module: Module, state: State, column: int, precision: float, shift: float, rng: Generator
) -> bool:
    """The same under the g-prior, whose normaliser depends on the other regions in the model."""
    if state.coef[column] != 0.0:
        cholesky.remove(state.prior_factor, column)
    pivot, _ = cholesky.probe(state.prior_factor, module.gram[column], column, 0.0)
    if pivot < COLLINEAR * module.gram[column, column]:
        return False
    prior_precision = pivot * _prior_precisions(module, state)[1]
    included = _draw_included(state.scales[RATE], prior_precision, precision, shift, rng)
    if included:
        cholesky.append(state.prior_factor, column, pivot, 0.0)
    return included


@kernel
def _shuffle(order: np.ndarray, rng: Generator) -> None:
    for place in range(1, order.size):
        other = int(rng.random() * (place + 1))
        order[place], order[other] = order[other], order[place]


@kernel
def update_one_by_one(module: Module, state: State, rng: Generator) -> None:
    """Draw each region's indicator and coefficient given the other coefficients.

    The order is new each time. Parcels share a global signal, and in a fixed order that makes
    the chain many times slower.
    """
    _shuffle(state.order, rng)
    design, gram, coef = module.design, module.gram, state.coef
    weight, score, predictor = state.weight, state.score, state.predictor
    slab, zellner = _prior_precisions(module, state)
    for i in range(weight.size):  # The predictor is this working response less score / weight.
        predictor[i] += np.float64(score[i]) / weight[i]
    for column in state.order:
        precision, shift = _column_sums(design[column], weight, score)
        shift += precision * coef[column]
        if column < module.n_fixed:
            included = True
            precision += module.prior.covariate_precision * (column > 0)
        elif zellner == 0.0:
            precision += slab
            included = _draw_included(state.scales[RATE], slab, precision, shift, rng)
        else:
            precision += zellner * gram[column, column]
            for other in range(module.n_fixed, coef.size):
                shift -= zellner * gram[column, other] * coef[other] * (other != column)
            included = _draw_included_under_g(module, state, column, precision, shift, rng)
        value = 0.0
        if included:
            value = shift / precision + rng.standard_normal() / math.sqrt(precision)
        change, coef[column] = np.float32(value - coef[column]), value
        if change != 0.0:
            for i in range(weight.size):
                score[i] -= change * weight[i] * design[column, i]
    for i in range(weight.size):
        predictor[i] -= np.float64(score[i]) / weight[i]


@kernel
def _fill_normal_equations(family: int, module: Module, state: State, shift: np.ndarray) -> None:
    """Precision of all coefficients if every region were in, and precision times their mean."""
    design, size = module.design, state.coef.size
    precision, weighted = state.precision, state.spare_predictor
    for column in range(size):
        if family == LOGIT:
            for i in range(weighted.size):
                weighted[i] = np.float64(state.weight[i]) * design[column, i]
            for other in range(column + 1):
                precision[column, other] = precision[other, column] = dot(weighted, design[other])
        else:
            for other in range(size):
                precision[column, other] = state.weight[0] * module.gram[column, other]
    for column in range(size):
        shift[column] = dot(state.score, design[column]) + dot(state.coef, precision[column])
    slab, zellner = _prior_precisions(module, state)
    for column in range(1, module.n_fixed):
        precision[column, column] += module.prior.covariate_precision
    for column in range(module.n_fixed, size):
        precision[column, column] += slab
        for other in range(module.n_fixed, size):
            precision[column, other] += zellner * module.gram[column, other]


@kernel
def update_as_block(family: int, module: Module, state: State, rng: Generator) -> None:
    """Draw each indicator with all coefficients integrated out, then the coefficients jointly."""
    precision, shift = state.precision, state.spare_coef
    _fill_normal_equations(family, module, state, shift)
    factor, coef = state.posterior_factor, state.coef
    slab, zellner = _prior_precisions(module, state)
    factor.size[0] = 0
    for column in range(coef.size):
        if column < module.n_fixed or coef[column] != 0.0:
            pivot, right = cholesky.probe(factor, precision[column], column, shift[column])
            least = slab if column >= module.n_fixed else 0.0
            cholesky.append(factor, column, max(pivot, least), right)
    for column in range(coef.size - 1, module.n_fixed - 1, -1):
        if coef[column] != 0.0:
            cholesky.remove(factor, column)
        pivot, right = cholesky.probe(factor, precision[column], column, shift[column])
        pivot = max(pivot, slab)  # Only rounding can take it below the prior's.
        if zellner == 0.0:
            included = _draw_included(state.scales[RATE], slab, pivot, right, rng)
        else:
            included = _draw_included_under_g(module, state, column, pivot, right, rng)
        if included:
            cholesky.append(factor, column, pivot, right)
    cholesky.draw_members(factor, coef, rng)
    recompute_predictor(module, state)
