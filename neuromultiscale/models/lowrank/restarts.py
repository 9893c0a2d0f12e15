"""Pools independent runs, for posteriors with peaks that a chain does not move between."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from neuromultiscale.models.base import seed_sequence
from neuromultiscale.models.diagnostics import LEAST_ESS
from neuromultiscale.models.settling import LONGER, Settling, drift, warn_unless_settled
from neuromultiscale.progress import progress_bar
from neuromultiscale.samplers.core.runner import Chains, Draws
from neuromultiscale.samplers.lowrank.response import DRAWS_A_RUN

_LENGTHENINGS = 1


class Sampled(NamedTuple):
    draws: Draws
    settling: Settling
    n_moves: int


def _drift(watched: np.ndarray) -> float:
    """Between the first and last draws of the runs, from a (chain, draw, parameter) array."""
    whole = watched[:, : watched.shape[1] // DRAWS_A_RUN * DRAWS_A_RUN].astype(float)
    runs = whole.reshape(-1, DRAWS_A_RUN, watched.shape[-1])
    return float(np.nan_to_num(drift(runs[:, -1], runs[:, 0], pooled=True), nan=1.0))


def pool_runs(
    model: Any, sampler: Any, names: list[str], watch: Callable[[Draws, int], np.ndarray]
) -> Sampled:
    """Unless told how long, start again with longer runs if a predictor's map is still changing.

    The sampler is a dataclass with a default `n_moves`, which makes a run for each batch of draws.
    """
    sampler = replace(sampler, n_moves=model.n_moves or sampler.n_moves)
    n_draws = model.n_draws or DRAWS_A_RUN * math.ceil(LEAST_ESS / model.n_chains)
    for lengthening in range(1 + _LENGTHENINGS * (model.n_moves is None)):
        if lengthening:
            sampler = replace(sampler, n_moves=LONGER * sampler.n_moves)
        chains = Chains(sampler, model.n_chains, seed_sequence(model.random_state), model.n_jobs)
        label = "Sampling longer runs" if lengthening else "Sampling runs"
        with progress_bar(label, model.n_chains * n_draws, model.progress) as advance:
            draws = chains.run(n_draws, advance)
        r_hat = np.array([_drift(watch(draws, place)) for place in range(len(names))])
        if not (settling := Settling(r_hat, 0 * r_hat)).unsettled().any():
            break
    labels, moves = [f"The map of {name}" for name in names], [sampler.n_moves] * len(names)
    warn_unless_settled(settling, labels, moves, n_draws, model.n_chains, DRAWS_A_RUN)
    return Sampled(draws, settling, sampler.n_moves)
