"""What is done with one subset, wherever it runs."""

import math
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any, NamedTuple

import joblib
import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from neuromultiscale.models.inference import chains
from neuromultiscale.models.inference.chains import ChainSample, SamplerSettings
from neuromultiscale.models.inference.diagnostics import undiagnosed
from neuromultiscale.parallel import one_blas_thread, run_in_workers
from neuromultiscale.samplers.varying import adaptation
from neuromultiscale.samplers.varying.chain import CovarianceSampler
from neuromultiscale.samplers.varying.covariance import Rows, Structure
from neuromultiscale.samplers.varying.kriging import Regressions, regress
from neuromultiscale.samplers.varying.peaks import laplace_proposal
from neuromultiscale.samplers.varying.posterior import Posterior

SCHEDULE = chains.Schedule(warmup=15, first=250, most=4000, kept=250)
_LONGEST_EARLY_CHAINS = (500, 500, 1000)  # Before the last try.
# Predictions average over so many draws of the covariance, each of which needs a factorisation.
N_COVARIANCES = 20


class Subset(NamedTuple):
    """All that a worker gets. Dask sends a tuple with its task, so it outlives any worker."""

    rows: Rows
    structure: Structure
    power: float


def representative_draws(parameters: np.ndarray) -> np.ndarray:
    """Pick the few draws that predictions use. There is one if the covariance was given."""
    pooled = parameters.reshape(-1, parameters.shape[-1])
    count = min(N_COVARIANCES, len(pooled) // 2) if np.ptp(pooled, axis=0).any() else 1
    return pooled[((np.arange(count) + 0.5) * len(pooled) / count).astype(int)]


def normal_scores(count: int, size: int, rng: Generator) -> np.ndarray:
    """Return (count, size) evenly spread normal scores, in adjacent pairs of opposite sign."""
    half = ndtri(0.5 + (np.arange(count // 2) + 0.5) / count)
    half = rng.permuted(np.tile(half / math.sqrt((half**2).mean()), (size, 1)), axis=1).T
    half *= rng.choice([-1, 1], half.shape)
    pairs = np.stack([half, -half], axis=1).reshape(-1, size)
    return np.vstack([pairs, np.zeros((count % 2, size))])


def _sample(posterior: Posterior, settings: SamplerSettings, rng: Generator) -> ChainSample:
    """If the chains fall short, they start again from a proposal that has learned from them."""
    # Short chains would not repay rounds that took many more steps than they do.
    n_steps = settings.n_chains * (settings.n_draws or SCHEDULE.most)
    n_rounds = n_steps // adaptation.draws_per_round(posterior)
    n_rounds = min(max(n_rounds, adaptation.LEAST_ROUNDS), adaptation.MOST_ROUNDS)
    proposal = adaptation.adapt(posterior, laplace_proposal(posterior, rng), n_rounds, rng)
    for most in (*_LONGEST_EARLY_CHAINS, SCHEDULE.most):
        sampler = CovarianceSampler(posterior, proposal)
        schedule = SCHEDULE._replace(most=most)
        sample = chains.run_chains(sampler, settings, schedule, itemgetter("parameters"))
        if settings.n_draws or most == SCHEDULE.most or sample.diagnostics.converged:
            break
        draws = sample.draws["parameters"]
        proposal = adaptation.adapt(posterior, proposal, adaptation.LEAST_ROUNDS, rng, draws)
    return sample


def fit_subset(
    subset: Subset, settings: SamplerSettings, known: np.ndarray | None
) -> tuple[ChainSample, Regressions]:
    """Draw the covariance's `parameters`, unless they are known, and the fixed `effects`."""
    rng = np.random.default_rng(settings.seed())
    if known is None:
        sample = _sample(Posterior(*subset), settings, rng)
    else:
        repeated = np.tile(known, (settings.n_chains, settings.n_draws or SCHEDULE.kept, 1))
        sample = ChainSample({"parameters": repeated}, undiagnosed(repeated), repeated.shape[1])
    parameters = sample.draws["parameters"]
    regressions = regress(*subset, representative_draws(parameters))
    means, factors, _ = regressions
    scores = normal_scores(math.prod(parameters.shape[:2]), means.shape[1], rng)
    which = np.arange(len(scores)) // 2 % len(means)
    effects = means[which] + np.einsum("dij,dj->di", factors[which], scores)
    sample.draws["effects"] = rng.permutation(effects).reshape(*parameters.shape[:2], -1)
    return sample, regressions


def each_subset(
    work: Callable[..., Any], tasks: Iterable[tuple], label: str, settings: SamplerSettings
) -> list[Any]:
    """A single subset stays in this process, where its chains can share the cores."""
    tasks = list(tasks)
    if len(tasks) == 1:
        with one_blas_thread(), joblib.parallel_config(backend="threading"):
            return [work(*tasks[0])]
    results = dict(run_in_workers(work, tasks, label, settings.n_jobs, settings.progress))
    return [results[index] for index in range(len(tasks))]
