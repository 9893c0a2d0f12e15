"""Runs any sampler's chains: seeds, workers and progress."""

import threading
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator, SeedSequence

Draws = dict[str, np.ndarray]

# A chain reports progress, and notices Ctrl-C, after this many draws.
_BATCH = 25


class Sampler(Protocol):
    """A Markov chain. `step` changes the state in place, and returns arrays with a row a draw."""

    def init(self, rng: Generator) -> Any: ...

    def step(self, state: Any, n_draws: int, rng: Generator, /) -> Draws: ...


def _batches(total: int) -> list[int]:
    return [min(_BATCH, total - start) for start in range(0, total, _BATCH)]


def _run_chain(
    sampler: Sampler, n_warmup: int, n_draws: int, seed: SeedSequence, tick: Callable[[int], None]
) -> Draws:
    rng = np.random.default_rng(seed)
    state, batches = sampler.init(rng), []
    for size in _batches(n_warmup) + _batches(n_draws):
        batches.append(sampler.step(state, size, rng))
        tick(size)
    kept = batches[len(_batches(n_warmup)) :]
    return {name: np.concatenate([batch[name] for batch in kept]) for name in kept[0]}


def run_chains(
    sampler: Sampler,
    *,
    n_chains: int,
    n_warmup: int,
    n_draws: int,
    seed: SeedSequence,
    n_jobs: int | None,
    advance: Callable[[int], None],
) -> Draws:
    """Arrays shaped (chain, draw, ...). `advance` is told of every batch of draws.

    Each chain has its own stream, so the seed fixes the result whatever `n_jobs` is. Kernels
    release the GIL, so the workers are threads, and share the data.
    """
    abandoned = threading.Event()

    def tick(size: int) -> None:
        if abandoned.is_set():
            raise KeyboardInterrupt
        advance(size)

    try:
        chains = Parallel(n_jobs, require="sharedmem")(
            delayed(_run_chain)(sampler, n_warmup, n_draws, stream, tick)
            for stream in seed.spawn(n_chains)
        )
    finally:
        abandoned.set()
    return {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}
