"""An environment wrapper that splits each batch among workers."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import pairwise
from operator import methodcaller
from typing import Any

import numpy as np

from fmc.parallel.process_pool import ProcessPool
from fmc.parallel.threads import limit_native_threads
from fmc.parallel.workers import Workers, create_pool
from fmc.protocols import Environment
from fmc.utils.types import Array
from fmc.utils.validation import InputError, validate_positive_int
from fmc.walkers import Transition


class Parallel:
    """Steps an environment on workers, with the result that one process would give.

    Each worker holds a pickled copy of `environment`, made by this constructor. If `environment`
    has `play(states, plans)`, those batches are split too. Every other attribute is forwarded.
    The workers stop when this object is closed or garbage-collected.

    Args:
        environment: The environment to copy to the workers.
        workers: A number of processes; or `"ray"`, with `:N` for N workers and `@HOST:PORT` for
            an existing cluster.

    Attributes:
        environment: The wrapped environment, in this process.

    Raises:
        InputError: If `workers` is invalid, or `environment` cannot be pickled.
    """

    def __init__(self, environment: Environment, workers: Workers) -> None:
        if not all(callable(getattr(environment, name, None)) for name in ("reset", "step")):
            raise InputError(f"environment must have reset and step, not {environment!r:.100}.")
        self.environment = environment
        function = partial(_call_method, environment)
        self._pool = create_pool(function, workers) or ProcessPool(function, 1)
        # At interpreter exit, multiprocessing and Ray stop their own workers.
        weakref.finalize(self, self._pool.close).atexit = False
        self._pool.pin_workers()

    def __getattr__(self, name: str) -> Any:
        if name == "environment":  # unset while the object is being copied
            raise AttributeError(name)
        attribute = getattr(self.environment, name)
        return partial(self._split_batch, "play") if name == "play" else attribute

    def reset(self) -> Transition:
        """Return the initial state, as a batch of one."""
        return self.environment.reset()

    def step(self, states: Array, actions: Array, repeats: Array) -> Transition:
        """Apply `actions[i]` to `states[i]`, `repeats[i]` times.

        Args:
            states: `(batch, ...)` states.
            actions: `(batch, ...)` actions.
            repeats: `(batch,)` action repeats.

        Returns:
            The workers' transitions, concatenated in the order of `states`.

        Raises:
            WorkerError: If the workers are closed, or exit repeatedly on the same job.
        """
        return self._split_batch("step", states, actions, repeats)

    def close(self) -> None:
        """Stop the workers."""
        self._pool.close()

    def _split_batch(self, method_name: str, states: Array, *arrays: Array) -> Transition:
        batch_size = len(states)
        chunk_count = min(batch_size, self._pool.size)
        if chunk_count < min(2, self._pool.size):  # one walker is not worth a round trip
            with limit_native_threads():
                return methodcaller(method_name, states, *arrays)(self.environment)
        boundaries = [batch_size * index // chunk_count for index in range(chunk_count + 1)]
        jobs = [
            (methodcaller(method_name, *(array[start:stop] for array in (states, *arrays))),)
            for start, stop in pairwise(boundaries)
        ]
        fields = zip(*self._pool.map(jobs), strict=True)
        return Transition._make(
            None if chunks[0] is None else np.concatenate(chunks) for chunks in fields
        )


def _call_method(environment: Environment, call: Callable[[Environment], Transition]) -> Transition:
    return call(environment)


@contextmanager
def distribute_environment(environment: Environment, workers: Workers) -> Iterator[Environment]:
    """Run an environment on workers for the duration of a `with` block.

    Args:
        environment: The environment to copy to the workers.
        workers: As for `Parallel`.

    Yields:
        A `Parallel`, or `environment` itself if `workers` is 1.

    Raises:
        InputError: If `workers` is invalid, or `environment` cannot be pickled.
    """
    if not isinstance(workers, str) and validate_positive_int("workers", workers) == 1:
        yield environment
        return
    with closing(Parallel(environment, workers)) as parallel:
        yield parallel
