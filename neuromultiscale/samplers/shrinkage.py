"""Updates of a module's inclusion rate and slab scale."""

import math

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.compilation import kernel
from neuromultiscale.samplers.likelihoods import Outcome, log_likelihood
from neuromultiscale.samplers.modules import RATE, SLAB_SD, VARIANCE, Module, State
from neuromultiscale.samplers.selection import add_scaled
from neuromultiscale.samplers.variates import draw_half_cauchy_variance

# The half-Cauchy ends here. Otherwise separable classes would have no posterior mean.
WIDEST_SLAB = 10.0


@kernel
def count_included(module: Module, state: State) -> int:
    """How many regions are in the model."""
    count = 0
    for value in state.coef[module.n_fixed :]:
        count += value != 0.0
    return count


@kernel
def draw_rate(module: Module, state: State, rng: Generator) -> None:
    """Draw the inclusion rate, whose prior is uniform."""
    included = count_included(module, state)
    inside = rng.standard_gamma(1.0 + included)
    outside = rng.standard_gamma(1.0 + state.coef.size - module.n_fixed - included)
    state.scales[RATE] = inside / (inside + outside)


@kernel
def draw_slab_sd(module: Module, state: State, rng: Generator) -> None:
    """Draw the slab's SD given the coefficients. Its prior is half-Cauchy(1 / sqrt(regions))."""
    regions, squares = state.coef[module.n_fixed :], 0.0
    for value in regions:
        squares += value * value
    scale, count = 1.0 / math.sqrt(regions.size), count_included(module, state)
    variance = draw_half_cauchy_variance(state.scales[SLAB_SD] ** 2, scale, squares, count, rng)
    if variance < WIDEST_SLAB**2:
        state.scales[SLAB_SD] = math.sqrt(variance)


@kernel
def propose_stretch(
    outcome: Outcome, module: Module, state: State, offset: np.ndarray, rng: Generator
) -> None:
    """Multiply the slab's SD and every region's coefficient by one factor, or stay.

    Gibbs steps creep in this direction, both when the effects are tiny and when the classes
    nearly separate. The move uses no latents. The slab's density cancels the coefficients'
    Jacobian, which leaves the likelihood, the half-Cauchy and one power of the factor.
    """
    factor = math.exp(rng.standard_normal() * 0.05 * 20.0 ** rng.random())
    slab_sd, n_regions = state.scales[SLAB_SD], state.coef.size - module.n_fixed
    if factor * slab_sd >= WIDEST_SLAB:
        return
    proposed = state.predictor.copy()
    add_scaled(proposed, factor - 1.0, state.predictor)
    add_scaled(proposed, 1.0 - factor, offset)
    for column in range(module.n_fixed):
        add_scaled(proposed, (1.0 - factor) * state.coef[column], module.design[column])
    prior_ratio = (1.0 + n_regions * slab_sd**2) / (1.0 + n_regions * (factor * slab_sd) ** 2)
    gain = log_likelihood(outcome, proposed, state.scales[VARIANCE])
    gain -= log_likelihood(outcome, state.predictor, state.scales[VARIANCE])
    if gain + math.log(factor * prior_ratio) > -rng.standard_exponential():
        state.scales[SLAB_SD] *= factor
        for column in range(module.n_fixed, state.coef.size):
            state.coef[column] *= factor
        for i in range(proposed.size):
            state.predictor[i] = proposed[i]
