"""Evaluation of batches of points, in this process or in workers."""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from time import monotonic
from typing import Any

import numpy as np

from fmc.optimize.checkpoint import MinimizeCheckpoint
from fmc.optimize.executor_adapter import ExecutorAdapter, SupportsSubmit
from fmc.optimize.objective import Failure, Objective
from fmc.parallel.workers import create_pool
from fmc.utils.interrupts import InterruptHandler
from fmc.utils.types import Array
from fmc.utils.validation import InputError

MAX_CACHED_GRADIENTS = 2048
SLOW_EVALUATION_SECONDS = 1e-3
"""Slower evaluations are passed to the checkpoint one by one, and faster ones by batch."""

type Listener = Callable[[Array, Any], object]
"""Receives each new `x` and value at once. It returns true to abandon the rest of the batch."""


class Batch:
    """Points and their values so far. It remains valid if an evaluation raises an exception."""

    __slots__ = ("finished_mask", "values", "xs")

    def __init__(self, xs: Array) -> None:
        self.xs = xs
        self.values = np.empty(len(xs))
        self.finished_mask = np.zeros(len(xs), bool)

    @property
    def finished_count(self) -> int:
        """The number of rows that have a value."""
        return int(np.count_nonzero(self.finished_mask))


class Evaluator:
    """Calls the objective and its gradient.

    Attributes:
        last_failure: The reason of the last `Failure` that the objective returned, if any.
    """

    def __init__(
        self, objective: Objective, jac: Any, workers: Any, interrupt: InterruptHandler
    ) -> None:
        self.last_failure: str | None = None
        self._objective = objective
        self._jac = jac
        self._interrupt = interrupt
        if isinstance(workers, type) and issubclass(workers, Executor):
            raise InputError(f"workers must be an instance, not the class {workers.__name__}.")
        self._pool = (
            ExecutorAdapter(objective, workers)
            if callable(workers) or isinstance(workers, SupportsSubmit)
            else create_pool(objective, workers)
        )
        self._gradients: dict[bytes, Array] = {}

    def evaluate_batch(self, batch: Batch, listener: Listener | None = None) -> None:
        """Compute the values of `batch`, which must have none yet."""
        values = batch.values
        finished_mask = batch.finished_mask
        self._interrupt.raise_immediately = True
        try:
            for rows, (value, gradient) in self._iterate_results(batch.xs):
                values[rows] = value
                finished_mask[rows] = True
                if type(value) is Failure:
                    if self.last_failure is None:
                        warnings.warn(f"A run failed. {value.reason}", stacklevel=1)
                    self.last_failure = value.reason
                if gradient is not None:
                    self._store_gradients(batch.xs[rows], gradient)
                if listener and listener(batch.xs[rows], value):
                    break
        finally:
            self._interrupt.raise_immediately = False

    def evaluate_point(self, x: Array) -> float:
        """Return the value at `x` without recording it. Ctrl-C raises `KeyboardInterrupt`."""
        self._interrupt.raise_immediately = True
        try:
            [(_, (value, _))] = self._iterate_results(x[None])
        finally:
            self._interrupt.raise_immediately = False
        return value if isinstance(value, float) else value.item()

    def compute_gradient(self, x: Array) -> Array:
        """Return the gradient at `x`, from `jac` or from the evaluation of `x`."""
        objective = self._objective
        if callable(self._jac):
            gradient = np.multiply(objective.sign, self._jac(x.copy(), *objective.args))
        else:
            # A point of a warm start has no gradient. Zero ends its local search.
            gradient = self._gradients.get(x.tobytes(), np.zeros(len(x)))
        return _validate_gradients(gradient, x)

    def close(self) -> None:
        """Stop the workers that this evaluator started."""
        if self._pool:
            self._pool.close()

    def _iterate_results(self, xs: Array) -> Iterator[tuple[Any, tuple[Any, Any]]]:
        """Yield an index into `xs`, and the objective's result there, in order of completion."""
        if not self._objective.vectorized:
            if self._pool:
                return self._pool.as_completed([(x,) for x in xs])
            return enumerate(map(self._objective, xs))
        if not self._pool:
            return iter([(slice(None), self._objective(xs))])
        chunks = np.array_split(np.arange(len(xs)), min(self._pool.size, len(xs)))
        results = self._pool.as_completed([(xs[chunk],) for chunk in chunks])
        return ((chunks[index], result) for index, result in results)

    def _store_gradients(self, xs: Array, gradients: Array) -> None:
        for x, gradient in zip(np.atleast_2d(xs), np.array(gradients, ndmin=2), strict=True):
            self._gradients[x.tobytes()] = gradient
        while len(self._gradients) > MAX_CACHED_GRADIENTS:
            del self._gradients[next(iter(self._gradients))]


class CheckpointedEvaluator(Evaluator):
    """Evaluates only the rows that have no value yet, and adds the results to a checkpoint."""

    def __init__(
        self,
        objective: Objective,
        jac: Any,
        workers: Any,
        interrupt: InterruptHandler,
        checkpoint: MinimizeCheckpoint,
    ) -> None:
        super().__init__(objective, jac, workers, interrupt)
        self._checkpoint = checkpoint
        self._is_slow = True
        self._deferred_evaluations: list[tuple[Array, Array]] = []

    def evaluate_batch(self, batch: Batch, listener: Listener | None = None) -> None:
        """Compute the missing values of `batch`."""
        if not batch.finished_count:
            self._evaluate_and_store(batch, listener)
            return
        missing_rows = np.flatnonzero(~batch.finished_mask)
        if len(missing_rows):
            remainder = Batch(batch.xs[missing_rows])
            try:
                self._evaluate_and_store(remainder, listener)
            finally:
                batch.values[missing_rows] = remainder.values
                batch.finished_mask[missing_rows] = remainder.finished_mask

    def compute_gradient(self, x: Array) -> Array:
        """Return the stored gradient at `x`, or else compute and store it."""
        stored_gradient = self._checkpoint.get_gradient(x)
        if stored_gradient is not None:
            return stored_gradient.copy()
        gradient = super().compute_gradient(x)
        if callable(self._jac):
            self._checkpoint.add_gradients(x[None].copy(), gradient[None].copy())
        return gradient

    def _evaluate_and_store(self, batch: Batch, listener: Listener | None) -> None:
        def store_and_notify(x: Array, value: Any) -> object:
            self._store_evaluations(np.atleast_2d(x), np.array(value, float, ndmin=1))
            return listener and listener(x, value)

        start_time = monotonic()
        try:
            super().evaluate_batch(batch, store_and_notify if self._is_slow else listener)
        finally:
            finished_count = batch.finished_count
            if finished_count and not self._is_slow:
                rows = slice(None) if finished_count == len(batch.xs) else batch.finished_mask
                self._store_evaluations(batch.xs[rows], batch.values[rows])
        self._is_slow = monotonic() - start_time > SLOW_EVALUATION_SECONDS * len(batch.xs)

    def _store_evaluations(self, xs: Array, values: Array) -> None:
        """Defer a program's failures until its next success, because an outage may cause them."""
        self._deferred_evaluations.append((xs, values))
        if self.last_failure is None or np.isfinite(values).any():
            for evaluations in self._deferred_evaluations:
                self._checkpoint.add_evaluations(*evaluations)
            self._deferred_evaluations.clear()

    def _store_gradients(self, xs: Array, gradients: Array) -> None:
        super()._store_gradients(xs, gradients)
        xs = np.atleast_2d(xs)
        self._checkpoint.add_gradients(xs, _validate_gradients(gradients, xs))


def _validate_gradients(gradients: Any, xs: Array) -> Array:
    if np.size(gradients) != xs.size:
        raise InputError(f"The gradient has shape {np.shape(gradients)}, not {xs.shape}.")
    return np.array(gradients, float).reshape(xs.shape)
