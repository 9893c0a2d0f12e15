"""Vector arithmetic in place, since kernels may allocate nothing."""

import numpy as np

from neuromultiscale.samplers.compilation import kernel


@kernel
def add_scaled(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    """`target += factor * source`, without a temporary."""
    for i in range(target.size):
        target[i] += factor * source[i]


@kernel
def assign(target: np.ndarray, source: np.ndarray) -> None:
    """`target[:] = source`, which numba would compile slowly and copy first."""
    for i in range(target.size):
        target[i] = source[i]


@kernel
def clear(target: np.ndarray) -> None:
    for i in range(target.size):
        target[i] = 0


@kernel
def dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(left.size):
        total += np.float64(left[i]) * right[i]
    return total
