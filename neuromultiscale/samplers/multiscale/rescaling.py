"""A Metropolis step that multiplies the predictor of classes, and the SDs of its parts.

The errors are integrated out, so this moves the overall size far more than they would allow.
"""

import math
from typing import Any

from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.core.intercepts import log_ratio_of_rescaling, rescale
from neuromultiscale.samplers.multiscale.joint_state import JointModel, JointState
from neuromultiscale.samplers.multiscale.latents import Latents, TwoClasses
from neuromultiscale.samplers.multiscale.spectrum import Spectrum
from neuromultiscale.samplers.numerics.variates import accepts, draw_step
from neuromultiscale.samplers.numerics.vectors import multiply


@kernel
def proposal(spectrum: Spectrum, point: int, step: float, goes_up: bool) -> tuple[int, float]:
    """Return the next grid point and the factor that leads to it, which is 0 beyond the grid.

    Without a background, the logarithm of the factor is `step`.
    """
    if point == 0:
        return 0, math.exp(step)
    proposed = point + 1 if goes_up else point - 1
    if not 0 < proposed < spectrum.grid.size:
        return point, 0.0
    return proposed, math.sqrt(spectrum.grid[proposed] / spectrum.grid[point])


@kernel
def draw_proposal(spectrum: Spectrum, point: int, rng: Generator) -> tuple[int, float]:
    step = draw_step(rng)
    return proposal(spectrum, point, step, point > 0 and rng.random() < 0.5)


@kernel
def log_prior_ratio(model: JointModel, state: JointState, proposed: int, factor: float) -> float:
    """Return the log ratio of the priors, with the Jacobian."""
    spectrum = model.spectrum
    point = state.point[0]
    count = state.effects.length[0]
    squares = 0.0
    for i in range(count):
        squares += state.coef[i] ** 2 / model.prior.slab_variance[state.effects.slab[i]]
    for j, shrinkage in enumerate(spectrum.shrinkage[point, : spectrum.n_fixed]):
        squares += state.background[j] ** 2 * shrinkage / (1.0 - shrinkage)
    log_ratio = spectrum.log_prior[proposed] - spectrum.log_prior[point]
    log_ratio += (count + spectrum.n_fixed) * math.log(factor)
    log_ratio -= 0.5 * (factor**2 - 1.0) * squares / model.errors.variances[0]
    return log_ratio + log_ratio_of_rescaling(state.intercepts, factor)


@kernel
def rescale_state(state: JointState, proposed: int, factor: float) -> None:
    state.point[0] = proposed
    rescale(state.intercepts, factor)
    multiply(state.coef[: state.effects.length[0]], factor)
    multiply(state.fitted, factor)
    multiply(state.background, factor)


@kernel
def propose_rescaling(
    model: JointModel, state: JointState, latents: Latents, rng: Generator
) -> None:
    """Make the step for two classes."""
    proposed, factor = draw_proposal(model.spectrum, state.point[0], rng)
    if factor == 0.0:
        return
    given: Any = TwoClasses(model.outcome.values, latents.variance)
    log_ratio = given.log_likelihood(latents.predictor, factor)
    log_ratio -= given.log_likelihood(latents.predictor, 1.0)
    if accepts(log_ratio + log_prior_ratio(model, state, proposed, factor), rng):
        rescale_state(state, proposed, factor)
        multiply(latents.predictor, factor)
