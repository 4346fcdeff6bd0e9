"""Creates a pool from the `workers` argument."""

import re
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any

from fmc.parallel.pool import MAX_WORKERS, Job, Pool
from fmc.parallel.process_pool import ProcessPool
from fmc.parallel.threads import limit_native_threads
from fmc.utils.validation import InputError, validate_positive_int

type Workers = int | str
"""A number of processes; or `"ray"`, with `:N` for N workers and `@HOST:PORT` for a cluster."""

_RAY_PATTERN = re.compile(r"ray(?::(?P<size>\d+))?(?:@(?P<address>.+))?", re.IGNORECASE)


def create_pool(
    function: Callable[..., Any], workers: Workers, max_workers: int | None = None
) -> Pool | None:
    """Start the pool that `workers` describes.

    Args:
        function: The function that each worker calls.
        workers: A number of processes, or a Ray specification.
        max_workers: The maximum number of concurrent jobs. It caps the number of processes,
            and is the default number of Ray workers.

    Returns:
        The pool, or None for one process: the caller then runs `function` itself.

    Raises:
        InputError: If `workers` is invalid, or `function` cannot be pickled.
    """
    if not isinstance(workers, str):
        size = min(
            validate_positive_int("workers", workers, MAX_WORKERS), max_workers or MAX_WORKERS
        )
        return ProcessPool(function, size) if size > 1 else None
    from fmc.parallel.ray_pool import RayPool, check_address_scheme

    check_address_scheme(workers)
    match = _RAY_PATTERN.fullmatch(workers.strip())
    if match is None:
        raise InputError(f"workers must be a number, ray, ray:N or ray@HOST:PORT, not {workers!r}.")
    return RayPool(function, int(match["size"]) if match["size"] else max_workers, match["address"])


def map_in_order(
    function: Callable[..., Any], jobs: Sequence[Job], workers: Workers
) -> Generator[Any]:
    """Yield `function(*job)` for each job, in order. The workers stop when the generator closes."""
    pool = create_pool(function, workers, len(jobs))
    if pool is None:
        for job in jobs:
            with limit_native_threads():
                result = function(*job)
            yield result
        return
    with closing(pool):
        yield from pool.iterate_in_order(jobs)
