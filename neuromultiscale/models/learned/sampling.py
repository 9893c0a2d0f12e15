"""How many runs to make, and how long: diagnostics for independent draws of changing dimension.

Cells come and go, so nothing is diagnosed but maps, which always have a value at each point. Runs
are independent, so they cannot disagree as chains do, and their effective number is their number.
What can go wrong is that all are too short. Then the maps still change in their second half.
"""

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neuromultiscale.models.base import BayesianModel, seed_sequence
from neuromultiscale.models.diagnostics import (
    AMPLE_ESS,
    LEAST_ESS,
    WORST_R_HAT,
    ConvergenceWarning,
)
from neuromultiscale.models.learned.maps import DrawnMaps
from neuromultiscale.progress import progress_bar
from neuromultiscale.samplers.learned.runs import LearnedSampler
from neuromultiscale.samplers.runner import Chains, Draws, join

_POINTS_WATCHED = 4096
_LENGTHENINGS, _LONGER = 2, 3
# More runs are made if the mean map's Monte Carlo error is over this share of its size.
_MOST_ERROR = 0.1


class Sampled(NamedTuple):
    draws: Draws
    r_hat: np.ndarray  # Of each level.
    n_moves: list[int]


def drift(end: np.ndarray, halfway: np.ndarray, pooled: bool = False) -> np.ndarray:
    """R-hat between two (draws, ..., points) stages of the same runs. NaN where nothing varies.

    The shift of the mean is counted net of its Monte Carlo error. If `pooled`, shifts and
    variances are first summed over the points.
    """
    change = end - halfway
    shift = change.mean(axis=0) ** 2 - change.var(axis=0, ddof=1) / len(end)
    spread = end.var(axis=0, ddof=1) + halfway.var(axis=0, ddof=1)
    if pooled:
        shift, spread = shift.sum(axis=-1), spread.sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.sqrt(1 + shift.clip(0) / spread)


def _diagnose(maps: DrawnMaps, n_points: int) -> tuple[np.ndarray, bool]:
    """Each level's R-hat, and whether the mean map is noisy."""
    points = np.arange(0, n_points, math.ceil(n_points / _POINTS_WATCHED))
    end = maps.paint(points, maps.n_levels)
    total = end.sum(axis=1)
    noisy = total.var(axis=0).sum() / len(total) > _MOST_ERROR**2 * (total.mean(axis=0) ** 2).sum()
    return drift(end, maps.paint_halfway(points), pooled=True), noisy


def _warn(r_hat: np.ndarray, n_moves: list[int], n_runs: int, n_chains: int) -> None:
    problems = []
    if (r_hat > WORST_R_HAT).any():
        longer = _LONGER * max(np.array(n_moves)[r_hat > WORST_R_HAT].max(), n_moves[0])
        problems.append(
            f"The map of level {np.nanargmax(r_hat) + 1} was still changing when its runs ended: "
            f"R-hat is {np.nanmax(r_hat):.2f}, and at most {WORST_R_HAT} is needed. Fit again "
            f"with longer runs: n_moves={longer}, or --moves {longer}."
        )
    if n_runs < LEAST_ESS:
        enough = math.ceil(LEAST_ESS / n_chains)
        problems.append(
            f"{n_runs} draws do not support the summaries, which need {LEAST_ESS}. Fit again with "
            f"more draws: n_draws={enough}, or --draws {enough}."
        )
    if problems:
        warnings.warn(" ".join(problems), ConvergenceWarning, stacklevel=4)


def sample(
    model: BayesianModel,
    sampler: LearnedSampler,
    as_maps: Callable[[Draws], DrawnMaps],
    may_lengthen: bool,
) -> Sampled:
    """Unless told how many, start again with longer runs while a level drifts."""
    seed = seed_sequence(model.random_state)
    n_draws = model.n_draws or math.ceil(LEAST_ESS / model.n_chains)

    def run(label: str, count: int) -> Draws:
        with progress_bar(label, model.n_chains * count, model.progress) as advance:
            return Chains(sampler, model.n_chains, seed, model.n_jobs).run(count, advance)

    draws, r_hat = run("Sampling", n_draws), np.full(len(sampler.levels), np.nan)
    if not model._diagnosing:
        return Sampled(draws, r_hat, [level.n_moves for level in sampler.levels])
    r_hat, noisy = _diagnose(as_maps(draws), sampler.n_points)
    for _ in range(_LENGTHENINGS * may_lengthen):
        if not (r_hat > WORST_R_HAT).any():
            break
        levels = [
            level._replace(n_moves=level.n_moves * (_LONGER if own > WORST_R_HAT else 1))
            for level, own in zip(sampler.levels, r_hat, strict=True)
        ]
        sampler = sampler._replace(levels=levels)
        draws = run("Sampling longer runs", n_draws)
        r_hat, noisy = _diagnose(as_maps(draws), sampler.n_points)
    more = math.ceil(AMPLE_ESS / model.n_chains) - n_draws
    if noisy and model.n_draws is None and more:
        draws = join([draws, run("Sampling further", more)], axis=1)
        r_hat, _ = _diagnose(as_maps(draws), sampler.n_points)
    n_moves = [level.n_moves for level in sampler.levels]
    _warn(r_hat, n_moves, math.prod(draws["anchor"].shape[:2]), model.n_chains)
    return Sampled(draws, r_hat, n_moves)
