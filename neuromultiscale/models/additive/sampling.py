"""Doubles the length of independent runs until their curves and their fit have settled."""

import math
from typing import Any

import numpy as np
import xarray as xr

from neuromultiscale.models.chains import Request
from neuromultiscale.models.diagnostics import LEAST_ESS, Verdict
from neuromultiscale.models.outcomes import Target
from neuromultiscale.models.settling import Settling, drift, gain, warn_unless_settled
from neuromultiscale.progress import progress_bar
from neuromultiscale.samplers.additive.runs import AdditiveSampler
from neuromultiscale.samplers.core.runner import Chains, Draws

_MOVES_IN_ALL, _LEAST_MOVES, _DOUBLINGS = 6000, 600, 4
# Curves keep gaining small pieces long after their shape is clear, so this is twice what maps get.
_MOST_GAIN = 0.02


def run_until_settled(
    sampler: AdditiveSampler, request: Request, given_moves: int | None
) -> tuple[Draws, Settling, int]:
    """The runs' ends, how they settled, and their moves."""
    n_terms, n_subjects = sampler.terms.bins.shape
    # A covariate's turn passes over the subjects, so with many of them more moves cost little.
    a_turn = min(12 + n_subjects // 250, 100)
    n_moves = given_moves or max(_MOVES_IN_ALL // n_terms, _LEAST_MOVES, 30 * a_turn)
    a_turn = min(a_turn, math.ceil(n_moves / 30))
    plan = sampler.plan._replace(n_sweeps=math.ceil(n_moves / a_turn / 2), n_moves=a_turn)
    n_runs = request.n_draws or math.ceil(LEAST_ESS / request.n_chains)
    sampler = sampler._replace(plan=plan, n_runs=n_runs)
    chains = Chains(sampler, request.n_chains, request.seed, request.n_jobs)

    with progress_bar("Sampling", 2 * request.n_chains * n_runs, request.progress) as advance:
        halfway, end = chains.run(n_runs, advance), chains.run(n_runs, advance)
    for doubling in range(_DOUBLINGS * (given_moves is None) + 1):
        if doubling:
            with progress_bar(
                "Sampling further", request.n_chains * n_runs, request.progress
            ) as advance:
                halfway, end, n_moves = end, chains.run(n_runs, advance), 2 * n_moves
        late, early = (np.concatenate(draws["curves"]) for draws in (end, halfway))
        fall = gain(end["deviance"].reshape(-1, 1), halfway["deviance"].reshape(-1, 1))
        settling = Settling(drift(late[:, None], early[:, None], pooled=True), fall, _MOST_GAIN)
        if not settling.unsettled().any():
            break
    return end, settling, n_moves


def sample(model: Any, sampler: AdditiveSampler) -> tuple[Draws, xr.Dataset]:
    """The runs' ends, and what to record of their diagnostics."""
    draws, settling, n_moves = run_until_settled(sampler, model._request(), model.n_moves)
    if model._diagnosing:
        n_chains, n_runs = draws["intercept"].shape
        warn_unless_settled(settling, ["The fit"], [n_moves], n_runs, n_chains)
    facts = {"r_hat": settling.r_hat[0], "gain": settling.gain[0], "n_moves": n_moves}
    return draws, xr.Dataset(facts)


def stored_verdict(training: xr.Dataset, n_runs: int) -> Verdict:
    settling = Settling(training["r_hat"].values[None], training["gain"].values[None], _MOST_GAIN)
    return settling.verdict(n_runs, training["n_moves"].item())


def noise_terms(draws: Draws, target: Target) -> dict[str, tuple[tuple[str, ...], np.ndarray]]:
    """For the posterior: the SD of the errors, in each bin if it is uneven, and the outliers."""
    noise, by_draw = target.scale * np.sqrt(draws["variance"]), ("chain", "draw")
    return {
        "noise_sd": ((*by_draw, "bin")[: noise.ndim], noise),
        "n_outliers": (by_draw, draws["n_outliers"]),
    }
