"""Runs any sampler's chains: seeds, workers and progress."""

import threading
from collections.abc import Callable, Sequence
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


class Chains:
    """Chains that can be run further.

    Each has its own random stream, so the seed fixes the result whatever `n_jobs` is. Kernels
    release the GIL, so the workers are threads, and share the data.
    """

    def __init__(
        self, sampler: Sampler, n_chains: int, seed: SeedSequence, n_jobs: int | None
    ) -> None:
        self._sampler, self._n_jobs = sampler, n_jobs
        self._rngs = [np.random.default_rng(stream) for stream in seed.spawn(n_chains)]
        self._states = [sampler.init(rng) for rng in self._rngs]

    def run(self, n_draws: int, advance: Callable[[int], None]) -> Draws:
        """The next draws, shaped (chain, draw, ...). `advance` is told of every batch."""
        abandoned = threading.Event()

        def run_one(state: Any, rng: Generator) -> Draws:
            batches = []
            for start in range(0, n_draws, _BATCH):
                if abandoned.is_set():
                    return {}
                size = min(_BATCH, n_draws - start)
                batches.append(self._sampler.step(state, size, rng))
                advance(size)
            return join(batches, axis=0)

        try:
            chains = Parallel(self._n_jobs, require="sharedmem")(
                map(delayed(run_one), self._states, self._rngs)
            )
        finally:
            abandoned.set()
        return {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}


def join(parts: Sequence[Draws], axis: int) -> Draws:
    return {name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}
