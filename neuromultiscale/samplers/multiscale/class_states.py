"""The states of several classes' predictors, held as one whose arrays have a first axis of classes.

A tuple of states would be another type for each number of classes, and would be compiled anew. Only
kernels may ask for a view, since an entry point would release references that it was never given.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.core.intercepts import Intercepts
from neuromultiscale.samplers.multiscale.focal import FocalEffects
from neuromultiscale.samplers.multiscale.joint import JointDraws
from neuromultiscale.samplers.multiscale.joint_state import JointState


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
def log_sum_without(values: np.ndarray, left_out: int) -> float:
    """Return the log of the sum of the exponentials, of all but one value or, for -1, of all."""
    highest = -math.inf
    for k, value in enumerate(values):
        if k != left_out:
            highest = max(highest, value)
    total = 0.0
    for k, value in enumerate(values):
        if k != left_out:
            total += math.exp(value - highest)
    return highest + math.log(total)


@kernel
def log_likelihood(classes: np.ndarray, predictors: np.ndarray) -> float:
    """Return the multinomial log likelihood of (classes, subjects) predictors."""
    total = 0.0
    for i, observed in enumerate(classes):
        total += predictors[int(observed), i] - log_sum_without(predictors[:, i], -1)
    return total
