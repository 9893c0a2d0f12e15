"""Gibbs updates of which regions are in a module, and of their coefficients."""

import math

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.core.likelihoods import LOGIT
from neuromultiscale.samplers.multiscale.modules import RATE, SLAB_SD, VARIANCE, Module, State
from neuromultiscale.samplers.numerics import cholesky
from neuromultiscale.samplers.numerics.dense import dot_rows, weigh
from neuromultiscale.samplers.numerics.vectors import add_scaled, assign, decay, fetch_ahead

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
def _draw_bar(rate: float, precision: float, shift: float, rng: Generator) -> float:
    """A region is in if the root of its prior precision clears this bar.

    That decides with its coefficient integrated out, whose conditional is normal with this
    `precision` and mean `shift / precision`.
    """
    uniform = rng.random()
    chance = uniform * (1.0 - rate) / ((1.0 - uniform) * rate)
    return chance * math.sqrt(precision) * decay(0.5 * shift * shift / precision)


@kernel
def _clears_under_g(module: Module, state: State, column: int, bar: float) -> bool:
    """The g-prior's precision depends on the other regions in the model. It keeps their factor."""
    zellner, whole = _prior_precisions(module, state)[1], module.gram[column, column]
    if state.coef[column] != 0.0:
        cholesky.remove(state.prior_factor, column)
    if whole * zellner <= bar * bar:  # The others can only lower it.
        return False
    pivot, _ = cholesky.probe(state.prior_factor, module.gram[column], column, 0.0)
    included = pivot >= COLLINEAR * whole and pivot * zellner > bar * bar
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
    (slab, zellner), rate = _prior_precisions(module, state), state.scales[RATE]
    for i in range(predictor.size):  # The predictor is this working response less score / weight.
        predictor[i] += np.float64(score[i]) / weight[i]
    normal = rng.standard_normal()  # Drawn ahead, so that a coefficient need not wait for it.
    for place, column in enumerate(state.order):
        precision, shift = _column_sums(design[column], weight, score)
        fetch_ahead(design[state.order[min(place + 1, coef.size - 1)]])
        shift += precision * coef[column]
        if column < module.n_fixed:
            included = True
            precision += module.prior.covariate_precision * (column > 0)
        elif zellner == 0.0:
            precision += slab
            included = math.sqrt(slab) > _draw_bar(rate, precision, shift, rng)
        else:
            precision += zellner * gram[column, column]
            for other in state.prior_factor.members[: state.prior_factor.size[0]]:
                shift -= zellner * gram[column, other] * coef[other] * (other != column)
            included = _clears_under_g(
                module, state, column, _draw_bar(rate, precision, shift, rng)
            )
        value = 0.0
        if included:
            value, normal = (
                (shift + normal * math.sqrt(precision)) / precision,
                rng.standard_normal(),
            )
        change, coef[column] = np.float32(value - coef[column]), value
        if change != 0.0:
            for i in range(weight.size):
                score[i] -= change * weight[i] * design[column, i]
    for i in range(predictor.size):
        predictor[i] -= np.float64(score[i]) / weight[i]


@kernel
def _fill_precisions(
    family: int, module: Module, state: State, column: int, others: np.ndarray
) -> float:
    """The coefficients' precision between a column and others. Returns it times their mean."""
    design, coef, row = module.design, state.coef, state.precision[column]
    shift = weigh(state.weighted, state.weight, design[column], state.score)
    if family == LOGIT:
        dot_rows(state.weighted, design, others, row)
    slab, zellner = _prior_precisions(module, state)
    for other in others:
        if family != LOGIT:
            row[other] = state.weight[0] * module.gram[column, other]
        shift += row[other] * coef[other]
        if min(column, other) >= module.n_fixed:
            row[other] += zellner * module.gram[column, other] + slab * (other == column)
        elif other == column > 0:
            row[other] += module.prior.covariate_precision
    return shift


@kernel
def update_as_block(family: int, module: Module, state: State, rng: Generator) -> None:
    """Draw each indicator with all coefficients integrated out, then the coefficients jointly.

    A column's precisions are needed only with those that are in the model, or were at the start.
    """
    precision, shift, known = state.precision, state.spare_coef, state.order
    factor, coef, n_known = state.posterior_factor, state.coef, 0
    slab, zellner = _prior_precisions(module, state)
    for column in range(coef.size):
        if column < module.n_fixed or coef[column] != 0.0:
            known[n_known], n_known = column, n_known + 1
    factor.size[0] = 0
    for column in known[:n_known]:
        shift[column] = _fill_precisions(family, module, state, column, known[:n_known])
        pivot, right = cholesky.probe(factor, precision[column], column, shift[column])
        least = slab if column >= module.n_fixed else 0.0
        cholesky.append(factor, column, max(pivot, least), right)
    for column in range(coef.size - 1, module.n_fixed - 1, -1):
        if coef[column] != 0.0:
            cholesky.remove(factor, column)
        else:
            known[n_known] = column
            shift[column] = _fill_precisions(family, module, state, column, known[: n_known + 1])
        pivot, right = cholesky.probe(factor, precision[column], column, shift[column])
        pivot = max(pivot, slab)  # Only rounding can take it below the prior's.
        bar = _draw_bar(state.scales[RATE], pivot, right, rng)
        if _clears_under_g(module, state, column, bar) if zellner else math.sqrt(slab) > bar:
            cholesky.append(factor, column, pivot, right)
            if coef[column] == 0.0:
                n_known += 1
                for other in known[:n_known]:
                    precision[other, column] = precision[column, other]
    cholesky.draw_members(factor, coef, rng)
    recompute_predictor(module, state)
