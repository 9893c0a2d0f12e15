"""Keeps a job within memory: in small blocks, or by refusing it before it allocates."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from neuromultiscale.errors import InputError

_VALUES_AT_ONCE = 2**21
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # Versions 2 and 1.
FEWER_POINTS = (
    "Use fewer points: a tighter mask, larger voxels (resolution=, or --resolution), or a flat "
    "image (--layout flat) of a smaller size (size=, or --size)."
)


def _job_limit(root: Path = Path("/")) -> float:
    """That of a container or batch job: the least of Linux's control groups around this process."""
    limits = [math.inf]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents) if controller in _LIMIT_FILES else ():
                path = root / "sys/fs/cgroup" / controller / folder / _LIMIT_FILES[controller]
                with suppress(OSError, ValueError):  # There is none at this level.
                    limits.append(int(path.read_text()))
    return min(limits)


def available_memory() -> float:
    """In bytes: what the machine has free, or what the job's limit or `ulimit -v` leaves."""
    held = (process := psutil.Process()).memory_info()
    free = min(psutil.virtual_memory().available, _job_limit() - held.rss)
    if psutil.LINUX and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        free = min(free, cap - held.vms)
    return max(free, 0)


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
