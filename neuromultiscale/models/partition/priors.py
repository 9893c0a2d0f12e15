"""From an estimator's settings to each level's prior, and to how long it is sampled."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import stats

from neuromultiscale.errors import InputError
from neuromultiscale.models.core.validation import check_count
from neuromultiscale.models.partition.geometry import Geometry
from neuromultiscale.samplers.core.likelihoods import GAUSSIAN, Outcome
from neuromultiscale.samplers.core.slab import Slab
from neuromultiscale.samplers.partition.islands import NO_ISLANDS
from neuromultiscale.samplers.partition.runs import MOVES_A_SWEEP, Level

MOST_LEVELS = 12
MOST_CELLS = 2000
# With few points, the default numbers of cells shrink to these shares of them.
_SHARES = (0.12, 0.35, 0.9)
# With two classes, the slab's SD ends at this many times its scale. Otherwise classes that
# separate would have no posterior mean.
_WIDEST_SLAB = 300.0
# The first level starts with more cells than it expects. From few, each birth moves so many
# points that a strong signal refuses it, and the run stays with a poor outline.
_CROWDING = 2.5
# If a finer level has more cells than there are subjects, its slab starts at this share of its
# scale. From a wider one it would fit the noise, and take many sweeps to let go of it.
_FINER_START = 0.25
# A finer level with more cells than this makes local moves, whose cost does not grow with them.
_MOST_JOINTLY = 100
# This share of the islands is offered to points by this power of their correlation with y.
_INFORMED = 0.6
_PREFERENCE = 8
_TINY = 1e-30


def _counts(name: str, setting: Any, least: int) -> list[int]:
    counts = list(setting) if np.ndim(setting) else [setting]
    for count in counts:
        check_count(name, count, least)
    return [int(count) for count in counts]


def cell_counts(n_cells: Any, default: tuple[int, ...], n_points: int) -> list[int]:
    """Say how many cells each level has, a priori."""
    if n_cells is None:
        counts = [1]
        for count, share in zip(default, _SHARES, strict=True):
            counts.append(max(min(count, round(share * n_points)), counts[-1] + 1))
        return counts[1:]
    counts = _counts("n_cells", n_cells, 2)
    rising = all(coarse < fine for coarse, fine in pairwise(counts))
    if not (0 < len(counts) <= MOST_LEVELS and rising and counts[-1] <= MOST_CELLS):
        raise InputError(
            f"n_cells must rise from level to level, over 1 to {MOST_LEVELS} levels and to at most "
            f"{MOST_CELLS:,} cells, but it is {n_cells!r}."
        )
    return counts


def move_counts(n_moves: Any, default: int, n_cells: list[int]) -> list[int]:
    """By default the finer levels get fewer, since they correct little."""
    if n_moves is None:
        return [default] + [default // (4 if n > _MOST_JOINTLY else 8) for n in n_cells[1:]]
    n_levels = len(n_cells)
    counts = _counts("n_moves", n_moves, 4 * MOVES_A_SWEEP)
    if len(counts) not in (1, n_levels):
        raise InputError(f"n_moves has {len(counts)} values. Give one, or {n_levels}: one a level.")
    return counts * (n_levels // len(counts))


def slab_scale(values: np.ndarray, n_cells: int) -> float:
    """Return the SD of the coefficients that would give that many cells a predictor of SD about 1.

    Stretches of the (points, subjects) values stand for cells. They are compared with their
    neighbours, since a signal that all cells share says nothing of the contrasts between them.
    """
    stretches = np.array_split(values, min(n_cells, len(values)))
    means = np.array([stretch.mean(axis=0) for stretch in stretches])
    variance = float(means.var(axis=1).mean())
    if len(means) > 1:
        variance = float(np.diff(means, axis=0).var(axis=1).mean()) / 2 + 1e-3 * variance
    return math.sqrt(len(means) / max(variance, 1e-3 / len(values))) / len(values)


def island_proposal(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the cumulative chances of the points in an island's birth, starting from zero.

    Points that correlate most with the outcome are offered most often. The acceptance ratio undoes
    this preference, so it changes only how soon a run finds a small region.
    """
    products = values @ (y - y.mean()).astype(values.dtype)
    squares = np.einsum("pi,pi->p", values, values).astype(float)
    strength = abs(products) / np.sqrt(squares + _TINY) + _TINY
    weights = (strength / strength.max()) ** _PREFERENCE
    chances = _INFORMED * weights / weights.sum() + (1 - _INFORMED) / len(weights)
    return np.append(0, np.cumsum(chances))


def build_levels(
    values: np.ndarray, outcome: Outcome, geometry: Geometry, n_cells: list[int], n_moves: list[int]
) -> list[Level]:
    levels = []
    proposal = island_proposal(values, outcome.values)
    for index, (n_coarser, count) in enumerate(pairwise([geometry.n_domains, *n_cells])):
        expected = max(count - n_coarser, 1)
        scale = slab_scale(values, count)
        # The cut-off keeps a level that was meant to be coarse from growing fine.
        most_added = min(4 * expected, math.ceil(1.5 * expected) + 60)
        log_count = stats.poisson.logpmf(np.arange(most_added + 1), expected)
        slab = Slab(scale, math.inf if outcome.family == GAUSSIAN else _WIDEST_SLAB * scale)
        n_seeds = expected if index else round(_CROWDING * expected)
        is_local = index > 0 and count > _MOST_JOINTLY
        islands = NO_ISLANDS if index else geometry.islands(count, proposal)
        first_sd = _FINER_START * scale if index and count > values.shape[1] else scale
        levels.append(Level(log_count, slab, islands, n_seeds, first_sd, n_moves[index], is_local))
    return levels
