"""Updates of the joint model's background: its variance, and then every coefficient."""

import math

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, LEAST_VARIANCE
from neuromultiscale.samplers.multiscale.focal import FocalEffects
from neuromultiscale.samplers.multiscale.joint_state import JointModel, JointState, JointWorkspace
from neuromultiscale.samplers.multiscale.spectrum import Spectrum, gram_entry, weighted_inner
from neuromultiscale.samplers.numerics.batches import fill_normals
from neuromultiscale.samplers.numerics.variates import draw_index
from neuromultiscale.samplers.numerics.vectors import add_scaled, clear, dot

_OVERRELAXATION = -0.9
_ROUNDING = 1e-6  # Of the outcome's sum of squares, in single precision.


@kernel
def factor_effects(
    model: JointModel, point: int, effects: FocalEffects, work: JointWorkspace
) -> float:
    """Fill `upper` and `solved` at a grid point. Return the log determinant of the factor."""
    spectrum = model.spectrum
    upper = work.given.upper
    solved = work.given.solved
    log_determinant = 0.0
    for i, candidate in enumerate(effects.candidate[: effects.length[0]]):
        column = spectrum.candidates[candidate]
        score = weighted_inner(column, spectrum.shrinkage[point], work.projection)
        precision = np.float64(spectrum.squares[point, candidate])
        for j in range(i):
            product = np.float64(gram_entry(spectrum, point, effects.candidate[j], candidate))
            for earlier in range(j):
                product -= upper[earlier, i] * upper[earlier, j]
            upper[j, i] = product / upper[j, j]
            precision -= upper[j, i] ** 2
            score -= upper[j, i] * solved[j]
        ridge = 1.0 / model.prior.slab_variance[effects.slab[i]]
        upper[i, i] = math.sqrt(max(precision, 0.0) + ridge)
        solved[i] = score / upper[i, i]
        log_determinant += math.log(upper[i, i])
    return log_determinant


@kernel
def draw_point(
    model: JointModel,
    effects: FocalEffects,
    work: JointWorkspace,
    remainder: float,
    n_free: int,
    rng: Generator,
) -> int:
    """Draw a grid point, with every coefficient and the noise variance integrated out."""
    log_weight = work.grid_weight
    solved = work.given.solved[: effects.length[0]]
    highest = -math.inf
    for point in range(log_weight.size):
        shrinkage = model.spectrum.shrinkage[point]
        log_determinant = factor_effects(model, point, effects, work)
        log_determinant += 0.5 * model.spectrum.log_determinant[point]
        log_weight[point] = model.spectrum.log_prior[point] - log_determinant
        total = remainder + weighted_inner(work.projection, shrinkage, work.projection)
        squares = max(total - dot(solved, solved), _ROUNDING * total, LEAST_VARIANCE)
        work.grid_squares[point] = squares
        if math.isnan(model.outcome.known_variance):
            log_weight[point] -= 0.5 * n_free * math.log(squares)
        else:
            log_weight[point] -= 0.5 * squares / model.outcome.known_variance
        highest = max(highest, log_weight[point])
    for point in range(log_weight.size):
        log_weight[point] = math.exp(log_weight[point] - highest)
    return draw_index(log_weight, rng)


@kernel
def draw_deviations(
    model: JointModel, state: JointState, work: JointWorkspace, rng: Generator
) -> None:
    """Draw how far the background will lie from its conditional mean.

    For classes it goes to the other side of that mean, which is overrelaxation (Adler 1981).
    """
    pull = 0.0 if model.outcome.family == GAUSSIAN else _OVERRELAXATION
    fill_normals(work.deviation, rng)
    shrinkage = model.spectrum.shrinkage[state.point[0]]
    for j in range(work.deviation.size):
        share = 1.0 - shrinkage[j]
        mean = share * (work.projection[j] - state.fitted[j] + state.background[j])
        former = (state.background[j] - mean) / math.sqrt(share * model.errors.variances[0])
        relaxed = pull * former + math.sqrt(1.0 - pull**2) * work.deviation[j]
        work.deviation[j] = relaxed if share > 0.0 else work.deviation[j]


@kernel
def draw_coefficients(
    spectrum: Spectrum,
    point: int,
    state: JointState,
    work: JointWorkspace,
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
        later = dot(upper[i, i + 1 : count], state.coef[i + 1 :])
        drawn = scale * (work.given.solved[i] + sd * rng.standard_normal())
        state.coef[i] = (drawn - later) / upper[i, i]
        add_scaled(fitted, state.coef[i], spectrum.candidates[state.effects.candidate[i]])
    for j in range(fitted.size):
        share = 1.0 - spectrum.shrinkage[point, j]
        mean = share * (scale * work.projection[j] - fitted[j])
        state.background[j] = mean + scale * sd * math.sqrt(share) * work.deviation[j]
        fitted[j] += state.background[j]
