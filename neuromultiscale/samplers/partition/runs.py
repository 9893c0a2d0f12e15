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

from neuromultiscale.samplers.core import collapsed
from neuromultiscale.samplers.core.collapsed import DEVIANCE, SLAB_SD, VARIANCE, Regression
from neuromultiscale.samplers.core.intercepts import Intercepts, group_variances, start_intercepts
from neuromultiscale.samplers.core.likelihoods import Outcome
from neuromultiscale.samplers.core.runner import Draws, stack
from neuromultiscale.samplers.core.slab import Slab
from neuromultiscale.samplers.partition import level, steps, tessellation
from neuromultiscale.samplers.partition.islands import Islands
from neuromultiscale.samplers.partition.level import LevelState, Stage
from neuromultiscale.samplers.partition.moves import IN_USE, NOWHERE, first_cells
from neuromultiscale.samplers.partition.point_cloud import PointCloud
from neuromultiscale.samplers.partition.scales import FittedValues

HALFWAY, END = range(2)
MOVES_A_SWEEP = 25
_LOCAL_MOVES_A_SWEEP = 100
_COVARIATE_SWEEPS = 100


class Level(NamedTuple):
    """The prior of one level, and how it is sampled.

    Attributes
    ----------
    log_count
        It is the log prior of how many cells the level adds, from none to the most.
    n_seeds
        The level starts with this many added cells.
    first_slab_sd
        The slab starts at this SD, times that of the residuals.
    local
        If it is set, a move integrates out only the coefficients of the cells that it changes.
    """

    log_count: np.ndarray
    slab: Slab
    islands: Islands
    n_seeds: int
    first_slab_sd: float
    n_moves: int
    local: bool


def _snapshot(chain: LevelState, intercepts: Intercepts) -> Draws:
    """Copy the state. The deviance is for each subject, as if the variance were 1."""
    cells, regression, _ = chain
    in_use = np.arange(cells.order.size) < cells.counts[IN_USE]
    return {
        "anchor": np.where(in_use, cells.anchor[cells.order], NOWHERE).astype(np.int32),
        "edge": (cells.edge[cells.order] * in_use).astype(np.int8),
        "value": regression.coef[cells.order],
        "fixed": regression.coef[regression.included.size :].copy(),
        "variance": regression.scales[VARIANCE],
        "group_variance": np.array(group_variances(intercepts)),
        "deviance": regression.scales[DEVIANCE],
        "slab_sd": regression.scales[SLAB_SD],
    }


class PartitionSampler(NamedTuple):
    """Draws are shaped (draw, module, stage, ...), with the stages `HALFWAY` and `END`.

    The modules are the covariates alone, if `covariates_alone`, and then the levels.
    """

    outcome: Outcome
    space: PointCloud | steps.Line
    n_points: int
    n_domains: int
    fixed: np.ndarray  # The intercept and the covariates are (terms, subjects).
    fixed_precision: np.ndarray
    covariates_alone: bool
    levels: Sequence[Level]
    batch: int = 5

    @property
    def capacity(self) -> int:
        """The finest level can have at most this many cells."""
        added = sum(each.log_count.size - 1 for each in self.levels)
        return min(self.n_domains + added, self.n_points)

    def init(self, rng: Generator) -> None:
        """Return no state, since a run owes nothing to the one before."""

    def _stages(self, n_inherited: int, index: int, rng: Generator) -> tuple[Stage, Stage]:
        """Plan the two halves of a module's chain. Index -1 is the covariates, without cells."""
        log_count, slab, islands, n_seeds, _, n_moves, local = self.levels[max(index, 0)]
        if index < 0:
            stage = Stage(log_count, slab, islands, 0, _COVARIATE_SWEEPS // 2, 0)
            return stage._replace(n_seeds=0), stage
        moves_a_sweep = _LOCAL_MOVES_A_SWEEP if local else MOVES_A_SWEEP
        n_sweeps = max(math.ceil(n_moves / moves_a_sweep / 2), 2)
        n_pinned = n_inherited if index > 0 else 0
        stage = Stage(log_count, slab, islands, n_pinned, n_sweeps, moves_a_sweep)
        return stage._replace(n_seeds=n_seeds, share_included=rng.random()), stage

    def _run(self, regression: Regression, rng: Generator) -> Draws:
        """Make one run through all the modules."""
        on_line = isinstance(self.space, steps.Line)
        start_run = steps.start_run if on_line else tessellation.start_run
        advance = level.advance_steps if on_line else level.advance_tessellation
        anchors, state = start_run(self.space, self.capacity, rng)  # type: ignore[arg-type]
        cells = first_cells(anchors, self.capacity, self.n_points)
        fit = FittedValues(*np.zeros((4, self.fixed.shape[1])))
        chain = LevelState(cells, regression, fit)
        outcome = self.outcome._replace(intercepts=start_intercepts(self.outcome.intercepts.group))
        modules = []
        regression.scales[VARIANCE] = np.nan_to_num(self.outcome.known_variance, nan=1.0)
        for index in range(-self.covariates_alone, len(self.levels)):
            stages = self._stages(int(cells.counts[IN_USE]), index, rng)
            snapshots = []
            regression.included[:] = False
            regression.spread[:] = 1
            regression.local[0] = index >= 0 and self.levels[index].local
            residual_sd = min(regression.scales[VARIANCE], 1.0) ** 0.5
            regression.scales[SLAB_SD] = residual_sd * self.levels[max(index, 0)].first_slab_sd
            for stage in stages:
                advance(outcome, stage, chain, self.space, state, rng)
                snapshots.append(_snapshot(chain, outcome.intercepts))
            fit.offset[:] += fit.level
            modules.append(stack(snapshots))
        return stack(modules)

    def step(self, state: None, n_draws: int, rng: Generator) -> Draws:
        regression = collapsed.empty_regression(self.capacity, self.fixed, self.fixed_precision)
        return stack([self._run(regression, rng) for _ in range(n_draws)])
