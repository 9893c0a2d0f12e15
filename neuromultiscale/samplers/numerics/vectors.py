"""Vector arithmetic in place, since kernels may allocate nothing."""

import math

import numpy as np

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics.lanes import FLOATS, prefetch

_CACHE_LINE_BYTES = 64
_PREFETCHED = 1024  # After so many values, the processor sees the rest of a vector coming.
_LOG_2 = math.log(2)


def padded_zeros(*shape: int, dtype: type = np.float32, multiple: int = FLOATS) -> np.ndarray:
    """Return zeros whose rows start on a cache line, and are lengthened to a multiple.

    A loop over one then has little or no remainder, and none of its loads spans two lines.
    """
    padded = (*shape[:-1], -(-shape[-1] // multiple) * multiple)
    buffer: np.ndarray = np.zeros(math.prod(padded) + _CACHE_LINE_BYTES, dtype)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[start : start + math.prod(padded)].reshape(padded)


@kernel
def fetch_ahead(vector: np.ndarray) -> None:
    """Start to load a vector of single precision that will be needed soon."""
    for i in range(0, min(vector.size, _PREFETCHED), FLOATS):
        prefetch(vector, i)


@kernel
def add_scaled(target: np.ndarray, factor: float | np.float32, source: np.ndarray) -> None:
    """Do `target += factor * source`, without a temporary array."""
    for i in range(target.size):
        target[i] += factor * source[i]


@kernel
def assign(target: np.ndarray, source: np.ndarray) -> None:
    """Do `target[:] = source`, for which numba would compile slowly and copy the source first."""
    for i in range(target.size):
        target[i] = source[i]


@kernel
def multiply(target: np.ndarray, factor: float) -> None:
    """Do `target *= factor`."""
    for i in range(target.size):
        target[i] *= factor


@kernel
def clear(target: np.ndarray) -> None:
    """Set every value to zero."""
    for i in range(target.size):
        target[i] = 0


@kernel
def swap(values: np.ndarray, first: int, second: int) -> None:
    """Exchange the values at two indices."""
    held = values[first]
    values[first] = values[second]
    values[second] = held


@kernel
def add_up(values: np.ndarray) -> float:
    total = 0.0
    for i in range(values.size):
        total += values[i]
    return total


@kernel
def largest(values: np.ndarray) -> float:
    """Return the largest of doubles that are not negative. Comparing their bits vectorises."""
    most = 0
    for i in range(values.size):
        most = max(most, int(np.float64(values[i]).view(np.int64)))
    return float(np.int64(most).view(np.float64))


@kernel
def dot(left: np.ndarray, right: np.ndarray) -> float:
    """Return the inner product in double precision, over the length of `left`."""
    total = 0.0
    for i in range(left.size):
        total += np.float64(left[i]) * right[i]
    return total


@kernel
def decay(size: float) -> float:
    """Return `exp(-size)` for a size of zero or more, to 13 digits. It ends at `exp(-700)`.

    Unlike `math.exp`, it needs no call, so a loop over it vectorises.
    """
    size = size if size < 700.0 else 700.0
    halvings = np.int64(size * (1 / _LOG_2) + 0.5)
    rest = halvings * _LOG_2 - size
    square = rest * rest
    fourth = square * square
    first = 1.0 + rest + square * (1 / 2 + rest * (1 / 6))
    second = 1 / 24 + rest * (1 / 120) + square * (1 / 720 + rest * (1 / 5040))
    third = 1 / 40320 + rest * (1 / 362880) + square * (1 / 3628800 + rest * (1 / 39916800))
    power_of_two = np.int64((1023 - halvings) << 52).view(np.float64)
    return (first + fourth * (second + fourth * third)) * power_of_two


@kernel
def quick_decay(size: float | np.float32) -> np.float32:
    """Return `exp(-size)` to 5 digits, several times as fast as `decay`. It ends at `exp(-80)`."""
    single = np.float32(size)
    single = single if single < np.float32(80) else np.float32(80)
    halvings = np.int32(single * np.float32(1 / _LOG_2) + np.float32(0.5))
    rest = np.float32(halvings) * np.float32(_LOG_2) - single
    series = np.float32(1 / 24) + rest * (np.float32(1 / 120) + rest * np.float32(1 / 720))
    series = np.float32(1 / 2) + rest * (np.float32(1 / 6) + rest * series)
    power_of_two = np.int32((127 - halvings) << 23).view(np.float32)
    return (np.float32(1) + rest * (np.float32(1) + rest * series)) * power_of_two
