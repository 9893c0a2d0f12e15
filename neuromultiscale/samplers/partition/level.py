"""The Markov chain of one level, given the coarser levels' cells and their drawn predictor.

Lines and point clouds differ only in a few kernels, which are methods of the `space`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core import collapsed
from neuromultiscale.samplers.core.collapsed import DEVIANCE, VARIANCE, Regression
from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.core.likelihoods import Outcome, draw_variance, log_likelihood
from neuromultiscale.samplers.core.slab import Slab
from neuromultiscale.samplers.core.stream import Stream
from neuromultiscale.samplers.numerics.variates import draw_below
from neuromultiscale.samplers.partition import moves, scales
from neuromultiscale.samplers.partition.islands import Islands
from neuromultiscale.samplers.partition.moves import IN_USE, NO_MOVE, CellMove, Cells
from neuromultiscale.samplers.partition.scales import FittedValues

# These shares of the moves are births (as many are deaths) and flips. The rest are shifts.
_BIRTHS = 0.15
_FLIPS = 0.1
# Where there can be islands, these shares of the shifts instead redraw a radius, and step that of
# an included island. As many again shift such an island.
_REDRAWN_RADII = 0.1
_ISLAND_STEPS = 0.1


class Stage(NamedTuple):
    """Some sweeps of a level's chain. A sweep is `n_moves` of the cells, and then all else.

    Attributes
    ----------
    log_count
        It is the log prior of how many cells the level adds.
    n_pinned
        The anchors of this many first cells cannot shift.
    n_seeds
        Unless it is negative, the level starts here, and adds this many cells.
    share_included
        This share of the cells is included at the start.
    """

    log_count: np.ndarray
    slab: Slab
    islands: Islands
    n_pinned: int
    n_sweeps: int
    n_moves: int
    n_seeds: int = -1
    share_included: float = 0.0


class LevelState(NamedTuple):
    """The state of a level's chain, apart from that of its geometry."""

    cells: Cells
    regression: Regression
    fit: FittedValues


@kernel
def _seed(stage: Stage, chain: LevelState, step: int, rng: Generator) -> CellMove:
    """Return a move towards the start, which cannot fail. Births come first, and then flips.

    The first centres have no radius, since a strong signal needs them to cover every point.
    """
    cells, regression, _ = chain
    position = step - stage.n_seeds
    if position < 0:
        birth = moves.propose_birth(cells, regression, stage.log_count, stage.islands, rng)
        if birth.log_ratio > -math.inf:
            return CellMove(birth.position, birth.anchor, 0, False, math.inf)
    elif position < cells.counts[IN_USE] and rng.random() < stage.share_included:
        cell = cells.order[position]
        return CellMove(position, cells.anchor[cell], cells.edge[cell], True, math.inf)
    return NO_MOVE


@kernel
def _propose(stage: Stage, chain: LevelState, space: Any, state: Any, rng: Generator) -> CellMove:
    """Propose a birth, a death, a flip, a new radius or a shift."""
    cells, regression, _ = chain
    choice = rng.random()
    if choice < _BIRTHS:
        return moves.propose_birth(cells, regression, stage.log_count, stage.islands, rng)
    if choice < 2 * _BIRTHS:
        return moves.propose_death(cells, regression, stage.log_count, stage.islands, rng)
    if choice < 2 * _BIRTHS + _FLIPS:
        return moves.propose_flip(cells, regression, draw_below(cells.counts[IN_USE], rng))
    if cells.counts[IN_USE] == stage.n_pinned:
        return NO_MOVE
    position = stage.n_pinned + draw_below(cells.counts[IN_USE] - stage.n_pinned, rng)
    choice = rng.random() if stage.islands.edges.size else 1.0
    if choice < _REDRAWN_RADII:
        return moves.propose_radius(cells, regression, position, stage.islands, rng)
    if choice < _REDRAWN_RADII + 2 * _ISLAND_STEPS:
        position = moves.draw_included_island(cells, regression, position, rng)
        is_island = cells.edge[cells.order[position]] and regression.included[cells.order[position]]
        if is_island and choice < _REDRAWN_RADII + _ISLAND_STEPS:
            return moves.propose_next_radius(cells, regression, position, stage.islands, rng)
    point = space.draw_nearby(state, cells, cells.order[position], rng)
    return moves.propose_shift(cells, regression, position, point)


@kernel
def _try_move(
    move: CellMove, spread: float, chain: LevelState, space: Any, state: Any, rng: Generator
) -> None:
    """Accept or reject a move, with the coefficients integrated out."""
    cells, regression, _ = chain
    cell = cells.order[move.position]
    if move.included or regression.included[cell]:
        draft = collapsed.touch(regression, cell)
        regression.included[draft] = move.included
        regression.spread[draft] = spread
    space.draft_move(state, cells, regression, move, rng)
    if collapsed.accept_drafts(regression, move.log_ratio, rng):
        regression.spread[cell] = spread
        space.commit_move(state, cells, move)
        moves.apply_move(cells, move)


@kernel
def _advance(
    outcome: Outcome, stage: Stage, chain: LevelState, space: Any, state: Any, rng: Generator
) -> None:
    """Make the sweeps of a stage, and record the deviance at its end."""
    cells, regression, fit = chain
    for sweep in range(stage.n_sweeps):
        seeding = sweep == 0 and stage.n_seeds >= 0
        n_moves = stage.n_moves
        if seeding:
            cells.counts[moves.INHERITED] = cells.counts[IN_USE]
            space.start_level(state, cells, rng)
            n_moves = 2 * stage.n_seeds + cells.counts[IN_USE]
        scales.draw_weights(outcome, regression, fit, rng)
        scales.draw_slab_sd(stage.slab, regression, rng)
        if regression.local[0]:
            scales.draw_coefficients(regression, rng)
        for step in range(n_moves):
            if seeding:
                move = _seed(stage, chain, step, rng)
            else:
                move = _propose(stage, chain, space, state, rng)
            if move.log_ratio != -math.inf:
                _try_move(move, stage.islands.spread[move.edge], chain, space, state, rng)
        space.update_edges(state, cells, regression, rng)
        if not regression.local[0]:
            scales.draw_coefficients(regression, rng)
        scales.update_fit(regression, fit)
        scales.propose_rescaling(outcome, stage.slab, regression, fit, rng)
        variance = regression.scales[VARIANCE]
        regression.scales[VARIANCE] = draw_variance(outcome, fit.predictor, variance, 0.0, 0, rng)
    deviance = -2.0 * log_likelihood(outcome, fit.predictor, 1.0)
    regression.scales[DEVIANCE] = deviance / fit.predictor.size


@entry_point
def advance_tessellation(
    outcome: Outcome, stage: Stage, chain: LevelState, cloud: Any, state: Any, rng: Generator
) -> None:
    """Advance a level of Voronoi cells, with the faster stream of uniform draws."""
    stream: Any = Stream(np.empty(4, np.uint64), rng)
    stream.seed()
    _advance(outcome, stage, chain, cloud, state, stream)


@entry_point
def advance_steps(
    outcome: Outcome, stage: Stage, chain: LevelState, line: Any, state: Any, rng: Generator
) -> None:
    """Advance a level of steps on a line."""
    _advance(outcome, stage, chain, line, state, rng)
