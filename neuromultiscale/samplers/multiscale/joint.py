"""The joint posterior on a known hierarchy: a few focal effects over a diffuse background."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, LEAST_VARIANCE, Outcome
from neuromultiscale.samplers.core.runner import Draws
from neuromultiscale.samplers.core.stream import Stream
from neuromultiscale.samplers.multiscale import focal
from neuromultiscale.samplers.multiscale.focal import Conditionals, FocalEffects, FocalPrior
from neuromultiscale.samplers.multiscale.latents import (
    ERRORS,
    ErrorMixture,
    Latents,
    draw_errors,
    draw_offsets,
)
from neuromultiscale.samplers.multiscale.spectrum import Spectrum, gram_entry, inner, weighted_inner
from neuromultiscale.samplers.numerics.variates import draw_index
from neuromultiscale.samplers.numerics.vectors import add_scaled, assign, clear, dot, padded_zeros

_JUMPS = 3  # In each sweep.
_ROUNDING = 1e-6  # Of the outcome's sum of squares, in single precision.


class JointModel(NamedTuple):
    """A Gaussian outcome enters only through its sufficient statistics.

    Attributes
    ----------
    projection, remainder
        They are a Gaussian outcome along each direction, and its sum of squares outside them.
    n_free
        It is a Gaussian outcome's degrees of freedom: its size, less the intercept and covariates.
    """

    outcome: Outcome
    errors: ErrorMixture
    spectrum: Spectrum
    prior: FocalPrior
    projection: np.ndarray
    remainder: float
    n_free: int


class JointState(NamedTuple):
    """`fitted` is the predictor along each direction, and `variance` each subject's error's."""

    effects: FocalEffects
    fitted: np.ndarray
    variance: np.ndarray


class _Workspace(NamedTuple):
    given: Conditionals
    latents: Latents
    projection: np.ndarray
    shrunk: np.ndarray
    background: np.ndarray  # Along each direction, with the intercept and the covariates.
    scores: np.ndarray  # (grid, candidates), which for a Gaussian outcome never change.
    grid_weight: np.ndarray
    grid_squares: np.ndarray
    coef: np.ndarray


@kernel
def _draw_working_outcome(
    model: JointModel, state: JointState, work: _Workspace, rng: Generator
) -> tuple[float, int]:
    """Project new latents. Return the squares outside the basis, and the degrees of freedom."""
    basis = model.spectrum.basis
    latents = work.latents
    for i in range(len(basis)):
        latents.predictor[i] = inner(basis[i], state.fitted)
    draw_errors(model.outcome.values, model.errors, latents, rng)
    squares, n_offsets = draw_offsets(model.errors, latents, rng)
    clear(work.projection)
    for i in range(len(basis)):
        add_scaled(work.projection, np.float32(latents.working[i]), basis[i])
    squares += dot(latents.working, latents.working) - dot(work.projection, work.projection)
    return squares, len(basis) + n_offsets


@kernel
def _draw_background_variance(
    model: JointModel,
    effects: FocalEffects,
    work: _Workspace,
    remainder: float,
    n_free: int,
    rng: Generator,
) -> int:
    """Draw a grid point, with every coefficient and the noise variance integrated out."""
    spectrum = model.spectrum
    lower = work.given.upper
    solved = work.given.solved
    log_weight = work.grid_weight
    largest = -math.inf
    for point, shrinkage in enumerate(spectrum.shrinkage):
        total = remainder + weighted_inner(work.projection, shrinkage, work.projection)
        squares = total
        log_weight[point] = spectrum.log_weight[point]
        for i, candidate in enumerate(effects.candidate[: effects.length[0]]):
            score = weighted_inner(spectrum.candidates[candidate], shrinkage, work.projection)
            precision = np.float64(spectrum.squares[point, candidate])
            for j in range(i):
                product = gram_entry(spectrum, point, effects.candidate[j], candidate)
                lower[i, j] = (product - dot(lower[i, :j], lower[j])) / lower[j, j]
                precision -= lower[i, j] ** 2
                score -= lower[i, j] * solved[j]
            ridge = 1.0 / model.prior.slab_variance[effects.slab[i]]
            lower[i, i] = math.sqrt(max(precision, 0.0) + ridge)
            solved[i] = score / lower[i, i]
            squares -= solved[i] ** 2
            log_weight[point] -= math.log(lower[i, i])
        squares = work.grid_squares[point] = max(squares, _ROUNDING * total, LEAST_VARIANCE)
        if math.isnan(model.outcome.known_variance):
            log_weight[point] -= 0.5 * n_free * math.log(squares)
        else:
            log_weight[point] -= 0.5 * squares / model.outcome.known_variance
        largest = max(largest, log_weight[point])
    for point in range(log_weight.size):
        log_weight[point] = math.exp(log_weight[point] - largest)
    return draw_index(log_weight, rng)


@kernel
def _condition(model: JointModel, point: int, effects: FocalEffects, work: _Workspace) -> None:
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
def _draw_coefficients(
    spectrum: Spectrum,
    point: int,
    state: JointState,
    work: _Workspace,
    sd: float,
    scale: float,
    rng: Generator,
) -> None:
    """Draw the focal coefficients and then the rest of the predictor, and multiply by `scale`."""
    count = state.effects.length[0]
    upper = work.given.upper
    fitted = state.fitted
    clear(fitted)
    for i in range(count - 1, -1, -1):
        later = dot(upper[i, i + 1 : count], work.coef[i + 1 :])
        drawn = scale * (work.given.solved[i] + sd * rng.standard_normal())
        work.coef[i] = (drawn - later) / upper[i, i]
        add_scaled(fitted, work.coef[i], spectrum.candidates[state.effects.candidate[i]])
    for j in range(fitted.size):
        share = 1.0 - spectrum.shrinkage[point, j]
        work.background[j] = share * (scale * work.projection[j] - fitted[j])
        if share > 0.0:
            work.background[j] += scale * sd * math.sqrt(share) * rng.standard_normal()
        fitted[j] += work.background[j]


@entry_point
def run_sweeps(
    model: JointModel,
    state: JointState,
    work: _Workspace,
    n_sweeps: int,
    focal_draws: np.ndarray,
    background_draws: np.ndarray,
    scale_draws: np.ndarray,
    rng: Generator,
) -> None:
    """Fill in a draw after every `n_sweeps`.

    For classes the noise variance is drawn too, and everything is then rescaled to give it its
    fixed value. This is parameter expansion (Liu and Wu 1999), which lets the overall size move.
    """
    stream: Any = Stream(np.empty(4, np.uint64), rng)
    stream.seed()
    is_gaussian = model.outcome.family == GAUSSIAN
    effects = state.effects
    remainder = model.remainder
    n_free = model.n_free
    for sweep in range(n_sweeps * len(background_draws)):
        if not is_gaussian:
            remainder, n_free = _draw_working_outcome(model, state, work, stream)
        point = _draw_background_variance(model, effects, work, remainder, n_free, stream)
        variance = model.outcome.known_variance
        if math.isnan(variance):
            variance = 0.5 * work.grid_squares[point] / stream.standard_gamma(0.5 * n_free)
        _condition(model, point, effects, work)
        focal.update_effects(
            model.spectrum, point, model.prior, effects, work.given, variance, _JUMPS, stream
        )
        is_kept = (sweep + 1) % n_sweeps == 0
        scale = 1.0 if is_gaussian else math.sqrt(model.errors.variances[0] / variance)
        if is_kept or not is_gaussian:
            sd = math.sqrt(variance)
            _draw_coefficients(model.spectrum, point, state, work, sd, scale, stream)
        if is_kept:
            draw = sweep // n_sweeps
            for i, candidate in enumerate(effects.candidate[: effects.length[0]]):
                focal_draws[0, draw, candidate] = work.coef[i]
                focal_draws[1, draw, candidate] = scale * effects.mean[i]
                focal_draws[2, draw, candidate] = scale * effects.sd[i]
            assign(background_draws[draw], work.background)
            scale_draws[0, draw] = scale**2 * variance
            scale_draws[1, draw] = point


def build_model(outcome: Outcome, spectrum: Spectrum, prior: FocalPrior, n_flat: int) -> JointModel:
    projection = outcome.values @ spectrum.basis
    remainder = max(outcome.values @ outcome.values - projection @ projection, 0.0)
    if outcome.family == GAUSSIAN:
        spectrum = spectrum._replace(basis=spectrum.basis[:0])
    n_free = outcome.n_subjects - n_flat
    errors = ERRORS[outcome.family]
    return JointModel(outcome, errors, spectrum, prior, projection, remainder, n_free)


class JointSampler(NamedTuple):
    """Chains start without focal effects, and from predictors of different sizes."""

    model: JointModel
    n_sweeps: int

    def init(self, rng: Generator) -> JointState:
        most = len(self.model.prior.growth)
        effects = FocalEffects(np.zeros(1, int), *np.zeros((2, most), int), *np.zeros((2, most)))
        fitted = (4 * rng.random() * self.model.projection).astype(np.float32)
        variance = np.full(len(self.model.spectrum.basis), self.model.errors.variances[0])
        return JointState(effects, fitted, variance)

    def _workspace(self, state: JointState) -> _Workspace:
        spectrum = self.model.spectrum
        projection, shrunk, background = padded_zeros(3, len(state.fitted))
        projection[:] = self.model.projection
        predictor, error, working = np.zeros((3, len(state.variance)))
        latents = Latents(predictor, error, state.variance, working)
        scores = spectrum.shrinkage * projection @ spectrum.candidates.T
        given = focal.empty_conditionals(self.model.prior)
        by_point = np.zeros(len(scores)), np.zeros(len(scores))
        coef = np.zeros_like(given.solved)
        return _Workspace(given, latents, projection, shrunk, background, scores, *by_point, coef)

    def step(self, state: JointState, n_draws: int, rng: Generator) -> Draws:
        n_candidates, n_directions = self.model.spectrum.candidates.shape
        effects = np.zeros((3, n_draws, n_candidates), np.float32)
        rest = np.zeros((n_draws, n_directions), np.float32)
        scales = np.zeros((2, n_draws))
        work = self._workspace(state)
        run_sweeps(self.model, state, work, self.n_sweeps, effects, rest, scales, rng)
        draws = dict(zip(["focal", "focal_mean", "focal_sd"], effects, strict=True))
        return draws | {"rest": rest, "variance": scales[0], "point": scales[1].astype(int)}
