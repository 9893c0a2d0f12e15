"""Backfitting as a Gibbs sampler: each covariate's curve in turn, given the others."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.additive.outliers import draw_trust
from neuromultiscale.samplers.additive.pieces import (
    NONE,
    Pieces,
    Terms,
    log_odds_of_any,
    propose,
    write_piece,
)
from neuromultiscale.samplers.additive.variances import draw_factors
from neuromultiscale.samplers.core.collapsed import (
    DEVIANCE,
    EVIDENCE,
    SLAB_SD,
    VARIANCE,
    Regression,
    decide,
    fill_normal_equations,
    touch,
    try_slab,
)
from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.core.likelihoods import (
    GAUSSIAN,
    LEAST_VARIANCE,
    Outcome,
    draw_latents,
    log_likelihood,
)
from neuromultiscale.samplers.core.slab import Slab, log_slab_prior
from neuromultiscale.samplers.numerics import cholesky
from neuromultiscale.samplers.numerics.variates import draw_half_cauchy_variance, draw_step
from neuromultiscale.samplers.numerics.vectors import add_scaled, assign, clear, dot


class Plan(NamedTuple):
    """The priors, and how many sweeps to make, in which each covariate gets some moves."""

    log_count: np.ndarray  # (covariates, counts): the prior of how many pieces there are.
    slab: Slab
    variance_cuts: float  # How many steps the noise is expected to take. Zero keeps it even.
    suspects: np.ndarray  # The subjects who may be outliers.
    n_sweeps: int = 0
    n_moves: int = 0


class Chain(NamedTuple):
    pieces: Pieces
    curves: np.ndarray  # (covariates, bins)
    intercept: np.ndarray
    cuts: np.ndarray  # With `factors`, the noise in the first covariate's bins.
    factors: np.ndarray
    predictor: np.ndarray
    trust: np.ndarray  # Each subject's own factor on the precision.
    weight: np.ndarray
    score: np.ndarray
    regression: Regression  # Its subjects are the bins of the covariate whose turn it is.


@kernel
def _gather(terms: Terms, chain: Chain, term: int) -> None:
    """Set the regression up for one covariate, on what the others leave."""
    regression, pieces, bins = chain.regression, chain.pieces, terms.bins[term]
    clear(regression.weight)
    clear(regression.pull)
    for i in range(bins.size):
        regression.weight[bins[i]] += chain.weight[i]
        regression.pull[bins[i]] += chain.score[i]
    for i in range(chain.factors.size):
        regression.pull[i] += regression.weight[i] * chain.curves[term, i]
    clear(regression.included)
    for slot in range(pieces.number[term]):
        regression.included[slot] = True
        shape, position = pieces.shape[term, slot], pieces.position[term, slot]
        write_piece(terms, term, shape, position, regression.sums[slot])
    fill_normal_equations(regression)
    regression.scales[EVIDENCE] = try_slab(regression, regression.scales[SLAB_SD])
    cholesky.copy_factor(regression.factor, regression.trial)


@kernel
def _remove(pieces: Pieces, regression: Regression, term: int, slot: int) -> None:
    """The last piece fills the gap."""
    last = pieces.number[term] = pieces.number[term] - 1
    pieces.shape[term, slot] = pieces.shape[term, last]
    pieces.position[term, slot] = pieces.position[term, last]
    assign(regression.sums[slot], regression.sums[last])
    regression.included[slot], regression.included[last] = True, False
    for place in range(regression.factor.size[0]):
        if regression.factor.members[place] == last:
            regression.factor.members[place] = slot


@kernel
def _move_pieces(terms: Terms, plan: Plan, chain: Chain, term: int, rng: Generator) -> None:
    regression, pieces = chain.regression, chain.pieces
    log_odds = log_odds_of_any(pieces, term)
    for _ in range(plan.n_moves):
        move = propose(terms, pieces, term, plan.log_count[term], log_odds, rng)
        if move.log_ratio == -math.inf:
            continue
        for slot in move.dying:
            if slot != NONE:
                regression.included[touch(regression, slot)] = False
        for slot in range(pieces.number[term], pieces.number[term] + move.n_born):
            draft, shape = touch(regression, slot), pieces.shape[term, slot]
            regression.included[draft] = True
            write_piece(terms, term, shape, pieces.position[term, slot], regression.sums[draft])
        if decide(regression, move.log_ratio, rng):
            pieces.number[term] += move.n_born
            for slot in move.dying:
                if slot != NONE:
                    _remove(pieces, regression, term, slot)


@kernel
def _scatter(terms: Terms, chain: Chain, term: int, rng: Generator) -> None:
    """Draw the covariate's curve and a change of the intercept, and tell the subjects."""
    regression, curve, bins = chain.regression, chain.curves[term], terms.bins[term]
    cholesky.draw_members(regression.factor, regression.coef, rng)
    change, shift = regression.weighted, regression.coef[-1]
    for i in range(curve.size):
        change[i], curve[i] = shift - curve[i], 0.0
    for slot in range(chain.pieces.number[term]):
        chain.pieces.coef[term, slot] = regression.coef[slot]
        add_scaled(curve, regression.coef[slot], regression.sums[slot])
    add_scaled(change[: curve.size], 1.0, curve)
    chain.intercept[0] += shift
    for i in range(bins.size):
        chain.predictor[i] += change[bins[i]]
        chain.score[i] -= chain.weight[i] * change[bins[i]]


@kernel
def _draw_slab(slab: Slab, chain: Chain, rng: Generator) -> None:
    """Given the coefficients, and then together with them. The latents must be redrawn after."""
    pieces, scales, squares = chain.pieces, chain.regression.scales, 0.0
    for term in range(pieces.number.size):
        for slot in range(pieces.number[term]):
            squares += pieces.coef[term, slot] ** 2
    count, variance = pieces.number.sum(), scales[SLAB_SD] ** 2
    sd = math.sqrt(draw_half_cauchy_variance(variance, slab.scale, squares, count, rng))
    if sd < slab.widest:
        scales[SLAB_SD] = sd
    factor, slope, curvature = math.exp(draw_step(rng)), 0.0, 0.0
    for i in range(chain.score.size):
        own = chain.predictor[i] - chain.intercept[0]
        slope, curvature = slope + chain.score[i] * own, curvature + chain.weight[i] * own * own
    gain = log_slab_prior(slab, factor * scales[SLAB_SD]) - log_slab_prior(slab, scales[SLAB_SD])
    gain += (factor - 1.0) * (slope - 0.5 * (factor - 1.0) * curvature)
    if gain > -rng.standard_exponential():
        scales[SLAB_SD] *= factor
        for i in range(chain.score.size):
            own = chain.predictor[i] - chain.intercept[0]
            chain.predictor[i] += (factor - 1.0) * own
        for term in range(pieces.number.size):
            add_scaled(chain.curves[term], factor - 1.0, chain.curves[term])
            add_scaled(pieces.coef[term], factor - 1.0, pieces.coef[term])


@kernel
def _draw_weights(outcome: Outcome, terms: Terms, plan: Plan, chain: Chain, rng: Generator) -> None:
    variance, bins = chain.regression.scales[VARIANCE], terms.bins[0]
    draw_latents(outcome, chain.predictor, variance, chain.weight, chain.score, rng)
    for i in plan.suspects:
        square = chain.score[i] ** 2 * variance * chain.factors[bins[i]]
        chain.trust[i] = draw_trust(square, bins.size, rng)
    for i in range(bins.size):
        chain.weight[i] *= chain.trust[i] * chain.factors[bins[i]]
        chain.score[i] *= chain.trust[i] * chain.factors[bins[i]]


@kernel
def _draw_noise(outcome: Outcome, terms: Terms, plan: Plan, chain: Chain, rng: Generator) -> None:
    counts, squares, scales = (
        chain.regression.weight[: chain.factors.size],
        chain.regression.pull[: chain.factors.size],
        chain.regression.scales,
    )
    clear(counts)
    clear(squares)
    for i in range(outcome.values.size):
        error = outcome.values[i] - chain.predictor[i]
        counts[terms.bins[0, i]] += 1.0
        squares[terms.bins[0, i]] += chain.trust[i] * error * error / scales[VARIANCE]
    if plan.variance_cuts:
        n_free = max(terms.n_ordered[0] - 1, 0)
        draw_factors(chain.cuts, n_free, plan.variance_cuts, counts, squares, chain.factors, rng)
    total = dot(chain.factors, squares) * scales[VARIANCE]
    drawn = draw_half_cauchy_variance(scales[VARIANCE], 1.0, total, outcome.n_subjects, rng)
    scales[VARIANCE] = max(drawn, LEAST_VARIANCE)


@entry_point
def advance_curves(
    outcome: Outcome, terms: Terms, plan: Plan, chain: Chain, rng: Generator
) -> None:
    for _ in range(plan.n_sweeps):
        _draw_weights(outcome, terms, plan, chain, rng)
        for term in range(len(terms.bins)):
            _gather(terms, chain, term)
            _move_pieces(terms, plan, chain, term, rng)
            _scatter(terms, chain, term, rng)
        _draw_slab(plan.slab, chain, rng)
        if outcome.family == GAUSSIAN and math.isnan(outcome.known_variance):
            _draw_noise(outcome, terms, plan, chain, rng)
    deviance = -2.0 * log_likelihood(outcome, chain.predictor, 1.0)
    chain.regression.scales[DEVIANCE] = deviance / outcome.n_subjects
