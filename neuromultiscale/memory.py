"""Refuses a job that memory cannot hold, before it allocates."""

from collections.abc import Iterator

import psutil

from neuromultiscale.errors import InputError

_VALUES_AT_ONCE = 2**21
FEWER_POINTS = (
    "Use fewer points: a tighter mask, larger voxels (resolution=, or --resolution), or a flat "
    "image (--layout flat) of a smaller size (size=, or --size)."
)


def available_memory() -> int:
    """In bytes: what the machine has free, or what `ulimit -v` leaves if that is less."""
    free, process = psutil.virtual_memory().available, psutil.Process()
    if psutil.LINUX and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        return max(min(free, cap - process.memory_info().vms), 0)
    return free


def require_memory(needed: float, job: str, remedy: str) -> None:
    if needed > (free := available_memory()):
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free. {remedy}"
        )


def blocks(n_points: int, values_a_point: int) -> Iterator[slice]:
    """Few enough points that a copy of their values is small."""
    size = max(_VALUES_AT_ONCE // values_a_point, 1)
    return (slice(start, min(start + size, n_points)) for start in range(0, n_points, size))
