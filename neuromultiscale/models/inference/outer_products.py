"""Draws of margins, assembled into draws of the tensor a few entries at a time."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from neuromultiscale.memory import blocks

MOST_RANKS = 200
_DRAWS_TO_RANK_BY = 60
_MONITORED = 100  # Entries of each kind.


class OuterProducts:
    """`margins` is (chain, draw, rank, position), with one axis's positions after another's."""

    def __init__(self, margins: np.ndarray, shape: Sequence[int] | np.ndarray) -> None:
        self._margins = margins
        self._shape = tuple(shape)
        pooled = margins.reshape(-1, *margins.shape[2:])
        *self._others, self._last = np.split(pooled, np.cumsum(shape)[:-1], axis=-1)

    def at(self, entries: np.ndarray) -> np.ndarray:
        """Return (draws, entries), for entries counted in C order."""
        rows, columns = np.divmod(entries, self._shape[-1])
        rows, row_of = np.unique(rows, return_inverse=True)
        leading = np.ones((*self._last.shape[:2], rows.size), self._last.dtype)
        indices = np.unravel_index(rows, self._shape[:-1]) if self._others else ()
        for margin, index in zip(self._others, indices, strict=True):
            leading *= margin[..., index]
        if rows.size * self._shape[-1] > 8 * entries.size:  # The entries are scattered.
            return np.einsum("dre,dre->de", leading[..., row_of], self._last[..., columns])
        whole = (leading.swapaxes(1, 2) @ self._last).reshape(len(leading), -1)
        return whole.take(row_of * self._shape[-1] + columns, axis=1)

    def blocks(self, n_entries: int) -> Iterator[slice]:
        """Divide entries into blocks whose draws are small."""
        return blocks(n_entries, len(self._last))

    def moments(self, entries: np.ndarray) -> np.ndarray:
        """Return (2, entries): the posterior means and variances."""
        batches = (self.at(entries[block]) for block in self.blocks(entries.size))
        return np.hstack([[draws.mean(axis=0), draws.var(axis=0)] for draws in batches])

    def monitored(self, entries: np.ndarray) -> np.ndarray:
        """Return (chain, draw, entry) draws of the largest entries, the least sure, and a sample.

        A whole map is too large to diagnose.
        """
        n_chains, n_draws = self._margins.shape[:2]
        step = math.ceil(n_chains * n_draws / _DRAWS_TO_RANK_BY)
        mean, variance = OuterProducts(self._margins[:, ::step], self._shape).moments(entries)
        largest = np.argsort(-abs(mean), kind="stable")
        least_sure = np.argsort(-np.sqrt(variance), kind="stable")
        sample = np.random.default_rng(0).permutation(entries.size)
        chosen = np.unique([order[:_MONITORED] for order in (largest, least_sure, sample)])
        return self.at(entries[chosen]).reshape(n_chains, n_draws, -1)
