"""The one way kernels are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_REVISION = hashlib.sha256(_SOURCES).hexdigest()[:8]


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code on disk.

    Sums may be reordered, which lets them use vector instructions. NaN and infinity keep
    their meaning.
    """
    # numba's cache notices edits to a kernel's own file only. It is keyed by name, so this makes
    # an edit to any file here recompile the kernels that call into it.
    function.__qualname__ += f"_{_REVISION}"
    options: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # No writable folder: compile in every process instead.
        compiled.enable_caching()
    return cast(Function, compiled)
