"""Moves along what the classes have in common, of which a multinomial likelihood says nothing.

An effect on one class looks the same as the opposite effect on all the others. The prior prefers
the form with fewer effects, but updates of one class at a time could not get from one to the other.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.multiscale import focal
from neuromultiscale.samplers.multiscale.class_states import multinomial_likelihood, state_of
from neuromultiscale.samplers.multiscale.focal import Conditionals
from neuromultiscale.samplers.multiscale.hops import log_prior_of_one_more, take_out
from neuromultiscale.samplers.multiscale.joint_state import JointModel, JointState
from neuromultiscale.samplers.multiscale.rows import to_subjects
from neuromultiscale.samplers.numerics.variates import accepts, draw_below, draw_index, log_normal
from neuromultiscale.samplers.numerics.vectors import add_scaled, assign

# A coefficient that the shift takes to zero is dropped with the first probability, and one that it
# leaves far from zero with the second.
_DROPPED_NEAR = 0.9
_DROPPED_FAR = 0.01


class ClassWorkspace(NamedTuple):
    """Kernels allocate nothing, so they work in these.

    Attributes
    ----------
    predictors, proposed
        They are (classes, subjects), and include any groups' intercepts.
    spare
        It has room for a value of each subject.
    before, after, slab
        They are each class's coefficient of one candidate, and the slab that is proposed for it.
    """

    predictors: np.ndarray
    proposed: np.ndarray
    spare: np.ndarray
    before: np.ndarray
    after: np.ndarray
    slab: np.ndarray


@kernel
def draw_common_background(model: JointModel, states: JointState, rng: Generator) -> None:
    """Draw a shift of all the classes from the prior, along each direction that they all have."""
    shrinkage = model.spectrum.shrinkage
    for j in range(shrinkage.shape[1]):
        precision = 0.0
        total = 0.0
        for k, point in enumerate(states.point[:, 0]):
            ratio = shrinkage[point, j] / (1.0 - shrinkage[point, j])
            precision += ratio
            total += ratio * states.background[k, j]
        if precision < math.inf:
            sd = math.sqrt(model.errors.variances[0] / precision)
            shift = sd * rng.standard_normal() - total / precision
            for k in range(len(states.point)):
                states.background[k, j] += shift
                states.fitted[k, j] += shift


@kernel
def _chance_of_dropping(shifted: float, sd: float) -> float:
    return _DROPPED_FAR + _DROPPED_NEAR * math.exp(-0.125 * (shifted / sd) ** 2)


@kernel
def _log_proposal(coef: float, shifted: float, sd: float) -> float:
    """A coefficient is proposed as zero, or near where the shift takes it."""
    dropping = _chance_of_dropping(shifted, sd)
    if coef == 0.0:
        return math.log(dropping)
    return math.log(1.0 - dropping) + log_normal(coef - shifted, sd**2)


@kernel
def _draw_shifted(room: ClassWorkspace, giver: int, taker: int, rng: Generator) -> float:
    """Fill `after`. Return the log ratio of the reverse proposal's density to this one's."""
    n_classes, n_subjects = room.predictors.shape
    sd = math.sqrt(n_classes / n_subjects) * 10.0 ** rng.random()
    shift = room.before[giver]
    log_ratio = 0.0
    for k in range(n_classes):
        shifted = room.after[k] = room.before[k] - shift
        if k != giver and k != taker:
            is_dropped = rng.random() < _chance_of_dropping(shifted, sd)
            room.after[k] = 0.0 if is_dropped else shifted + sd * rng.standard_normal()
            log_ratio += _log_proposal(room.before[k], room.after[k] + shift, sd)
            log_ratio -= _log_proposal(room.after[k], shifted, sd)
    return log_ratio


@kernel
def _log_likelihood_ratio(model: JointModel, room: ClassWorkspace, candidate: int) -> float:
    """Fill in the `proposed` predictors, and compare them with the present ones."""
    to_subjects(model.rows, model.spectrum.candidates[candidate], room.spare)
    for k in range(len(room.before)):
        assign(room.proposed[k], room.predictors[k])
        add_scaled(room.proposed[k], room.after[k] - room.before[k], room.spare)
    classes = model.outcome.values
    log_ratio = multinomial_likelihood(classes, room.proposed, room.spare)
    return log_ratio - multinomial_likelihood(classes, room.predictors, room.spare)


@kernel
def propose_other_baseline(
    model: JointModel, states: JointState, given: Conditionals, room: ClassWorkspace, rng: Generator
) -> None:
    """Subtract one class's focal effect from every class's coefficient of that candidate, or stay.

    A class that had no effect there takes the opposite one, and could give it back.
    """
    n_classes = len(room.before)
    giver = draw_below(n_classes, rng)
    taker = (giver + 1 + draw_below(n_classes - 1, rng)) % n_classes
    lengths = states.effects.length[:, 0]
    if lengths[giver] == 0:
        return
    candidate = states.effects.candidate[giver, draw_below(lengths[giver], rng)]
    log_ratio = math.log(lengths[giver] / (lengths[taker] + 1))
    for k in range(n_classes):
        room.before[k] = take_out(state_of(states, k), candidate)

    is_accepted = False
    if room.before[taker] == 0.0:
        log_ratio += _draw_shifted(room, giver, taker, rng)
        for k in range(n_classes):
            state = state_of(states, k)
            focal.slab_prior(model.prior, state.effects, given.slab_weight)
            slab = room.slab[k] = draw_index(given.slab_weight, rng)
            log_ratio += log_prior_of_one_more(model, state, given, candidate, room.after[k], slab)
            slab = state.effects.slab[lengths[k]] if room.before[k] else 0
            log_ratio -= log_prior_of_one_more(model, state, given, candidate, room.before[k], slab)
        is_accepted = accepts(log_ratio + _log_likelihood_ratio(model, room, candidate), rng)

    for k in range(n_classes):
        coef = room.after[k] if is_accepted else room.before[k]
        if is_accepted:
            add_scaled(
                states.fitted[k], coef - room.before[k], model.spectrum.candidates[candidate]
            )
            assign(room.predictors[k], room.proposed[k])
        if is_accepted and coef != 0.0:
            states.effects.candidate[k, lengths[k]] = candidate
            states.effects.slab[k, lengths[k]] = room.slab[k]
            states.coef[k, lengths[k]] = coef
        lengths[k] += coef != 0.0
