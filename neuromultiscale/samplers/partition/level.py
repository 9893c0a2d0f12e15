"""The Markov chain of one level, given the coarser levels' cells and their drawn predictor.

Lines and point clouds differ only in a few functions, which are passed in.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.collapsed import (
    DEVIANCE,
    VARIANCE,
    Regression,
    decide,
    touch,
)
from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.core.likelihoods import Outcome, draw_variance, log_likelihood
from neuromultiscale.samplers.core.slab import Slab
from neuromultiscale.samplers.core.stream import Stream
from neuromultiscale.samplers.numerics.variates import draw_below
from neuromultiscale.samplers.partition import steps, tessellation
from neuromultiscale.samplers.partition.cells import (
    IN_USE,
    INHERITED,
    REFUSED,
    Cells,
    Move,
    apply_move,
    propose_birth,
    propose_death,
    propose_flip,
    propose_shift,
)
from neuromultiscale.samplers.partition.scales import (
    Fit,
    draw_coefficients,
    draw_slab,
    draw_weights,
    propose_stretch,
    update_fit,
)

# The shares of moves that are births (and as many deaths), and flips. The rest are shifts.
_BIRTHS, _FLIPS = 0.15, 0.1


class Leg(NamedTuple):
    """Some sweeps of a level's chain. A sweep is `n_moves` of the cells, and then all else."""

    log_count: np.ndarray  # The prior of how many cells the level adds.
    slab: Slab
    n_pinned: int  # The first cells of the roster, whose anchors cannot shift.
    n_sweeps: int
    n_moves: int
    n_seeds: int = -1  # If not negative, the level starts here, with this many cells of its own.
    share_included: float = 0.0  # At the start.


class Chain(NamedTuple):
    cells: Cells
    regression: Regression
    fit: Fit


@kernel
def _seed(leg: Leg, chain: Chain, step: int, rng: Generator) -> Move:
    """The moves that make the starting point, which cannot fail: births, and then flips."""
    cells, place = chain.cells, step - leg.n_seeds
    if place < 0:
        birth = propose_birth(cells, chain.regression, leg.log_count, rng)
        possible = birth.log_ratio > -math.inf
        return Move(birth.place, birth.anchor, False, math.inf) if possible else REFUSED
    if place < cells.counts[IN_USE] and rng.random() < leg.share_included:
        return Move(place, cells.anchor[cells.roster[place]], True, math.inf)
    return REFUSED


@kernel
def _propose(
    leg: Leg, chain: Chain, draw_nearby: Any, space: Any, state: Any, rng: Generator
) -> Move:
    cells, regression, choice = chain.cells, chain.regression, rng.random()
    if choice < _BIRTHS:
        return propose_birth(cells, regression, leg.log_count, rng)
    if choice < 2 * _BIRTHS:
        return propose_death(cells, regression, leg.log_count, rng)
    if choice < 2 * _BIRTHS + _FLIPS:
        return propose_flip(cells, regression, draw_below(cells.counts[IN_USE], rng))
    if cells.counts[IN_USE] == leg.n_pinned:
        return REFUSED
    place = leg.n_pinned + draw_below(cells.counts[IN_USE] - leg.n_pinned, rng)
    point = draw_nearby(space, state, cells, cells.roster[place], rng)
    return propose_shift(cells, regression, place, point)


@kernel
def _advance(
    outcome: Outcome,
    leg: Leg,
    chain: Chain,
    space: Any,
    state: Any,
    start_level: Any,
    draw_nearby: Any,
    draft_move: Any,
    commit_move: Any,
    update_edges: Any,
    rng: Generator,
) -> None:
    cells, regression, fit = chain
    for sweep in range(leg.n_sweeps):
        seeding, n_moves = sweep == 0 and leg.n_seeds >= 0, leg.n_moves
        if seeding:
            cells.counts[INHERITED] = cells.counts[IN_USE]
            start_level(space, state, cells, rng)
            n_moves = 2 * leg.n_seeds + cells.counts[IN_USE]
        draw_weights(outcome, regression, fit, rng)
        draw_slab(leg.slab, regression, rng)
        if regression.local[0]:
            draw_coefficients(regression, rng)
        for step in range(n_moves):
            if seeding:
                move = _seed(leg, chain, step, rng)
            else:
                move = _propose(leg, chain, draw_nearby, space, state, rng)
            if move.log_ratio == -math.inf:
                continue
            if move.included or regression.included[cells.roster[move.place]]:
                regression.included[touch(regression, cells.roster[move.place])] = move.included
            draft_move(space, state, cells, regression, move, rng)
            if decide(regression, move.log_ratio, rng):
                commit_move(space, state, cells, move)
                apply_move(cells, move)
        update_edges(space, state, cells, regression, rng)
        if not regression.local[0]:
            draw_coefficients(regression, rng)
        update_fit(regression, fit)
        propose_stretch(outcome, leg.slab, regression, fit, rng)
        variance = regression.scales[VARIANCE]
        regression.scales[VARIANCE] = draw_variance(outcome, fit.predictor, variance, 0.0, 0, rng)
    regression.scales[DEVIANCE] = -2.0 * log_likelihood(outcome, fit.predictor, 1.0) / fit.own.size


@entry_point
def advance_tessellation(
    outcome: Outcome, leg: Leg, chain: Chain, cloud: Any, state: Any, rng: Generator
) -> None:
    stream: Any = Stream(np.empty(4, np.uint64), rng)
    stream.seed()
    _advance(
        outcome,
        leg,
        chain,
        cloud,
        state,
        tessellation.start_level,
        tessellation.draw_nearby,
        tessellation.draft_move,
        tessellation.commit_move,
        tessellation.update_edges,
        stream,
    )


@entry_point
def advance_steps(
    outcome: Outcome, leg: Leg, chain: Chain, line: Any, state: Any, rng: Generator
) -> None:
    _advance(
        outcome,
        leg,
        chain,
        line,
        state,
        steps.start_level,
        steps.draw_nearby,
        steps.draft_move,
        steps.commit_move,
        steps.update_edges,
        rng,
    )
