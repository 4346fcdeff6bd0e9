"""The loop of `minimize`: request a batch, evaluate it, and test the termination criteria."""

import math
from dataclasses import dataclass
from time import monotonic
from typing import Any

from scipy.optimize import OptimizeResult

from fmc.optimize.callbacks import Callback
from fmc.optimize.checkpoint import MinimizeCheckpoint
from fmc.optimize.csv_log import CsvLogWriter
from fmc.optimize.evaluator import Batch, Evaluator
from fmc.optimize.result import apply_summary, create_summary
from fmc.optimize.scheduler import Scheduler, split_requests
from fmc.optimize.solver_task import EvaluationRequest
from fmc.utils.interrupts import InterruptHandler
from fmc.utils.types import Array

CALLBACK_MESSAGE = "Stopped by the callback."
MAX_INITIAL_FAILURES = 50
"""The search stops if this many runs of an external program have failed and none has succeeded."""


@dataclass(frozen=True)
class TerminationCriteria:
    """When `minimize` stops.

    Attributes:
        max_evals: The budget, which may be infinite.
        deadline: The value of `time.monotonic` after which no evaluation starts.
        target_merit: The merit at or below which the search stops, if any.
        callback: The user's callback, if any.
    """

    max_evals: float
    deadline: float
    target_merit: float | None
    callback: Callback | None


@dataclass
class SearchLoop:
    """Connects a `Scheduler` to an `Evaluator`, a checkpoint and a log.

    `sign` is −1 if the user's function is maximized, and 1 otherwise.
    """

    scheduler: Scheduler
    evaluator: Evaluator
    criteria: TerminationCriteria
    interrupt: InterruptHandler
    batch_size: int | None
    sign: float
    checkpoint: MinimizeCheckpoint | None
    csv_log: CsvLogWriter | None

    def __post_init__(self) -> None:
        self._context = self.scheduler.context
        self._last_summary = create_summary(self._context, self.scheduler.statistics)

    def run(self) -> OptimizeResult:
        """Search until a criterion holds, and return the result."""
        scheduler = self.scheduler
        context = self._context
        checkpoint = self.checkpoint
        max_evals = self.criteria.max_evals
        while not (message := self._get_stop_message()):
            if checkpoint and scheduler.options.noisy:
                context.budget = checkpoint.select_budget(context.evaluation_count, max_evals)
            xs, requests = scheduler.request_points(self.batch_size)
            if scheduler.is_exhausted:
                message = "Found no more points to try."
                break
            batch = Batch(xs[: int(min(len(xs), max_evals - context.evaluation_count))])
            if checkpoint:
                self._update_summary(checkpoint)
                if checkpoint.cache and not self._fill_from_cache(checkpoint, batch, requests):
                    continue
            self._evaluate_batch(batch, requests)

        result = self._compute_result(message)
        if checkpoint:
            checkpoint.set_summary(create_summary(context, scheduler.statistics))
        result.interrupted = self.interrupt.requested
        if not scheduler.options.noisy and scheduler.noise_detector.detect_noise():
            result.message += " The values look noisy: try noisy=True (--noisy)."
        if failure := self.evaluator.last_failure:
            result.message += f" {result.failures:,} runs failed. The last: {failure}"
        return result

    def _update_summary(self, checkpoint: MinimizeCheckpoint) -> None:
        """Store new minima or a new recommendation, so that a killed run has them too."""
        context = self._context
        if (
            context.minima is not self._last_summary.minima
            or context.recommendation is not self._last_summary.recommendation
        ):
            self._last_summary = create_summary(context, self.scheduler.statistics)
            checkpoint.set_summary(self._last_summary)

    def _get_stop_message(self) -> str | None:
        context = self._context
        criteria = self.criteria
        count = context.evaluation_count
        if self.interrupt.requested:
            return "Interrupted."
        if criteria.target_merit is not None:
            best = context.recommendation if self.scheduler.options.noisy else context.best
            if best is not None and best.merit <= criteria.target_merit:
                return "Reached the target."
        has_only_failures = self.evaluator.last_failure and context.best.merit == math.inf
        if has_only_failures and count >= MAX_INITIAL_FAILURES:
            return "Every run failed."
        if count >= criteria.max_evals:
            return "Used all of max_evals."
        # A replay is not subject to `max_time`, and is not reported to the callback.
        if not count or (self.checkpoint and self.checkpoint.cache.unreplayed_count):
            return None
        if monotonic() > criteria.deadline:
            return "Used all of max_time."
        if criteria.callback is not None and self._call_callback(criteria.callback):
            return CALLBACK_MESSAGE
        return None

    def _call_callback(self, callback: Callback) -> bool:
        if callback.takes_x:
            return callback(self.scheduler.statistics.x.copy())
        return callback(self._compute_result("Running."))

    def _compute_result(self, message: str) -> OptimizeResult:
        result = self.scheduler.compute_result(message)
        if self.sign < 0:
            result.fun = -result.fun
            result.minima = [minimum._replace(fun=-minimum.fun) for minimum in result.minima]
        return result

    def _evaluate_batch(self, batch: Batch, requests: list[EvaluationRequest]) -> None:
        needs_listener = self.csv_log or self.criteria.deadline < math.inf
        try:
            self.evaluator.evaluate_batch(batch, self._handle_value if needs_listener else None)
        except KeyboardInterrupt:
            self.interrupt.requested = True
        except Exception as error:
            self._submit_batch(batch, requests)
            best = self.scheduler.statistics
            error.add_note(f"The best so far is {self.sign * best.fun!r} at x = {best.x.tolist()}")
            raise
        self._submit_batch(batch, requests)

    def _handle_value(self, x: Array, value: Any) -> bool:
        if self.csv_log:
            self.csv_log.write_rows(x, self.sign * value)
        return monotonic() > self.criteria.deadline

    def _submit_batch(
        self, batch: Batch, requests: list[EvaluationRequest], is_counted: bool = True
    ) -> None:
        """Submit the finished rows of `batch`, and cancel the unfinished ones."""
        if batch.finished_count == len(batch.xs):
            self.scheduler.submit_values(requests, batch.values, is_counted)
            return
        for row, request in enumerate(split_requests(requests)):
            if row < len(batch.xs) and batch.finished_mask[row]:
                self.scheduler.submit_values([request], batch.values[row : row + 1], is_counted)
            else:
                self.scheduler.cancel_request(request)

    def _fill_from_cache(
        self, checkpoint: MinimizeCheckpoint, batch: Batch, requests: list[EvaluationRequest]
    ) -> bool:
        """Fill in stored values. Return false if that has dealt with `requests`."""
        cache = checkpoint.cache
        is_replaying = cache.unreplayed_count > 0
        cache.fill_values(batch.xs, batch.values, batch.finished_mask)
        has_diverged = cache.unreplayed_count > 0 and batch.finished_count < len(batch.xs)
        if not has_diverged and (is_replaying or not batch.finished_count):
            return True
        # After a divergence, the evaluation count already includes every stored value.
        self._submit_batch(batch, requests, is_counted=is_replaying)
        for request in split_requests(requests)[len(batch.xs) :]:
            self.scheduler.cancel_request(request)
        self.scheduler.statistics.batch_count -= 1
        if has_diverged:
            self._restore_evaluations(checkpoint)
        return False

    def _restore_evaluations(self, checkpoint: MinimizeCheckpoint) -> None:
        """Accept the stored evaluations that the search did not request, up to the budget."""
        scheduler = self.scheduler
        context = self._context
        max_evals = self.criteria.max_evals
        replayed_count = context.evaluation_count
        log = checkpoint.cache.drain_unreplayed(
            max_evals - replayed_count, keep_serving=not scheduler.options.noisy
        )
        scheduler.add_external_evaluations(log.get_points(), log.get_point_values())
        context.evaluation_count += len(log)
        scheduler.statistics.failure_count += log.count_failures()
        summary = checkpoint.summary
        if summary and replayed_count <= summary.evaluation_count <= max_evals:
            apply_summary(summary, context, scheduler.statistics)
        else:
            scheduler.estimate_recommendation(log)
