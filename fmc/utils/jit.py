"""The Numba settings of every compiled function in fmc."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache

# `fastmath` stays off, because it breaks tests for NaN.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


class _BestEffortCache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, except that a failed write, as on a full disk, is not an error."""

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` with Numba, with a disk cache if a cache directory is writable.

    The cache does not detect an edit to a callee in another file, so a kernel may call only
    kernels of its own file. Write kernels as plain loops: an array expression takes several times
    as long to compile.
    """
    dispatcher = numba.njit(function, **_OPTIONS)
    with suppress(RuntimeError):  # no cache directory is writable
        dispatcher._cache = _BestEffortCache(function)
    return cast(Function, dispatcher)
