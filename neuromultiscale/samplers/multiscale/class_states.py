"""The states of several classes' predictors, held as one whose arrays have a first axis of classes.

A tuple of states would be another type for each number of classes, and would be compiled anew. Only
kernels may ask for a view, since an entry point would release references that it was never given.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from neuromultiscale.samplers.core.compilation import kernel, method_of
from neuromultiscale.samplers.core.intercepts import Intercepts
from neuromultiscale.samplers.multiscale.focal import FocalEffects
from neuromultiscale.samplers.multiscale.joint import JointDraws
from neuromultiscale.samplers.multiscale.joint_state import JointState
from neuromultiscale.samplers.numerics.batches import log_logistic
from neuromultiscale.samplers.numerics.vectors import assign


def stack_states(states: Sequence[Any]) -> Any:
    """Stack the arrays of named tuples, which may be nested."""
    if isinstance(states[0], np.ndarray):
        return np.stack(states)
    return type(states[0])(*map(stack_states, zip(*states, strict=True)))


@kernel
def state_of(states: JointState, k: int) -> JointState:
    """Return a view of one class's state."""
    length, candidate, slab, mean, sd = states.effects
    effects = FocalEffects(length[k], candidate[k], slab[k], mean[k], sd[k])
    group, starts, values, variance, precision, shift, predictor = states.intercepts
    intercepts = Intercepts(
        group[k], starts[k], values[k], variance[k], precision[k], shift[k], predictor[k]
    )
    _, coef, point, fitted, background, error_variance, _ = states
    return JointState(
        effects, coef[k], point[k], fitted[k], background[k], error_variance[k], intercepts
    )


@kernel
def draws_of(draws: JointDraws, k: int) -> JointDraws:
    """Return a view of one class's draws."""
    focal, mean, sd, background, variance, group_variance, point = draws
    return JointDraws(
        focal[k], mean[k], sd[k], background[k], variance[k], group_variance[k], point[k]
    )


@kernel
def fill_log_sums(predictors: np.ndarray, left_out: int, target: np.ndarray) -> None:
    """Find each subject's log sum of exponentials, over all classes but one, or for -1 all."""
    first = 1 if left_out == 0 else 0
    assign(target, predictors[first])
    for k in range(first + 1, len(predictors)):
        row = predictors[k]
        for i in range(target.size if k != left_out else 0):
            target[i] = max(target[i], row[i]) - log_logistic(abs(target[i] - row[i]))


@kernel
def multinomial_likelihood(classes: np.ndarray, predictors: np.ndarray, spare: np.ndarray) -> float:
    """Return the log likelihood of (classes, subjects) predictors."""
    fill_log_sums(predictors, -1, spare)
    total = 0.0
    for i, observed in enumerate(classes):
        total += predictors[int(observed), i] - spare[i]
    return total


class AgainstRest(NamedTuple):
    """One class given the others. `side` is 1 in it and -1 outside, and `rest` is their offset."""

    side: np.ndarray
    rest: np.ndarray


@method_of(AgainstRest)
def log_likelihood(given: AgainstRest, predictor: np.ndarray, factor: float) -> float:
    """Take the class's predictor times a factor."""
    side, rest = given
    total = 0.0
    for i in range(side.size):
        total += np.float64(log_logistic(side[i] * (factor * predictor[i] - rest[i])))
    return total
