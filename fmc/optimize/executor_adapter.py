"""Adapts the user's executor or map function to the interface of a worker pool."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from functools import partial
from typing import Any, Protocol, runtime_checkable

import cloudpickle

from fmc.utils.validation import InputError


@runtime_checkable
class SupportsSubmit(Protocol):
    """The part of `concurrent.futures.Executor` that the adapter uses."""

    submit: Callable[..., Future[Any]]


class ExecutorAdapter:
    """Runs `function` on `workers`, which the user owns and which is never shut down."""

    def __init__(self, function: Callable[..., Any], workers: Any) -> None:
        self.size: int = getattr(workers, "_max_workers", None) or os.cpu_count() or 1
        self._function = _CloudpickledFunction(function)
        self._workers = workers

    def as_completed(self, jobs: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        """Yield the index and the result of each job, in order of completion."""
        if isinstance(self._workers, SupportsSubmit):
            return self._submit_jobs(jobs)
        return self._map_jobs(jobs)

    def close(self) -> None:
        """Do nothing."""

    def _submit_jobs(self, jobs: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        futures = {self._workers.submit(self._function, *job): i for i, job in enumerate(jobs)}
        try:
            for future in as_completed(futures):
                yield futures[future], future.result()
        finally:
            for future in futures:
                future.cancel()

    def _map_jobs(self, jobs: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        result_count = 0
        for result in self._workers(self._function, [x for (x,) in jobs]):
            yield result_count, result
            result_count += 1
        if result_count != len(jobs):
            raise InputError(
                f"The map function returned {result_count} results for {len(jobs)} points."
            )


class _CloudpickledFunction(partial[Any]):
    """Lets a lambda or a closure reach a process pool that uses the standard pickle."""

    def __reduce__(self) -> tuple[Any, ...]:
        return cloudpickle.loads, (cloudpickle.dumps(self.func),)
