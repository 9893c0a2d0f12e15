"""How large a rank the maps of a tensor response need, and how long its runs must be."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from neuromultiscale.models.base import seed_sequence
from neuromultiscale.models.diagnostics import LEAST_ESS
from neuromultiscale.models.lowrank.peaks import box_peaks
from neuromultiscale.models.lowrank.products import Products
from neuromultiscale.models.settling import LONGER, Settling, drift, warn_unless_settled
from neuromultiscale.progress import progress_bar
from neuromultiscale.samplers.lowrank.response import DRAWS_A_RUN, ResponseSampler
from neuromultiscale.samplers.runner import Chains, Draws

RANKS, MOVES = (16, 32, 64), 480
# A box of errors with a larger squared z score is something that the ranks had no room for.
MOST_MISFIT = 100.0
_LENGTHENINGS = 1


class Sampled(NamedTuple):
    draws: Draws
    settling: Settling
    n_moves: int


def _enough_rank(sampler: ResponseSampler, rng: np.random.Generator) -> int:
    """Judging by one run of each."""
    in_use = sampler.noise.weight.reshape(sampler.shape) > 0
    for rank in RANKS[:-1]:
        *_, (_, errors) = replace(sampler, rank=rank).run(rng)
        if box_peaks(errors, in_use).max() < MOST_MISFIT:
            return rank
    return RANKS[-1]


def _settling(draws: Draws, sampler: ResponseSampler) -> Settling:
    """For each predictor, between the first and last draws of the runs."""
    whole = draws["margins"].shape[1] // DRAWS_A_RUN * DRAWS_A_RUN
    entries, r_hat = np.flatnonzero(sampler.noise.weight), []
    for margins in np.moveaxis(draws["margins"][:, :whole], 2, 0):
        watched = Products(margins, sampler.shape).watched(entries)
        runs = watched.reshape(-1, DRAWS_A_RUN, watched.shape[-1]).astype(float)
        r_hat.append(drift(runs[:, -1], runs[:, 0], pooled=True))
    return Settling(np.nan_to_num(r_hat, nan=1.0), np.zeros(len(r_hat)))


def sample(
    model: Any, sampler: ResponseSampler, names: list[str], rng: np.random.Generator
) -> Sampled:
    """Unless told how long, start again with longer runs if a map is still changing."""
    sampler = replace(sampler, n_moves=model.n_moves or MOVES)
    sampler = replace(sampler, rank=model.rank or _enough_rank(sampler, rng))
    n_draws = model.n_draws or DRAWS_A_RUN * math.ceil(LEAST_ESS / model.n_chains)
    for lengthening in range(1 + _LENGTHENINGS * (model.n_moves is None)):
        if lengthening:
            sampler = replace(sampler, n_moves=LONGER * sampler.n_moves)
        chains = Chains(sampler, model.n_chains, seed_sequence(model.random_state), model.n_jobs)
        label = "Sampling longer runs" if lengthening else "Sampling"
        with progress_bar(label, model.n_chains * n_draws, model.progress) as advance:
            draws = chains.run(n_draws, advance)
        if not (settling := _settling(draws, sampler)).unsettled().any():
            break
    labels, moves = [f"The map of {name}" for name in names], [sampler.n_moves] * len(names)
    warn_unless_settled(settling, labels, moves, n_draws, model.n_chains, DRAWS_A_RUN)
    return Sampled(draws, settling, sampler.n_moves)
