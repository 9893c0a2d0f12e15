"""The one way kernels are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_REVISION = hashlib.sha256(_SOURCES).hexdigest()[:8]
# Sums may be reordered, which lets them use vector instructions. NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """A step that is compiled into its callers, and stays plain Python when Python calls it.

    It may allocate no array. That spares it reference counts, which cost more than many steps.
    It is always inlined: a call would reach one optimised copy of it in the process that compiles,
    and another in those that load the cache, and the two round differently.
    """
    return register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function)


def entry_point(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code on disk."""
    # numba's cache notices edits to a function's own file only. It is keyed by name, so this
    # makes an edit to any kernel recompile its callers.
    function.__qualname__ += f"_{_REVISION}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No writable folder: compile in every process instead.
        compiled.enable_caching()
    return cast(Function, compiled)
