"""Independent runs from coarse to fine, each of which is one draw.

A run samples the first level, freezes its last cells and coefficients, and samples the second
level given those. That is the modular posterior by construction. One long chain would stay in
one mode.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.collapsed import (
    DEVIANCE,
    SLAB_SD,
    VARIANCE,
    Regression,
    empty_regression,
)
from neuromultiscale.samplers.core.likelihoods import Outcome
from neuromultiscale.samplers.core.runner import Draws, stack
from neuromultiscale.samplers.core.slab import Slab
from neuromultiscale.samplers.partition import steps, tessellation
from neuromultiscale.samplers.partition.cells import IN_USE, NOWHERE, first_cells
from neuromultiscale.samplers.partition.level import Chain, Leg, advance_steps, advance_tessellation
from neuromultiscale.samplers.partition.point_cloud import Cloud
from neuromultiscale.samplers.partition.scales import Fit

HALFWAY, END = 0, 1
MOVES_A_SWEEP, _LOCAL_MOVES_A_SWEEP = 25, 100
_COVARIATE_SWEEPS = 100


class Level(NamedTuple):
    log_count: np.ndarray  # The prior of how many cells the level adds, from none to the most.
    slab: Slab
    n_seeds: int  # How many it starts with.
    n_moves: int
    local: bool  # A move integrates out only the coefficients of the cells that it changes.


def _snapshot(chain: Chain) -> Draws:
    cells, regression, _ = chain
    in_use = np.arange(cells.roster.size) < cells.counts[IN_USE]
    return {
        "anchor": np.where(in_use, cells.anchor[cells.roster], NOWHERE).astype(np.int32),
        "edge": (cells.edge[cells.roster] * in_use).astype(np.int8),
        "value": regression.coef[cells.roster],
        "fixed": regression.coef[regression.included.size :].copy(),
        "variance": regression.scales[VARIANCE],
        "deviance": regression.scales[DEVIANCE],  # For each subject, as if the variance were 1.
        "slab_sd": regression.scales[SLAB_SD],
    }


class PartitionSampler(NamedTuple):
    """Draws are shaped (draw, module, stage, ...), with the stages `HALFWAY` and `END`.

    The modules are the covariates alone, if `covariates_alone`, and then the levels.
    """

    outcome: Outcome
    space: Cloud | steps.Line
    n_points: int
    n_domains: int
    fixed: np.ndarray  # (terms, subjects): the intercept and the covariates.
    fixed_precision: np.ndarray
    covariates_alone: bool
    levels: Sequence[Level]
    batch: int = 5

    @property
    def capacity(self) -> int:
        added = sum(level.log_count.size - 1 for level in self.levels)
        return min(self.n_domains + added, self.n_points)

    def init(self, rng: Generator) -> None:
        """A run owes nothing to the one before."""

    def _legs(self, n_inherited: int, place: int, rng: Generator) -> tuple[Leg, Leg]:
        """The two halves of a module's chain. Place -1 is the covariates, where no cell is in."""
        log_count, slab, n_seeds, n_moves, local = self.levels[max(place, 0)]
        if place < 0:
            leg = Leg(log_count, slab, 0, _COVARIATE_SWEEPS // 2, 0)
            return leg._replace(n_seeds=0), leg
        a_sweep = _LOCAL_MOVES_A_SWEEP if local else MOVES_A_SWEEP
        n_sweeps = max(math.ceil(n_moves / a_sweep / 2), 2)
        leg = Leg(log_count, slab, n_inherited * (place > 0), n_sweeps, a_sweep)
        return leg._replace(n_seeds=n_seeds, share_included=rng.random()), leg

    def _run(self, regression: Regression, rng: Generator) -> Draws:
        on_line = isinstance(self.space, steps.Line)
        start_run = steps.start_run if on_line else tessellation.start_run
        advance = advance_steps if on_line else advance_tessellation
        anchors, state = start_run(self.space, self.capacity, rng)  # type: ignore[arg-type]
        cells = first_cells(anchors, self.capacity, self.n_points)
        fit = Fit(*np.zeros((4, self.fixed.shape[1])))
        chain, modules = Chain(cells, regression, fit), []
        regression.scales[VARIANCE] = np.nan_to_num(self.outcome.known_variance, nan=1.0)
        for place in range(-self.covariates_alone, len(self.levels)):
            legs, stages = self._legs(int(cells.counts[IN_USE]), place, rng), []
            regression.included[:], regression.local[0] = (
                False,
                place >= 0 and self.levels[place].local,
            )
            left = min(regression.scales[VARIANCE], 1.0) ** 0.5  # What there is to explain.
            regression.scales[SLAB_SD] = left * legs[0].slab.scale
            for leg in legs:
                advance(self.outcome, leg, chain, self.space, state, rng)
                stages.append(_snapshot(chain))
            fit.offset[:] += fit.own
            modules.append(stack(stages))
        return stack(modules)

    def step(self, state: None, n_draws: int, rng: Generator) -> Draws:
        regression = empty_regression(self.capacity, self.fixed, self.fixed_precision)
        return stack([self._run(regression, rng) for _ in range(n_draws)])
