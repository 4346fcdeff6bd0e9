"""Job scheduling for a pool of workers that each hold a copy of one function."""

import pickle
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cloudpickle

from fmc.utils.validation import InputError, WorkerError, validate_positive_int

MAX_WORKERS = 1024
MAX_ATTEMPTS_PER_JOB = 3

type Job = tuple[Any, ...]
"""The positional arguments of one call."""


class WorkerExitError(Exception):
    """A worker exited before it returned a result. The message gives the cause."""


class Pool(ABC):
    """Assigns jobs to idle workers. A worker that exits is replaced, and its job is retried.

    A subclass starts the workers and transports the messages.

    Args:
        function: The function that each worker calls. It is pickled once, here.
        size: The number of workers.

    Raises:
        InputError: If `size` is out of range, or `function` cannot be pickled.
    """

    def __init__(self, function: Callable[..., Any], size: int) -> None:
        self.size = validate_positive_int("workers", size, MAX_WORKERS)
        try:
            self._pickled_function = cloudpickle.dumps(function)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"Cannot copy the simulator or function to workers ({error}). Use workers=1."
            ) from None
        self._idle: list[Any] = []
        self._is_closed = False

    def map(self, jobs: Sequence[Job]) -> list[Any]:
        """Return `function(*job)` for each job, in the order of `jobs`."""
        return list(self.iterate_in_order(jobs))

    def iterate_in_order(self, jobs: Sequence[Job]) -> Iterator[Any]:
        """Yield each job's result as soon as it and all earlier jobs have completed."""
        buffered_results = {}
        next_index = 0
        for index, result in self.as_completed(jobs):
            buffered_results[index] = result
            while next_index in buffered_results:
                yield buffered_results.pop(next_index)
                next_index += 1

    def as_completed(self, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
        """Yield each job's index and result, in order of completion.

        An exception from the function is raised here. If iteration ends while jobs are running,
        the pool closes, because their results would be mistaken for those of later jobs.

        Raises:
            WorkerError: If the pool is closed, or one job exhausts `MAX_ATTEMPTS_PER_JOB`.
        """
        if self._is_closed:
            raise WorkerError("The workers have been stopped.")
        pending = deque(range(len(jobs)))
        exit_counts = Counter[int]()
        running: dict[Any, int] = {}  # the job index of each busy worker
        try:
            while pending or running:
                while pending and self._idle:
                    worker = self._idle.pop()
                    running[worker] = pending.popleft()
                    self._send_message(worker, cloudpickle.dumps(jobs[running[worker]]))
                worker = self._wait_for_worker(list(running))
                if worker is None:
                    continue
                index = running[worker]
                try:
                    result, error = pickle.loads(self._receive_message(worker))
                except WorkerExitError as cause:
                    exit_counts[index] += 1
                    if exit_counts[index] == MAX_ATTEMPTS_PER_JOB:
                        raise WorkerError(
                            f"Workers died {MAX_ATTEMPTS_PER_JOB} times on the same job ({cause})."
                        ) from None
                    pending.appendleft(running.pop(worker))
                    self._replace_worker(worker)
                    continue
                if error is not None:
                    raise error
                del running[worker]
                self._idle.append(worker)
                yield index, result
        finally:
            if running:
                self.close()

    def pin_workers(self) -> None:  # noqa: B027  (optional for subclasses)
        """Bind each worker to its own core, where the back end supports CPU affinity."""

    def close(self) -> None:
        """Stop the workers. Further calls have no effect."""
        self._is_closed = True

    @abstractmethod
    def _send_message(self, worker: Any, message: bytes) -> None:
        """Send a pickled job without waiting for its result."""

    @abstractmethod
    def _wait_for_worker(self, busy_workers: list[Any]) -> Any:
        """Return a worker that has replied or exited, or None if a new worker became idle."""

    @abstractmethod
    def _receive_message(self, worker: Any) -> bytes:
        """Return the worker's reply, or raise `WorkerExitError`."""

    @abstractmethod
    def _replace_worker(self, worker: Any) -> None:
        """Discard a worker that has exited, and start another."""
