"""The one way kernels are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload_method, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
_REVISION = hashlib.sha256(_SOURCES).hexdigest()[:8]
# Sums may be reordered, which lets them use vector instructions. NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_INLINE = {"_nrt": False, "forceinline": True, **_OPTIONS}


def kernel(function: Function) -> Function:
    """A step that is compiled into its callers, and stays plain Python when Python calls it.

    It may allocate no array. That spares it reference counts, which cost more than many steps.
    It is always inlined: a call would reach one optimised copy of it in the process that compiles,
    and another in those that load the cache, and the two round differently.
    """
    return register_jitable(**_INLINE)(function)


def method_of(owner: type) -> Callable[[Function], Function]:
    """Like `kernel`, for a function that kernels call as a method of a named tuple."""

    def register(function: Function) -> Function:
        @wraps(function)
        def choose(own: Any, *others: Any, **named: Any) -> Function | None:
            return function if own.instance_class is owner else None

        declare: Any = overload_method
        declare(numba.types.NamedTuple, function.__name__, jit_options=_INLINE)(choose)
        return function

    return register


def entry_point(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code on disk."""
    # numba's cache notices edits to a function's own file only. It is keyed by name, so this
    # makes an edit to any kernel recompile its callers.
    function.__qualname__ += f"_{_REVISION}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No writable folder: compile in every process instead.
        compiled.enable_caching()
    return cast(Function, compiled)
