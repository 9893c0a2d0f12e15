"""What is done with one subset, wherever it runs, and how the subsets' answers become one."""

import math
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any, NamedTuple

import joblib
import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from neuromultiscale.models.chains import Request, Sampled, Schedule, run_chains
from neuromultiscale.models.combiners import COMBINERS
from neuromultiscale.models.diagnostics import Diagnostics, falls_short
from neuromultiscale.parallel import on_one_core, one_blas_thread
from neuromultiscale.progress import progress_bar
from neuromultiscale.samplers.varying.chain import CovarianceSampler
from neuromultiscale.samplers.varying.covariance import Rows, Structure
from neuromultiscale.samplers.varying.kriging import fixed_effects, krige
from neuromultiscale.samplers.varying.posterior import Posterior
from neuromultiscale.samplers.varying.proposal import first_starts, fit_proposal, refit_proposal

SCHEDULE = Schedule(warmup=15, first=250, most=2000, kept=250)
_TRIALS = (500, 500)  # The longest chains, before the last try.
# Predictions average over so many draws of the covariance, each of which needs a factorisation.
N_COVARIANCES = 20


class Subset(NamedTuple):
    """All that a worker gets. Dask sends a tuple with its task, so it outlives any worker."""

    rows: Rows
    structure: Structure
    power: float


class Fitted(NamedTuple):
    parameters: np.ndarray  # (chain, draw, parameter)
    effects: np.ndarray  # (chain, draw, term)
    diagnostics: Diagnostics
    n_draws: int


def picked(parameters: np.ndarray) -> np.ndarray:
    """The few draws that predictions use. There is one if the covariance was given."""
    pooled = parameters.reshape(-1, parameters.shape[-1])
    count = min(N_COVARIANCES, len(pooled) // 2) if np.ptp(pooled, axis=0).any() else 1
    return pooled[((np.arange(count) + 0.5) * len(pooled) / count).astype(int)]


def _scores(count: int, size: int, rng: Generator) -> np.ndarray:
    """(count, size) evenly spread normal scores, in pairs of opposite sign that come together."""
    half = ndtri(0.5 + (np.arange(count // 2) + 0.5) / count)
    half = rng.permuted(np.tile(half / math.sqrt((half**2).mean()), (size, 1)), axis=1).T
    half *= rng.choice([-1, 1], half.shape)
    return np.vstack(
        [np.stack([half, -half], axis=1).reshape(-1, size), np.zeros((count % 2, size))]
    )


def _sample(posterior: Posterior, request: Request, rng: Generator) -> Sampled:
    """If the chains fall short, they start again from a proposal that has learned from them."""
    proposal = fit_proposal(posterior, first_starts(posterior, rng), rng)
    for most in (*_TRIALS, SCHEDULE.most):
        sampler, schedule = CovarianceSampler(posterior, proposal), SCHEDULE._replace(most=most)
        sampled = run_chains(sampler, request, schedule, itemgetter("parameters"))
        if request.n_draws or most == SCHEDULE.most or not falls_short(*sampled.diagnostics).any():
            break
        proposal = refit_proposal(posterior, sampled.draws["parameters"], rng)
    return sampled


def fit_subset(subset: Subset, request: Request, known: np.ndarray | None) -> Fitted:
    rng, n_draws = np.random.default_rng(request.seed), request.n_draws or SCHEDULE.kept
    if known is None:
        draws, diagnostics, n_draws = _sample(Posterior(*subset), request, rng)
        parameters = draws["parameters"]
    else:
        parameters = np.tile(known, (request.n_chains, n_draws, 1))
        diagnostics = Diagnostics(*np.full((2, known.size), np.nan))
    means, factors = fixed_effects(*subset, picked(parameters))
    scores = _scores(math.prod(parameters.shape[:2]), means.shape[1], rng)
    which = np.arange(len(scores)) // 2 % len(means)
    effects = means[which] + np.einsum("dij,dj->di", factors[which], scores)
    effects = rng.permutation(effects).reshape(*parameters.shape[:2], -1)
    return Fitted(parameters, effects, diagnostics, n_draws)


def predict_subset(subset: Subset, parameters: np.ndarray, new: Rows, noisy: bool) -> np.ndarray:
    return krige(*subset, parameters, new, noisy)


def _task(work: Callable[..., Any], *arguments: Any) -> Any:
    with on_one_core():
        return work(*arguments)


def each_subset(
    work: Callable[..., Any],
    arguments: Iterable[tuple[Any, ...]],
    count: int,
    label: str,
    model: Any,
) -> list[Any]:
    """A single subset stays in this process, where its chains can share the cores."""
    if count == 1:
        with one_blas_thread(), joblib.parallel_config(backend="threading"):
            return [work(*own) for own in arguments]
    workers = joblib.Parallel(model.n_jobs, return_as="generator", batch_size=1, max_nbytes=None)
    results = []
    with progress_bar(label, count, model.progress) as advance:
        for result in workers(joblib.delayed(_task)(work, *own) for own in arguments):
            results.append(result)
            advance(1)
    return results


def combined(draws: np.ndarray, method: str, powers: np.ndarray) -> np.ndarray:
    """From tempered (subsets, draws, ..., parameters) draws. No parameter's unit matters."""
    if len(draws) == 1:
        return draws[0]
    means, scale = draws.mean(axis=1, keepdims=True), draws.std(axis=1).mean(axis=0)
    scale = np.where(scale > 0, scale, 1)
    if method == "consensus":
        draws = means + (draws - means) * np.sqrt(powers).reshape(-1, *[1] * (draws.ndim - 1))
    return COMBINERS[method](draws / scale) * scale


def mixture_draws(moments: np.ndarray, count: int) -> np.ndarray:
    """From (subsets, 2, covariances, quantities) means and SDs to (subsets, draws, quantities)."""
    n_subsets, _, n_covariances, _ = moments.shape
    rng = np.random.default_rng(0)
    count -= count % (2 * n_covariances)
    scores = _scores(count, n_subsets, rng).T.reshape(n_subsets, n_covariances, -1, 1)
    draws = (moments[:, 0, :, None] + moments[:, 1, :, None] * scores).reshape(n_subsets, count, -1)
    orders = rng.permuted(np.tile(np.arange(count), (n_subsets, 1)), axis=1)
    return draws[np.arange(n_subsets)[:, None], orders]  # Consensus pairs the subsets' draws.
