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
from neuromultiscale.samplers.multiscale.rows import to_subjects
from neuromultiscale.samplers.multiscale.spectrum import Spectrum, fill_gram_row
from neuromultiscale.samplers.numerics.variates import accepts, draw_index, log_normal
from neuromultiscale.samplers.numerics.vectors import add_scaled, add_up, assign, clear, swap

_LARGE = 1.5  # In log odds for one SD. Smaller effects hop well enough given the latents.
# A try reads the basis once, so a sweep of two classes gets as many as read so many entries.
_ENTRIES_READ = 500_000
_LEAST_TRIES = 2
_MOST_TRIES = 32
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
def _is_listed(state: JointState, candidate: int) -> bool:
    is_listed = False
    for index in range(state.effects.length[0]):
        is_listed |= state.effects.candidate[index] == candidate
    return is_listed


@kernel
def _hop(
    model: JointModel, state: JointState, work: JointWorkspace, former: int, candidate: int
) -> float:
    """Move an effect, and add what it changes to `work.shrunk`. Return the priors' log ratio."""
    effects = state.effects
    coef = take_out(state, former)
    last = effects.length[0]
    log_ratio = 0.0
    for sign, place in ((-1.0, former), (1.0, candidate)):
        log_prior = log_prior_of_one_more(model, state, work.given, place, coef, effects.slab[last])
        log_ratio += sign * log_prior
        add_scaled(work.shrunk, np.float32(sign * coef), model.spectrum.candidates[place])
    effects.candidate[last] = candidate
    effects.length[0] += 1
    return log_ratio


@kernel
def affordable_tries(model: JointModel) -> int:
    return min(max(_ENTRIES_READ // model.rows.digits.size, _LEAST_TRIES), _MOST_TRIES)


@kernel
def propose_hops(
    model: JointModel,
    state: JointState,
    work: JointWorkspace,
    likelihood: Any,
    n_tries: int,
    rng: Generator,
) -> None:
    """Each try moves one effect with its coefficient, and keeps `latents.predictor` up to date.

    Every second try takes along an effect on the twin region. Opposite effects on two twins cancel
    what the whole brain shares, so neither could move alone. `likelihood` is that of two classes,
    or of one class against the rest.
    """
    effects = state.effects
    weight = work.given.exponent
    predictor = work.latents.predictor
    proposed = work.latents.working
    present = math.nan
    for attempt in range(n_tries):
        index = _draw_large_effect(state, weight, rng)
        if index < 0:
            return
        former = effects.candidate[index]
        n_moved = 1 + attempt % 2
        twin = model.twin[former]
        if n_moved == 2 and (twin == former or not _is_listed(state, twin)):
            continue
        log_ratio = math.log(_weigh_neighbours(model.spectrum, former, weight))
        candidate = draw_index(weight, rng)
        new_twin = model.twin[candidate]
        if _is_listed(state, candidate):
            continue
        if n_moved == 2 and (new_twin == candidate or _is_listed(state, new_twin)):
            continue
        log_ratio -= math.log(_weigh_neighbours(model.spectrum, candidate, weight))

        moves = (former, candidate), (twin, new_twin)
        clear(work.shrunk)
        for move in range(n_moved):
            log_ratio += _hop(model, state, work, *moves[move])
        to_subjects(model.rows, work.shrunk, proposed)
        add_scaled(proposed, 1.0, predictor)
        if math.isnan(present):
            present = likelihood.log_likelihood(predictor, 1.0)
        after = likelihood.log_likelihood(proposed, 1.0)
        if accepts(log_ratio + after - present, rng):
            add_scaled(state.fitted, 1.0, work.shrunk)
            assign(predictor, proposed)
            present = after
        else:
            for index in range(effects.length[0]):
                for move in range(n_moved):
                    if effects.candidate[index] == moves[move][1]:
                        effects.candidate[index] = moves[move][0]
