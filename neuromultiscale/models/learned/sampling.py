"""How many runs to make over learned cells, and how long."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neuromultiscale.models.base import BayesianModel, seed_sequence
from neuromultiscale.models.diagnostics import AMPLE_ESS, LEAST_ESS
from neuromultiscale.models.learned.maps import DrawnMaps
from neuromultiscale.models.settling import LONGER, Settling, drift, gain, warn_unless_settled
from neuromultiscale.progress import progress_bar
from neuromultiscale.samplers.core.runner import Chains, Draws, join
from neuromultiscale.samplers.partition.runs import END, HALFWAY, PartitionSampler

_POINTS_WATCHED = 4096
_LENGTHENINGS = 2
# More runs are made if the mean map's Monte Carlo error is over this share of its size.
_MOST_ERROR = 0.1


class Sampled(NamedTuple):
    draws: Draws
    settling: Settling
    n_moves: list[int]


def _diagnose(maps: DrawnMaps, deviance: np.ndarray, n_points: int) -> tuple[Settling, bool]:
    """The second says whether the mean map is noisy."""
    points = np.arange(0, n_points, math.ceil(n_points / _POINTS_WATCHED))
    end = maps.paint(points, maps.n_levels)
    total = end.sum(axis=1)
    noisy = total.var(axis=0).sum() / len(total) > _MOST_ERROR**2 * (total.mean(axis=0) ** 2).sum()
    by_level = np.concatenate(deviance)[:, -maps.n_levels :]
    r_hat = drift(end, maps.paint_halfway(points), pooled=True)
    return Settling(r_hat, gain(by_level[..., END], by_level[..., HALFWAY])), noisy


def sample(
    model: BayesianModel,
    sampler: PartitionSampler,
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
        n_moves = (np.where(settling.unsettled(), LONGER, 1) * n_moves).tolist()
        levels = [own._replace(n_moves=n) for own, n in zip(sampler.levels, n_moves, strict=True)]
        sampler = sampler._replace(levels=levels)
        settling, noisy = diagnose(draws := run("Sampling longer runs", n_draws))
    more = math.ceil(AMPLE_ESS / model.n_chains) - n_draws
    if noisy and model.n_draws is None and more:
        settling, _ = diagnose(draws := join([draws, run("Sampling further", more)], axis=1))
    names = [f"Level {number + 1}" for number in range(len(n_moves))]
    warn_unless_settled(settling, names, n_moves, draws["anchor"].shape[1], model.n_chains)
    return Sampled(draws, settling, n_moves)
