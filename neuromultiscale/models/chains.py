"""Runs chains until their draws support the summaries."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import SeedSequence

from neuromultiscale.models.diagnostics import Diagnostics, diagnose
from neuromultiscale.progress import progress_bar
from neuromultiscale.samplers.core.runner import Chains, Draws, Sampler, join

Watch = Callable[[Draws], np.ndarray]  # To the (chain, draw, parameter) array that is diagnosed.


class Request(NamedTuple):
    """What the user asked for."""

    n_chains: int
    n_draws: int | None
    seed: SeedSequence
    n_jobs: int | None
    progress: bool


class Schedule(NamedTuple):
    """Draws for each chain, when the user gives no number."""

    warmup: int = 50
    first: int = 300
    most: int = 4000
    kept: int = 4000  # Of a longer run, so many are kept, evenly spread over all but its start.

    def thinned(self, draws: Draws, n_draws: int) -> Draws:
        if n_draws <= self.kept:
            return draws
        start = min(n_draws // 5, n_draws - self.kept)
        places = np.linspace(start, n_draws - 1, self.kept).round().astype(int)
        return {name: values[:, places] for name, values in draws.items()}


class Sampled(NamedTuple):
    draws: Draws
    diagnostics: Diagnostics
    n_draws: int  # Before any thinning.


def run_chains(
    sampler: Sampler, request: Request, schedule: Schedule, watch: Watch | None
) -> Sampled:
    """Without anything to `watch`, the first draws are taken as they are."""
    n_chains, progress = request.n_chains, request.progress
    chains = Chains(sampler, n_chains, request.seed, request.n_jobs)
    n_draws = request.n_draws or schedule.first
    n_warmup = max(n_draws // 8, schedule.warmup)
    with progress_bar("Sampling", n_chains * (n_warmup + n_draws), progress) as advance:
        chains.run(n_warmup, advance)
        draws = kept = chains.run(n_draws, advance)
    if watch is None:
        return Sampled(draws, Diagnostics(*np.zeros((2, 0))), n_draws)
    diagnostics = diagnose(watch(draws))
    while request.n_draws is None and n_draws < schedule.most and diagnostics.shortfall() > 1:
        growth = min(max(1.3 * diagnostics.shortfall(), 1.4), 4)
        more = min(round(n_draws * growth), schedule.most) - n_draws
        with progress_bar("Sampling further", n_chains * more, progress) as advance:
            draws = join([draws, chains.run(more, advance)], axis=1)
        n_draws += more
        diagnostics = diagnose(watch(kept := schedule.thinned(draws, n_draws)))
    return Sampled(kept, diagnostics, n_draws)
