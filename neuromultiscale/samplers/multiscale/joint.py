"""The joint posterior on a known hierarchy: a few focal effects over a diffuse background."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.core.intercepts import group_variances, prior_squares, with_intercepts
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.core.stream import Stream
from neuromultiscale.samplers.multiscale import background, focal, joint_state
from neuromultiscale.samplers.multiscale.focal import FocalEffects
from neuromultiscale.samplers.multiscale.hops import affordable_tries, propose_hops
from neuromultiscale.samplers.multiscale.joint_state import JointModel, JointState, JointWorkspace
from neuromultiscale.samplers.multiscale.latents import (
    TwoClasses,
    draw_errors,
    draw_offsets,
    move_intercepts,
)
from neuromultiscale.samplers.multiscale.rescaling import propose_rescaling
from neuromultiscale.samplers.multiscale.rows import to_directions, to_subjects
from neuromultiscale.samplers.multiscale.spectrum import inner
from neuromultiscale.samplers.numerics.vectors import assign, dot, multiply

_JUMPS = 3  # Each time the focal effects are updated.
# They are updated once in so many sweeps. Between those, only the latents of classes need sweeps.
_GAUSSIAN_SPACING = 2
CLASS_SPACING = 5


class JointDraws(NamedTuple):
    """Each has a row for each draw.

    Attributes
    ----------
    focal, focal_mean, focal_sd
        They are each candidate's coefficient, and the mean and SD of its conditional posterior.
    background
        It is along each direction, and so holds the intercept and the covariates too.
    variance, group_variance, point
        They are the noise's variance, the two `group_variances`, and the background's grid point.
    """

    focal: np.ndarray
    focal_mean: np.ndarray
    focal_sd: np.ndarray
    background: np.ndarray
    variance: np.ndarray
    group_variance: np.ndarray
    point: np.ndarray


def empty_draws(model: JointModel, *shape: int) -> JointDraws:
    n_candidates, n_directions = model.spectrum.candidates.shape
    coef, mean, sd = np.zeros((3, *shape, n_candidates), np.float32)
    along = np.zeros((*shape, n_directions), np.float32)
    variance = np.zeros(shape)
    group_variance = np.zeros((*shape, 2))
    return JointDraws(coef, mean, sd, along, variance, group_variance, np.zeros(shape, int))


@kernel
def fill_predictor(model: JointModel, state: JointState, predictor: np.ndarray) -> None:
    """Work out each subject's predictor, with any groups' intercepts."""
    to_subjects(model.rows, state.fitted, predictor)
    with_intercepts(state.intercepts, predictor, predictor)


@kernel
def project_latents(
    model: JointModel, state: JointState, work: JointWorkspace, rng: Generator
) -> tuple[float, int]:
    """Project new errors. Return the squares outside the basis, and the number of latents."""
    latents = work.latents
    intercepts = state.intercepts
    move_intercepts(intercepts, latents, rng)
    squares, n_offsets = draw_offsets(model.errors, latents, rng)
    to_directions(model.rows, latents.working, work.projection)
    squares += dot(latents.working, latents.working) - dot(work.projection, work.projection)
    of_intercepts, n_intercepts = prior_squares(intercepts)
    squares += model.errors.variances[0] * of_intercepts
    return squares, latents.working.size + n_offsets + n_intercepts


@kernel
def _condition(model: JointModel, point: int, effects: FocalEffects, work: JointWorkspace) -> None:
    """Work out what the data say of each candidate, at this grid point and given the effects."""
    spectrum = model.spectrum
    given = work.given
    if model.outcome.family == GAUSSIAN:
        assign(given.score, work.scores[point])
    else:
        for j in range(work.shrunk.size):
            work.shrunk[j] = spectrum.shrinkage[point, j] * work.projection[j]
        for candidate in range(given.score.size):
            given.score[candidate] = inner(spectrum.candidates[candidate], work.shrunk)
    assign(given.precision, spectrum.squares[point])
    count = effects.length[0]
    effects.length[0] = 0
    for _ in range(count):
        focal.append(spectrum, point, model.prior, effects, given)


@kernel
def update_predictor(
    model: JointModel,
    state: JointState,
    work: JointWorkspace,
    remainder: float,
    n_free: int,
    moves_effects: bool,
    rng: Generator,
) -> tuple[float, float]:
    """Update it given the outcome's projection. Return the noise variance, and a rescaling.

    For classes the variance is drawn too, and the rescaling restores its fixed value. This is
    parameter expansion (Liu and Wu 1999).
    """
    is_gaussian = model.outcome.family == GAUSSIAN
    effects = state.effects
    background.draw_deviations(model, state, work, rng)
    point = background.draw_point(model, effects, work, remainder, n_free, rng)
    state.point[0] = point
    variance = model.outcome.known_variance
    if math.isnan(variance):
        variance = 0.5 * work.grid_squares[point] / rng.standard_gamma(0.5 * n_free)
    if moves_effects:
        _condition(model, point, effects, work)
        prior = model.prior
        focal.update_effects(
            model.spectrum, point, prior, effects, work.given, variance, _JUMPS, rng
        )
    else:
        background.factor_effects(model, point, effects, work)
    scale = 1.0 if is_gaussian else math.sqrt(model.errors.variances[0] / variance)
    background.draw_coefficients(
        model.spectrum, point, state, work, math.sqrt(variance), scale, rng
    )
    multiply(state.intercepts.values, scale)
    return variance, scale


@kernel
def _sweep(
    model: JointModel, state: JointState, work: JointWorkspace, moves_effects: bool, rng: Generator
) -> tuple[float, float]:
    """Update everything once, for a number or two classes."""
    remainder = model.remainder
    n_free = model.outcome.n_subjects - model.spectrum.n_fixed
    if model.outcome.family != GAUSSIAN:
        fill_predictor(model, state, work.latents.predictor)
        propose_rescaling(model, state, work.latents, rng)
        if moves_effects:
            likelihood = TwoClasses(model.outcome.values, work.latents.variance)
            propose_hops(model, state, work, likelihood, affordable_tries(model), rng)
        draw_errors(model.outcome.values, model.errors, work.latents, rng)
        remainder, n_free = project_latents(model, state, work, rng)
    return update_predictor(model, state, work, remainder, n_free, moves_effects, rng)


@kernel
def record(state: JointState, variance: float, scale: float, draws: JointDraws, draw: int) -> None:
    """Keep the state that a sweep left, which moved the effects and returned these two numbers."""
    effects = state.effects
    for i, candidate in enumerate(effects.candidate[: effects.length[0]]):
        draws.focal[draw, candidate] = state.coef[i]
        draws.focal_mean[draw, candidate] = scale * effects.mean[i]
        draws.focal_sd[draw, candidate] = scale * effects.sd[i]
    assign(draws.background[draw], state.background)
    draws.variance[draw] = scale**2 * variance
    draws.group_variance[draw, 0], draws.group_variance[draw, 1] = group_variances(state.intercepts)
    draws.point[draw] = state.point[0]


@entry_point
def run_sweeps(
    model: JointModel,
    state: JointState,
    work: JointWorkspace,
    n_sweeps: int,
    draws: JointDraws,
    rng: Generator,
) -> None:
    """Fill in a draw after every `n_sweeps`."""
    stream: Any = Stream(np.empty(4, np.uint64), rng)
    stream.seed()
    is_gaussian = model.outcome.family == GAUSSIAN
    spacing = _GAUSSIAN_SPACING if is_gaussian else CLASS_SPACING
    variance = scale = 1.0
    for draw in range(len(draws.point)):
        for n_left in range(n_sweeps - 1, -1, -1):
            if n_left % spacing == 0 or not is_gaussian:
                variance, scale = _sweep(model, state, work, n_left % spacing == 0, stream)
        record(state, variance, scale, draws, draw)


class JointSampler(NamedTuple):
    """Its draws are the fields of `JointDraws`."""

    model: JointModel
    n_sweeps: int
    batch: int = 125

    def init(self, rng: Generator) -> JointState:
        return joint_state.initial_state(self.model, rng)

    def step(self, state: JointState, n_draws: int, rng: Generator) -> Draws:
        draws = empty_draws(self.model, n_draws)
        work = joint_state.empty_workspace(self.model, state)
        run_sweeps(self.model, state, work, self.n_sweeps, draws, rng)
        return draws._asdict()
