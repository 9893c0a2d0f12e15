"""Updates of all but the cells: coefficients, slab, noise and latents."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core import collapsed
from neuromultiscale.samplers.core.collapsed import EVIDENCE, SLAB_SD, VARIANCE, Regression
from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.core.likelihoods import Outcome, draw_latents, log_likelihood
from neuromultiscale.samplers.core.slab import Slab, log_slab_prior
from neuromultiscale.samplers.numerics import cholesky
from neuromultiscale.samplers.numerics.variates import accepts, draw_step
from neuromultiscale.samplers.numerics.vectors import add_scaled, assign, clear


class FittedValues(NamedTuple):
    """The parts of the linear predictor, with a value for each subject.

    Attributes
    ----------
    offset
        It comes from the coarser levels' cells.
    level
        It comes from this level's cells.
    predictor
        It is the sum of both, with the intercept and the covariates.
    """

    offset: np.ndarray
    level: np.ndarray
    predictor: np.ndarray
    spare: np.ndarray


@kernel
def draw_weights(
    outcome: Outcome, regression: Regression, fit: FittedValues, rng: Generator
) -> None:
    """Redraw the latent variables. `draw_slab_sd` must follow."""
    weight = regression.weight
    linear = regression.linear
    draw_latents(outcome, fit.predictor, regression.scales[VARIANCE], weight, linear, rng)
    for i in range(fit.offset.size):
        linear[i] += weight[i] * (fit.predictor[i] - fit.offset[i])


@kernel
def draw_slab_sd(slab: Slab, regression: Regression, rng: Generator) -> None:
    """Factor the regression afresh, and move the slab's SD with the coefficients integrated out."""
    collapsed.fill_normal_equations(regression)
    current = -math.inf
    for attempt in range(2):  # The first is the SD as it stands, and cannot fail.
        sd = regression.scales[SLAB_SD] * math.exp(attempt * 0.8 * rng.standard_normal())
        evidence = collapsed.try_slab(regression, sd)
        if evidence + log_slab_prior(slab, sd) > current - rng.standard_exponential():
            regression.scales[SLAB_SD] = sd
            regression.scales[EVIDENCE] = evidence
            current = evidence + log_slab_prior(slab, sd)
            cholesky.copy_factor(regression.factor, regression.proposed)


@kernel
def draw_coefficients(regression: Regression, rng: Generator) -> None:
    """Draw all the coefficients at once, from the whole factor."""
    cholesky.draw_members(regression.factor, regression.coef, rng)
    if regression.local[0]:
        members = regression.factor.members[: regression.factor.size[0]]
        collapsed.add_back_fit(regression, members, -1.0)


@kernel
def update_fit(regression: Regression, fit: FittedValues) -> None:
    """Work the fitted values out from the coefficients."""
    clear(fit.level)
    assign(fit.predictor, fit.offset)
    for row in range(regression.coef.size):
        if regression.coef[row]:
            target = fit.level if row < regression.touched.size else fit.predictor
            add_scaled(target, regression.coef[row], regression.sums[row])
    add_scaled(fit.predictor, 1.0, fit.level)


@kernel
def propose_rescaling(
    outcome: Outcome, slab: Slab, regression: Regression, fit: FittedValues, rng: Generator
) -> None:
    """Multiply the slab's SD and every cell's coefficient by one factor, or stay.

    It uses no latents, which hold back every other step when the classes nearly separate.
    """
    factor = math.exp(draw_step(rng))
    scales = regression.scales
    assign(fit.spare, fit.predictor)
    add_scaled(fit.spare, factor - 1.0, fit.level)
    log_ratio = log_slab_prior(slab, factor * scales[SLAB_SD])
    log_ratio -= log_slab_prior(slab, scales[SLAB_SD])
    log_ratio += log_likelihood(outcome, fit.spare, scales[VARIANCE])
    log_ratio -= log_likelihood(outcome, fit.predictor, scales[VARIANCE])
    if accepts(log_ratio, rng):
        scales[SLAB_SD] *= factor
        assign(fit.predictor, fit.spare)
        for i in range(fit.level.size):
            fit.level[i] *= factor
        for cell in range(regression.touched.size):
            regression.coef[cell] *= factor
