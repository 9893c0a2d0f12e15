"""Updates of all but the cells: coefficients, slab, noise and latents."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.collapsed import (
    EVIDENCE,
    SLAB_SD,
    VARIANCE,
    Regression,
    fill_normal_equations,
    shift_pull,
    try_slab,
)
from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.core.likelihoods import Outcome, draw_latents, log_likelihood
from neuromultiscale.samplers.core.slab import Slab, log_slab_prior
from neuromultiscale.samplers.numerics import cholesky
from neuromultiscale.samplers.numerics.variates import draw_step
from neuromultiscale.samplers.numerics.vectors import add_scaled, assign, clear


class Fit(NamedTuple):
    """A value for each subject."""

    offset: np.ndarray  # From the coarser levels' cells.
    own: np.ndarray  # From this level's cells.
    predictor: np.ndarray  # Both, with the intercept and the covariates.
    spare: np.ndarray


@kernel
def draw_weights(outcome: Outcome, regression: Regression, fit: Fit, rng: Generator) -> None:
    """Redraw the latents. `draw_slab` must follow."""
    weight, pull = regression.weight, regression.pull
    draw_latents(outcome, fit.predictor, regression.scales[VARIANCE], weight, pull, rng)
    for i in range(fit.offset.size):
        pull[i] += weight[i] * (fit.predictor[i] - fit.offset[i])


@kernel
def draw_slab(slab: Slab, regression: Regression, rng: Generator) -> None:
    """Factor the regression afresh, and move the slab's SD with the coefficients integrated out."""
    fill_normal_equations(regression)
    scales, standing = regression.scales, -math.inf
    for attempt in range(2):  # The first is the SD as it stands, and cannot fail.
        sd = scales[SLAB_SD] * math.exp(attempt * 0.8 * rng.standard_normal())
        evidence = try_slab(regression, sd)
        if evidence + log_slab_prior(slab, sd) > standing - rng.standard_exponential():
            scales[SLAB_SD], scales[EVIDENCE] = sd, evidence
            standing = evidence + log_slab_prior(slab, sd)
            cholesky.copy_factor(regression.factor, regression.trial)


@kernel
def draw_coefficients(regression: Regression, rng: Generator) -> None:
    """All at once, from the whole factor."""
    cholesky.draw_members(regression.factor, regression.coef, rng)
    if regression.local[0]:
        shift_pull(regression, regression.factor.members[: regression.factor.size[0]], -1.0)


@kernel
def update_fit(regression: Regression, fit: Fit) -> None:
    clear(fit.own)
    assign(fit.predictor, fit.offset)
    for row in range(regression.coef.size):
        if regression.coef[row]:
            target = fit.own if row < regression.touched.size else fit.predictor
            add_scaled(target, regression.coef[row], regression.sums[row])
    add_scaled(fit.predictor, 1.0, fit.own)


@kernel
def propose_stretch(
    outcome: Outcome, slab: Slab, regression: Regression, fit: Fit, rng: Generator
) -> None:
    """Multiply the slab's SD and every cell's coefficient by one factor, or stay.

    It uses no latents, which hold back every other step when the classes nearly separate.
    """
    factor, scales = math.exp(draw_step(rng)), regression.scales
    assign(fit.spare, fit.predictor)
    add_scaled(fit.spare, factor - 1.0, fit.own)
    gain = log_slab_prior(slab, factor * scales[SLAB_SD]) - log_slab_prior(slab, scales[SLAB_SD])
    gain += log_likelihood(outcome, fit.spare, scales[VARIANCE])
    gain -= log_likelihood(outcome, fit.predictor, scales[VARIANCE])
    if gain > -rng.standard_exponential():
        scales[SLAB_SD] *= factor
        assign(fit.predictor, fit.spare)
        for i in range(fit.own.size):
            fit.own[i] *= factor
        for cell in range(regression.touched.size):
            regression.coef[cell] *= factor
