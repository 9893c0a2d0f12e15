"""Draws of margins, assembled into draws of the tensor a few entries at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from neuromultiscale.memory import blocks
from neuromultiscale.models.diagnostics import watched_entries

MOST_RANKS = 200
_DRAWS_TO_RANK_BY = 60


class Products:
    """`margins` is (chain, draw, rank, place), with one axis's places after another's."""

    def __init__(self, margins: np.ndarray, shape: Sequence[int] | np.ndarray) -> None:
        self._margins, self._shape = margins, tuple(shape)
        pooled = margins.reshape(-1, *margins.shape[2:])
        *self._others, self._last = np.split(pooled, np.cumsum(shape)[:-1], axis=-1)

    def at(self, entries: np.ndarray) -> np.ndarray:
        """(draws, entries), for entries counted in C order."""
        rows, places = np.divmod(entries, self._shape[-1])
        rows, row_of = np.unique(rows, return_inverse=True)
        leading = np.ones((*self._last.shape[:2], rows.size), self._last.dtype)
        indices = np.unravel_index(rows, self._shape[:-1]) if self._others else ()
        for margin, index in zip(self._others, indices, strict=True):
            leading *= margin[..., index]
        if rows.size * self._shape[-1] > 8 * entries.size:  # Scattered.
            return np.einsum("dre,dre->de", leading[..., row_of], self._last[..., places])
        whole = (leading.swapaxes(1, 2) @ self._last).reshape(len(leading), -1)
        return whole.take(row_of * self._shape[-1] + places, axis=1)

    def in_blocks(self, entries: np.ndarray) -> Iterator[np.ndarray]:
        return (self.at(entries[block]) for block in blocks(entries.size, len(self._last)))

    def watched(self, entries: np.ndarray) -> np.ndarray:
        """(chain, draw, entry) draws of the entries that are to be diagnosed."""
        n_chains, n_draws = self._margins.shape[:2]
        every = -(-n_chains * n_draws // _DRAWS_TO_RANK_BY)
        few = Products(self._margins[:, ::every], self._shape).in_blocks(entries)
        mean, sd = np.hstack([[draws.mean(axis=0), draws.std(axis=0)] for draws in few])
        return self.at(entries[watched_entries(mean, sd)]).reshape(n_chains, n_draws, -1)
