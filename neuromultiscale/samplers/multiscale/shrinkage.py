"""Updates of a module's inclusion rate and slab scale."""

import math

from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.core.likelihoods import Outcome, log_likelihood
from neuromultiscale.samplers.multiscale.modules import RATE, SLAB_SD, VARIANCE, Module, ModuleState
from neuromultiscale.samplers.numerics.variates import accepts, draw_half_cauchy_variance, draw_step
from neuromultiscale.samplers.numerics.vectors import add_scaled, assign

# The half-Cauchy ends here. Otherwise separable classes would have no posterior mean.
WIDEST_SLAB = 10.0


@kernel
def count_included(module: Module, state: ModuleState) -> int:
    """Count the regions that are in the model."""
    count = 0
    for value in state.coef[module.n_fixed :]:
        count += value != 0.0
    return count


@kernel
def draw_rate(module: Module, state: ModuleState, rng: Generator) -> None:
    """Draw the inclusion rate given how many regions are in."""
    included = count_included(module, state)
    excluded_shape = module.prior.sparsity + state.coef.size - module.n_fixed - included
    inside = rng.standard_gamma(1.0 + included)
    outside = rng.standard_gamma(excluded_shape)
    state.scales[RATE] = inside / (inside + outside)


@kernel
def draw_slab_sd(module: Module, state: ModuleState, rng: Generator) -> None:
    """Draw the slab's SD given the coefficients. Its prior is half-Cauchy(1 / sqrt(regions))."""
    regions = state.coef[module.n_fixed :]
    squares = 0.0
    for value in regions:
        squares += value * value
    scale = 1.0 / math.sqrt(regions.size)
    count = count_included(module, state)
    variance = draw_half_cauchy_variance(state.scales[SLAB_SD] ** 2, scale, squares, count, rng)
    if variance < WIDEST_SLAB**2:
        state.scales[SLAB_SD] = math.sqrt(variance)


@kernel
def _propose_scales(
    outcome: Outcome, module: Module, state: ModuleState, rate: float, factor: float, rng: Generator
) -> None:
    """Move to `rate` and multiply the slab's SD by `factor`, taking the regions along, or stay.

    Write a coefficient as `slab_sd * z * (u < rate)`, with z normal and u uniform. The move holds
    z and u, drawing them where the state leaves them open, so their priors cancel. That leaves
    the likelihood without latents, and the priors of logit(rate) and log(slab_sd).
    """
    old_rate = state.scales[RATE]
    old_sd = state.scales[SLAB_SD]
    if factor > 1.0 and factor * old_sd >= WIDEST_SLAB:
        return
    coef = state.spare_coef
    proposed = state.spare_predictor
    assign(coef, state.coef)
    for i in range(proposed.size):
        proposed[i] = state.offset[i] + factor * (state.predictor[i] - state.offset[i])
    for column in range(module.n_fixed):
        add_scaled(proposed, (1.0 - factor) * coef[column], module.design[column])
    for column in range(module.n_fixed, coef.size):
        coef[column] *= factor
        if coef[column] == 0.0:
            if rate > old_rate and rng.random() * (1.0 - old_rate) < rate - old_rate:
                coef[column] = factor * old_sd * rng.standard_normal()
                add_scaled(proposed, coef[column], module.design[column])
        elif rate < old_rate and rng.random() * old_rate > rate:
            add_scaled(proposed, -coef[column], module.design[column])
            coef[column] = 0.0
    spread = (coef.size - module.n_fixed) * old_sd**2
    prior_ratio = factor * (1.0 + spread) / (1.0 + spread * factor**2)
    if rate != old_rate:
        prior_ratio *= rate / old_rate * ((1.0 - rate) / (1.0 - old_rate)) ** module.prior.sparsity
    log_ratio = log_likelihood(outcome, proposed, state.scales[VARIANCE])
    log_ratio -= log_likelihood(outcome, state.predictor, state.scales[VARIANCE])
    if accepts(log_ratio + math.log(prior_ratio), rng):
        state.scales[RATE] = rate
        state.scales[SLAB_SD] = factor * old_sd
        assign(state.coef, coef)
        assign(state.predictor, proposed)


@kernel
def propose_rescaling(outcome: Outcome, module: Module, state: ModuleState, rng: Generator) -> None:
    """Multiply the slab's SD and every region's coefficient by one factor, or stay.

    Gibbs steps creep in this direction when effects are weak, or the classes nearly separate.
    """
    _propose_scales(outcome, module, state, state.scales[RATE], math.exp(draw_step(rng)), rng)


@kernel
def propose_rate(outcome: Outcome, module: Module, state: ModuleState, rng: Generator) -> None:
    """Include more regions with smaller coefficients, or fewer with larger, or stay.

    Weak effects cannot tell these apart, and Gibbs steps move the rate by little.
    """
    old = state.scales[RATE]
    rate = old / (old + (1.0 - old) * math.exp(draw_step(rng)))
    factor = math.sqrt(old / rate) if math.isnan(module.prior.slab_sd) else 1.0
    _propose_scales(outcome, module, state, rate, factor, rng)
