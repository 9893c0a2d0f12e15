"""The joint posterior of unordered classes, each of which has a predictor of its own.

Given the others, a class is a logistic regression whose offset is the log of the sum of their
exponentials (Holmes and Held 2006). It is then updated as two classes are, with a known variance.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.core.stream import Stream
from neuromultiscale.samplers.multiscale import baseline, joint, joint_state, rescaling
from neuromultiscale.samplers.multiscale.baseline import ClassWorkspace
from neuromultiscale.samplers.multiscale.class_states import (
    AgainstRest,
    draws_of,
    fill_log_sums,
    multinomial_likelihood,
    stack_states,
    state_of,
)
from neuromultiscale.samplers.multiscale.hops import propose_hops
from neuromultiscale.samplers.multiscale.joint import CLASS_SPACING, JointDraws
from neuromultiscale.samplers.multiscale.joint_state import JointModel, JointState, JointWorkspace
from neuromultiscale.samplers.multiscale.latents import Latents, choose_variances
from neuromultiscale.samplers.numerics.batches import draw_key, logistic_above, uniform_pair
from neuromultiscale.samplers.numerics.variates import (
    accepts,
    draw_below,
    draw_step,
)
from neuromultiscale.samplers.numerics.vectors import assign, multiply

_HOPS = 12  # Tries for each class in each sweep.


@kernel
def _propose_rescaling(
    model: JointModel, states: JointState, room: ClassWorkspace, only: int, rng: Generator
) -> None:
    """Rescale the predictor of one class or, for -1, those of all in one direction, or stay."""
    step = draw_step(rng)
    first = max(only, 0)
    last = only + 1 if only >= 0 else len(room.predictors)
    for k in range(len(room.predictors)):
        assign(room.proposed[k], room.predictors[k])
    log_ratio = 0.0
    for k in range(first, last):
        proposed, factor = rescaling.proposal(model.spectrum, states.point[k, 0], step, step > 0)
        if factor == 0.0:
            return
        log_ratio += rescaling.log_prior_ratio(model, state_of(states, k), proposed, factor)
        multiply(room.proposed[k], factor)
    log_ratio += multinomial_likelihood(model.outcome.values, room.proposed, room.spare)
    log_ratio -= multinomial_likelihood(model.outcome.values, room.predictors, room.spare)
    if accepts(log_ratio, rng):
        for k in range(first, last):
            proposed, factor = rescaling.proposal(
                model.spectrum, states.point[k, 0], step, step > 0
            )
            rescaling.rescale_state(state_of(states, k), proposed, factor)
            assign(room.predictors[k], room.proposed[k])


@kernel
def _draw_errors(
    model: JointModel, side: np.ndarray, rest: np.ndarray, latents: Latents, rng: Generator
) -> None:
    """Draw the errors of one class against the others, and which normal each comes from."""
    predictor, error, _, uniform = latents
    key = draw_key(rng)
    for i in range(side.size):
        share, uniform[i] = uniform_pair(key, i)
        error[i] = side[i] * logistic_above(side[i] * (rest[i] - predictor[i]), share)
    choose_variances(model.errors, latents)


@kernel
def _move_baseline(
    model: JointModel,
    states: JointState,
    work: JointWorkspace,
    room: ClassWorkspace,
    rng: Generator,
) -> None:
    """Move what the classes have in common, and work out the predictors afresh."""
    baseline.draw_common_background(model, states, rng)
    for k in range(len(room.predictors)):
        joint.fill_predictor(model, state_of(states, k), room.predictors[k])
    for _ in range(len(room.predictors)):
        baseline.propose_other_baseline(model, states, work.given, room, rng)


@kernel
def _sweep(
    model: JointModel,
    states: JointState,
    work: JointWorkspace,
    room: ClassWorkspace,
    moves_effects: bool,
    rng: Generator,
) -> None:
    """Rescale all the predictors and then one, and update each class in turn."""
    n_classes = len(room.predictors)
    for only in (-1, draw_below(n_classes, rng)):
        _propose_rescaling(model, states, room, only, rng)
    side = room.proposed[0]
    rest = room.proposed[1]
    for k in range(n_classes):
        state = state_of(states, k)
        for i, observed in enumerate(model.outcome.values):
            side[i] = 1.0 if observed == k else -1.0
        fill_log_sums(room.predictors, k, rest)
        assign(work.latents.predictor, room.predictors[k])
        propose_hops(model, state, work, AgainstRest(side, rest), _HOPS, rng)
        _draw_errors(model, side, rest, work.latents, rng)
        squares, n_free = joint.project_latents(model, state, work, rng)
        joint.update_predictor(model, state, work, squares, n_free, moves_effects, rng)
        joint.fill_predictor(model, state, room.predictors[k])


@kernel
def _record(model: JointModel, states: JointState, draws: JointDraws, draw: int) -> None:
    for k in range(len(draws.point)):
        joint.record(state_of(states, k), model.errors.variances[0], 1.0, draws_of(draws, k), draw)


@entry_point
def run_multinomial_sweeps(
    model: JointModel,
    states: JointState,
    work: JointWorkspace,
    room: ClassWorkspace,
    n_sweeps: int,
    draws: JointDraws,
    rng: Generator,
) -> None:
    """Fill in a draw of every class after every `n_sweeps`."""
    stream: Any = Stream(np.empty(4, np.uint64), rng)
    stream.seed()
    for draw in range(draws.point.shape[1]):
        for n_left in range(n_sweeps - 1, -1, -1):
            moves_effects = n_left % CLASS_SPACING == 0
            if moves_effects or n_left == n_sweeps - 1:
                _move_baseline(model, states, work, room, stream)
            _sweep(model, states, work, room, moves_effects, stream)
        _record(model, states, draws, draw)


class MultinomialSampler(NamedTuple):
    """Its draws are the fields of `JointDraws`, with a second axis of classes."""

    model: JointModel
    n_classes: int
    n_sweeps: int
    batch: int = 50

    def init(self, rng: Generator) -> JointState:
        members = self.model.outcome.values == np.arange(self.n_classes)[:, None]
        digits, scale = self.model.rows
        projections = np.einsum("ki,ij->kj", (members - 1 / self.n_classes) * scale, digits)
        models = [self.model._replace(projection=projection) for projection in projections]
        return stack_states([joint_state.initial_state(model, rng) for model in models])

    def step(self, states: JointState, n_draws: int, rng: Generator) -> Draws:
        outcome = self.model.outcome._replace(known_variance=self.model.errors.variances[0])
        model = self.model._replace(outcome=outcome)
        draws = joint.empty_draws(model, self.n_classes, n_draws)
        work = joint_state.empty_workspace(model, state_of(states, 0))
        predictors, proposed = np.zeros((2, self.n_classes, outcome.n_subjects))
        before, after = np.zeros((2, self.n_classes))
        spare = np.zeros(outcome.n_subjects)
        slab = np.zeros(self.n_classes, int)
        room = ClassWorkspace(predictors, proposed, spare, before, after, slab)
        run_multinomial_sweeps(model, states, work, room, self.n_sweeps, draws, rng)
        return {name: values.swapaxes(0, 1) for name, values in draws._asdict().items()}
