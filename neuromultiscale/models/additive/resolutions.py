"""Splits each drawn curve into nested step functions, from its largest jumps to its detail."""

import numpy as np


def _best_steps(curves: np.ndarray, weights: np.ndarray, n_jumps: list[int]) -> list[np.ndarray]:
    """Add the jump that most lowers the weighted squared error, one after another."""
    n_draws, size = curves.shape
    mass = np.append(0, weights.cumsum())
    edges = np.arange(size + 1)
    sums = np.pad((curves * weights).cumsum(axis=1), ((0, 0), (1, 0)))
    is_cut = np.tile(edges % size == 0, (n_draws, 1))
    fits = []
    for made in range(n_jumps[-1] + 1):
        start = np.maximum.accumulate(np.where(is_cut, edges, 0), axis=1)[:, :-1]
        stop = np.minimum.accumulate(np.where(is_cut, edges, size)[:, ::-1], axis=1)[:, -2::-1]
        before, after = (np.take_along_axis(sums, end, axis=1) for end in (start, stop))
        means = (after - before) / (mass[stop] - mass[start])
        if made in n_jumps:
            fits.append(means)
        left = mass[:-1] - mass[start]
        right = mass[stop] - mass[:-1]
        excess = sums[:, :-1] - before - means * left
        gains = excess**2 * (left + right) / np.where(left > 0, left * right, np.inf)
        is_cut[np.arange(n_draws), gains.argmax(axis=1)] = True
    return fits


def by_resolution(
    curves: np.ndarray, shares: np.ndarray, n_ordered: int, n_jumps: list[int]
) -> np.ndarray:
    """Return (levels, draws, bins): the curves as far as each level, and last the whole curves.

    Categories have no scale, so their effects are whole from the first level on.
    """
    levels = np.tile(curves, (len(n_jumps) + 1, 1, 1))
    if n_ordered and n_jumps:
        levels[:-1, :, :n_ordered] = _best_steps(curves[:, :n_ordered], shares[:n_ordered], n_jumps)
    return levels
