"""The thread limit of BLAS and OpenMP during a job."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


@contextmanager
def limit_native_threads() -> Iterator[None]:
    """Run the loaded BLAS and OpenMP libraries on one thread each, inside the block.

    N workers then compute on N threads. A serial run is not limited, so that a function with
    large matrices keeps every core.
    A count that the user has set in the environment, such as `OMP_NUM_THREADS`, is kept. No
    variable is set here, because external programs would inherit it.
    """
    with ExitStack() as stack:
        for library in _find_libraries(len(sys.modules)):
            variables = ("OMP_NUM_THREADS", f"{library.internal_api.upper()}_NUM_THREADS")
            thread_count = library.get_num_threads()
            if thread_count != 1 and not any(map(os.environ.get, variables)):
                library.set_num_threads(1)
                stack.callback(library.set_num_threads, thread_count)
        yield


@lru_cache(maxsize=1)
def _find_libraries(module_count: int) -> list[Any]:
    """Return the libraries' controllers. The scan is slow, so only an import causes another."""
    return ThreadpoolController().lib_controllers
