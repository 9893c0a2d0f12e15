"""Backfitting as a Gibbs sampler: each covariate's curve in turn, given the others."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.additive.outliers import draw_outlier_weight
from neuromultiscale.samplers.additive.pieces import NONE, Pieces, Terms, propose, write_piece
from neuromultiscale.samplers.additive.variances import draw_factors, move_cuts
from neuromultiscale.samplers.core import collapsed, likelihoods
from neuromultiscale.samplers.core.collapsed import EVIDENCE, SLAB_SD, VARIANCE, Regression
from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, Outcome
from neuromultiscale.samplers.core.slab import Slab, log_slab_prior
from neuromultiscale.samplers.numerics import cholesky
from neuromultiscale.samplers.numerics.variates import accepts, draw_half_cauchy_variance, draw_step
from neuromultiscale.samplers.numerics.vectors import add_scaled, assign, clear, dot


class Plan(NamedTuple):
    """The priors, and how many sweeps to make, in which each covariate gets `n_moves`.

    Attributes
    ----------
    log_count
        It is (covariates, counts), with the log prior of how many pieces there are.
    variance_cuts
        The noise is expected to take this many steps. Zero keeps it constant.
    candidates
        These subjects may be outliers.
    """

    log_count: np.ndarray
    slab: Slab
    variance_cuts: float
    candidates: np.ndarray
    n_sweeps: int = 0
    n_moves: int = 0


class AdditiveState(NamedTuple):
    """The state of an additive model's chain, and its workspace.

    Attributes
    ----------
    curves
        It is (covariates, bins).
    cuts, factors
        They describe the noise in the first covariate's bins.
    outlier_weight
        It is each subject's factor on the precision, which is 1 but for outliers.
    regression
        Its subjects are the bins of the covariate whose turn it is.
    """

    pieces: Pieces
    curves: np.ndarray
    intercept: np.ndarray
    cuts: np.ndarray
    factors: np.ndarray
    predictor: np.ndarray
    outlier_weight: np.ndarray
    weight: np.ndarray
    score: np.ndarray
    regression: Regression


@kernel
def _set_up_term(terms: Terms, state: AdditiveState, term: int) -> None:
    """Set up the regression of the partial residuals on one covariate's pieces."""
    regression = state.regression
    clear(regression.weight)
    clear(regression.linear)
    for i in range(state.score.size):
        regression.weight[terms.bins[term, i]] += state.weight[i]
        regression.linear[terms.bins[term, i]] += state.score[i]
    for i in range(state.factors.size):
        regression.linear[i] += regression.weight[i] * state.curves[term, i]
    clear(regression.included)
    for slot in range(state.pieces.number[term]):
        regression.included[slot] = True
        write_piece(terms, state.pieces, term, slot, regression.sums[slot])
    collapsed.fill_normal_equations(regression)
    regression.scales[EVIDENCE] = collapsed.try_slab(regression, regression.scales[SLAB_SD])
    cholesky.copy_factor(regression.factor, regression.proposed)


@kernel
def _remove_piece(pieces: Pieces, regression: Regression, term: int, slot: int) -> None:
    """Remove a piece, and move the last piece into its slot."""
    last = pieces.number[term] = pieces.number[term] - 1
    pieces.shape[term, slot] = pieces.shape[term, last]
    pieces.position[term, slot] = pieces.position[term, last]
    assign(regression.sums[slot], regression.sums[last])
    regression.included[slot] = True
    regression.included[last] = False
    for index in range(regression.factor.size[0]):
        if regression.factor.members[index] == last:
            regression.factor.members[index] = slot


@kernel
def _log_odds_of_any(pieces: Pieces, term: int) -> float:
    """Return the prior log odds that this covariate has any piece, given the other covariates.

    The rate at which covariates have pieces is uniform, and is integrated out.
    """
    count = 0
    for other in range(pieces.number.size):
        count += other != term and pieces.number[other] > 0
    return math.log((count + 1) / (pieces.number.size - count))


@kernel
def _move_pieces(terms: Terms, plan: Plan, state: AdditiveState, term: int, rng: Generator) -> None:
    """Make reversible-jump moves on one curve, with its coefficients integrated out."""
    regression = state.regression
    pieces = state.pieces
    log_odds = _log_odds_of_any(pieces, term)
    for _ in range(plan.n_moves):
        move = propose(terms, pieces, term, plan.log_count[term], log_odds, rng)
        if move.log_ratio == -math.inf:
            continue
        for slot in move.dying:
            if slot != NONE:
                regression.included[collapsed.touch(regression, slot)] = False
        for slot in range(pieces.number[term], pieces.number[term] + move.n_born):
            draft = collapsed.touch(regression, slot)
            regression.included[draft] = True
            write_piece(terms, pieces, term, slot, regression.sums[draft])
        if collapsed.accept_drafts(regression, move.log_ratio, rng):
            pieces.number[term] += move.n_born
            for slot in move.dying:
                if slot != NONE:
                    _remove_piece(pieces, regression, term, slot)


@kernel
def _draw_curve(terms: Terms, state: AdditiveState, term: int, rng: Generator) -> None:
    """Draw the covariate's curve and a change of the intercept, and update the predictor."""
    regression = state.regression
    curve = state.curves[term]
    cholesky.draw_members(regression.factor, regression.coef, rng)
    change = regression.weighted
    shift = regression.coef[-1]
    for i in range(curve.size):
        change[i] = shift - curve[i]
        curve[i] = 0.0
    for slot in range(state.pieces.number[term]):
        state.pieces.coef[term, slot] = regression.coef[slot]
        add_scaled(curve, regression.coef[slot], regression.sums[slot])
    add_scaled(change[: curve.size], 1.0, curve)
    state.intercept[0] += shift
    for i in range(state.score.size):
        state.predictor[i] += change[terms.bins[term, i]]
        state.score[i] -= state.weight[i] * change[terms.bins[term, i]]


@kernel
def _draw_slab_sd(slab: Slab, state: AdditiveState, rng: Generator) -> None:
    """Draw the slab's SD given the coefficients."""
    squares = 0.0
    for term in range(state.pieces.number.size):
        for slot in range(state.pieces.number[term]):
            squares += state.pieces.coef[term, slot] ** 2
    count = state.pieces.number.sum()
    variance = state.regression.scales[SLAB_SD] ** 2
    sd = math.sqrt(draw_half_cauchy_variance(variance, slab.scale, squares, count, rng))
    if sd < slab.widest:
        state.regression.scales[SLAB_SD] = sd


@kernel
def _propose_rescaling(slab: Slab, state: AdditiveState, rng: Generator) -> None:
    """Multiply the slab's SD and every curve by one factor, or stay. New latents must follow."""
    scales = state.regression.scales
    factor = math.exp(draw_step(rng))
    slope = curvature = 0.0
    for i in range(state.score.size):
        effect = state.predictor[i] - state.intercept[0]
        slope += state.score[i] * effect
        curvature += state.weight[i] * effect * effect
    log_ratio = log_slab_prior(slab, factor * scales[SLAB_SD])
    log_ratio -= log_slab_prior(slab, scales[SLAB_SD])
    log_ratio += (factor - 1.0) * (slope - 0.5 * (factor - 1.0) * curvature)
    if accepts(log_ratio, rng):
        scales[SLAB_SD] *= factor
        for i in range(state.score.size):
            state.predictor[i] += (factor - 1.0) * (state.predictor[i] - state.intercept[0])
        for term in range(len(state.curves)):
            add_scaled(state.curves[term], factor - 1.0, state.curves[term])
            add_scaled(state.pieces.coef[term], factor - 1.0, state.pieces.coef[term])


@kernel
def _draw_weights(
    outcome: Outcome, terms: Terms, plan: Plan, state: AdditiveState, rng: Generator
) -> None:
    """Redraw the latent variables and the outliers' weights."""
    variance = state.regression.scales[VARIANCE]
    bins = terms.bins[0]
    likelihoods.draw_latents(outcome, state.predictor, variance, state.weight, state.score, rng)
    for i in plan.candidates:
        square = state.score[i] ** 2 * variance * state.factors[bins[i]]
        state.outlier_weight[i] = draw_outlier_weight(square, bins.size, rng)
    for i in range(bins.size):
        state.weight[i] *= state.outlier_weight[i] * state.factors[bins[i]]
        state.score[i] *= state.outlier_weight[i] * state.factors[bins[i]]


@kernel
def _draw_noise(
    outcome: Outcome, terms: Terms, plan: Plan, state: AdditiveState, rng: Generator
) -> None:
    """Draw the steps of the noise, if it has any, and then its overall variance."""
    counts = state.regression.weight[: state.factors.size]
    squares = state.regression.linear[: state.factors.size]
    scales = state.regression.scales
    clear(counts)
    clear(squares)
    for i in range(outcome.values.size):
        error = outcome.values[i] - state.predictor[i]
        counts[terms.bins[0, i]] += 1.0
        squares[terms.bins[0, i]] += state.outlier_weight[i] * error * error / scales[VARIANCE]
    if plan.variance_cuts:
        n_free = max(terms.n_ordered[0] - 1, 0)
        move_cuts(state.cuts, n_free, plan.variance_cuts, counts, squares, rng)
        draw_factors(state.cuts, counts, squares, state.factors, rng)
    total = dot(state.factors, squares) * scales[VARIANCE]
    drawn = draw_half_cauchy_variance(scales[VARIANCE], 1.0, total, outcome.n_subjects, rng)
    scales[VARIANCE] = max(drawn, likelihoods.LEAST_VARIANCE)


@entry_point
def advance_curves(
    outcome: Outcome, terms: Terms, plan: Plan, state: AdditiveState, rng: Generator
) -> None:
    """Make the plan's sweeps, and record the deviance at their end."""
    for _ in range(plan.n_sweeps):
        _draw_weights(outcome, terms, plan, state, rng)
        for term in range(len(terms.bins)):
            _set_up_term(terms, state, term)
            _move_pieces(terms, plan, state, term, rng)
            _draw_curve(terms, state, term, rng)
        _draw_slab_sd(plan.slab, state, rng)
        _propose_rescaling(plan.slab, state, rng)
        if outcome.family == GAUSSIAN and math.isnan(outcome.known_variance):
            _draw_noise(outcome, terms, plan, state, rng)
    deviance = -2.0 * likelihoods.log_likelihood(outcome, state.predictor, 1.0)
    state.regression.scales[collapsed.DEVIANCE] = deviance / outcome.n_subjects
