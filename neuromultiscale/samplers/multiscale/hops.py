"""Hops of large focal effects between correlated candidates.

The latents pin each subject's predictor to within the error's SD, so given them a large effect
cannot move. The likelihood itself lets it, since it hardly changes for a subject who is surely in
or out of the class.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.multiscale import focal
from neuromultiscale.samplers.multiscale.focal import Conditionals
from neuromultiscale.samplers.multiscale.joint_state import JointModel, JointState, JointWorkspace
from neuromultiscale.samplers.multiscale.spectrum import Spectrum, fill_gram_row, inner
from neuromultiscale.samplers.numerics.variates import accepts, draw_index, log_normal
from neuromultiscale.samplers.numerics.vectors import add_scaled, add_up, assign, clear, swap

_LARGE = 1.5  # In log odds for one SD. Smaller effects hop well enough given the latents.
_TRIES = 6
_NEAREST = 0.03  # Candidates whose correlation is within this of 1 are proposed about equally.


@kernel
def take_out(state: JointState, candidate: int) -> float:
    """Move a candidate's effect just past the end of the list. Return its coefficient, or zero."""
    effects = state.effects
    last = effects.length[0] - 1
    for index in range(last + 1):
        if effects.candidate[index] == candidate:
            swap(effects.candidate, index, last)
            swap(effects.slab, index, last)
            swap(state.coef, index, last)
            effects.length[0] = last
            return state.coef[last]
    return 0.0


@kernel
def log_prior_of_one_more(
    model: JointModel,
    state: JointState,
    given: Conditionals,
    candidate: int,
    coef: float,
    slab: int,
) -> float:
    """Compare the set of effects with and without one. Its slab is proposed from its prior."""
    if coef == 0.0:
        return 0.0
    prior = model.prior
    length = state.effects.length[0]
    if length == prior.growth.size:
        return -math.inf
    focal.stratum_prior(prior, state.effects.candidate[:length], given.stratum_weight)
    stratum = 0
    while prior.starts[stratum + 1] <= candidate:
        stratum += 1
    size = prior.starts[stratum + 1] - prior.starts[stratum]
    odds = (length + 1) * prior.growth[length] * given.stratum_weight[stratum] / size
    return math.log(odds) + log_normal(coef, model.errors.variances[0] * prior.slab_variance[slab])


@kernel
def _weigh_neighbours(spectrum: Spectrum, candidate: int, weight: np.ndarray) -> float:
    """Weigh the other candidates by their correlation with one, and return the total."""
    fill_gram_row(spectrum, 0, candidate, weight)
    per_square = 1.0 / spectrum.squares[0, candidate]
    for other in range(weight.size):
        weight[other] = 1.0 / (1.0 + _NEAREST - weight[other] * per_square) ** 3
    weight[candidate] = 0.0
    return add_up(weight)


@kernel
def _draw_large_effect(state: JointState, weight: np.ndarray, rng: Generator) -> int:
    """Draw a large effect's place in the list, by its square, or return -1 if there is none."""
    length = state.effects.length[0]
    for index in range(length):
        weight[index] = state.coef[index] ** 2 if abs(state.coef[index]) > _LARGE else 0.0
    return draw_index(weight[:length], rng) if add_up(weight[:length]) > 0.0 else -1


@kernel
def propose_hops(
    model: JointModel,
    state: JointState,
    work: JointWorkspace,
    likelihood: Any,
    rng: Generator,
) -> None:
    """Each try moves one effect with its coefficient, and keeps `latents.predictor` up to date.

    `likelihood` is that of two classes, or of one class against the rest.
    """
    spectrum = model.spectrum
    effects = state.effects
    given = work.given
    predictor = work.latents.predictor
    proposed = work.latents.working
    change = work.shrunk
    present = math.nan
    for _ in range(_TRIES):
        index = _draw_large_effect(state, given.exponent, rng)
        if index < 0:
            return
        former = effects.candidate[index]
        log_ratio = math.log(_weigh_neighbours(spectrum, former, given.exponent))
        candidate = draw_index(given.exponent, rng)
        is_taken = False
        for other in effects.candidate[: effects.length[0]]:
            is_taken |= other == candidate
        if is_taken:
            continue
        log_ratio -= math.log(_weigh_neighbours(spectrum, candidate, given.exponent))

        coef = take_out(state, former)
        last = effects.length[0]
        log_ratio += log_prior_of_one_more(model, state, given, candidate, coef, effects.slab[last])
        log_ratio -= log_prior_of_one_more(model, state, given, former, coef, effects.slab[last])
        effects.length[0] += 1

        clear(change)
        add_scaled(change, coef, spectrum.candidates[candidate])
        add_scaled(change, -coef, spectrum.candidates[former])
        for i in range(predictor.size):
            proposed[i] = predictor[i] + inner(spectrum.basis[i], change)
        if math.isnan(present):
            present = likelihood.log_likelihood(predictor, 1.0)
        after = likelihood.log_likelihood(proposed, 1.0)
        if accepts(log_ratio + after - present, rng):
            effects.candidate[last] = candidate
            add_scaled(state.fitted, 1.0, change)
            assign(predictor, proposed)
            present = after
