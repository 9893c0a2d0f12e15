"""How many runs to make, and how long: diagnostics for independent draws of changing dimension.

Cells come and go, so nothing is diagnosed but maps, which always have a value at each point. Runs
are independent, so they cannot disagree as chains do, and their effective number is their number.
What can go wrong is that all are too short. Then in their second half the mean map still moves,
or, while the runs are too scattered for that to show, the fit still improves.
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
from neuromultiscale.samplers.learned.runs import END, HALFWAY, LearnedSampler
from neuromultiscale.samplers.runner import Chains, Draws, join

_POINTS_WATCHED = 4096
_LENGTHENINGS, _LONGER = 2, 3
# More runs are made if the mean map's Monte Carlo error is over this share of its size.
_MOST_ERROR = 0.1
# A run's second half may change a standardised outcome's mean squared error, or the mean deviance
# of two classes, by this much.
_MOST_GAIN = 0.01


class Settling(NamedTuple):
    """For each level, how much changed in the second half of the runs."""

    r_hat: np.ndarray
    gain: np.ndarray  # Less two Monte Carlo errors.

    def unsettled(self) -> np.ndarray:
        return (self.r_hat > WORST_R_HAT) | (self.gain > _MOST_GAIN)


class Sampled(NamedTuple):
    draws: Draws
    settling: Settling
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


def _diagnose(maps: DrawnMaps, deviance: np.ndarray, n_points: int) -> tuple[Settling, bool]:
    """The second says whether the mean map is noisy."""
    points = np.arange(0, n_points, math.ceil(n_points / _POINTS_WATCHED))
    end = maps.paint(points, maps.n_levels)
    total = end.sum(axis=1)
    noisy = total.var(axis=0).sum() / len(total) > _MOST_ERROR**2 * (total.mean(axis=0) ** 2).sum()
    fall = (deviance[..., HALFWAY] - deviance[..., END]).reshape(len(end), -1)[:, -maps.n_levels :]
    gain = np.abs(fall.mean(axis=0)) - 2 * fall.std(axis=0, ddof=1) / math.sqrt(len(fall))
    return Settling(drift(end, maps.paint_halfway(points), pooled=True), gain.clip(0)), noisy


def _warn(settling: Settling, n_moves: list[int], n_runs: int, n_chains: int) -> None:
    problems = []
    if (unsettled := settling.unsettled()).any():
        first, longer = unsettled.argmax(), _LONGER * max(*np.array(n_moves)[unsettled], n_moves[0])
        problems.append(
            f"Level {first + 1} was still changing when its runs ended. R-hat is "
            f"{settling.r_hat[first]:.2f} (at most {WORST_R_HAT} is needed), and the gain in fit "
            f"{settling.gain[first]:.3f} (at most {_MOST_GAIN}). Fit again with longer runs: "
            f"n_moves={longer}, or --moves {longer}."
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

    def diagnose(draws: Draws) -> tuple[Settling, bool]:
        return _diagnose(as_maps(draws), draws["deviance"], sampler.n_points)

    draws, n_moves = run("Sampling", n_draws), [level.n_moves for level in sampler.levels]
    if not model._diagnosing:
        return Sampled(draws, Settling(*np.full((2, len(n_moves)), np.nan)), n_moves)
    settling, noisy = diagnose(draws)
    for _ in range(_LENGTHENINGS * may_lengthen):
        if not settling.unsettled().any():
            break
        n_moves = (np.where(settling.unsettled(), _LONGER, 1) * n_moves).tolist()
        levels = [own._replace(n_moves=n) for own, n in zip(sampler.levels, n_moves, strict=True)]
        sampler = sampler._replace(levels=levels)
        settling, noisy = diagnose(draws := run("Sampling longer runs", n_draws))
    more = math.ceil(AMPLE_ESS / model.n_chains) - n_draws
    if noisy and model.n_draws is None and more:
        settling, _ = diagnose(draws := join([draws, run("Sampling further", more)], axis=1))
    _warn(settling, n_moves, math.prod(draws["anchor"].shape[:2]), model.n_chains)
    return Sampled(draws, settling, n_moves)
