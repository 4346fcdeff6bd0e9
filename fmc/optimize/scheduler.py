"""Distributes the solvers' points in batches of any size, and collects their values."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from fmc.optimize.constraints import MAX_CONSTRAINT_VALUE, Constraints
from fmc.optimize.evaluation_log import EvaluationLog
from fmc.optimize.noise_detection import NoiseDetector
from fmc.optimize.point_registry import PointRegistry, compute_registry_key
from fmc.optimize.portfolio import Portfolio
from fmc.optimize.portfolio_options import PortfolioOptions
from fmc.optimize.result import Statistics, build_result
from fmc.optimize.search_space import SearchSpace
from fmc.optimize.solver_task import EvaluationRequest, SolverTask
from fmc.optimize.solvers.context import (
    INFEASIBLE_MERIT,
    Algorithm,
    Evaluations,
    Solution,
    SolverContext,
)
from fmc.utils.types import Array
from fmc.utils.validation import InputError, validate_positive_int

MAX_BATCH_SIZE = 100_000
MAX_BATCH_ELEMENTS = 20_000_000
MAX_SKIPPED_POINTS = 20_000
"""After this many consecutive proposed points that need no evaluation, the scheduler samples one.

The count restarts if one of them lowers the constraint violation of the incumbent.
"""
SKIPPED_POINTS_PER_NEW_POINT = 10
"""Lowers that limit on a nearly exhausted grid, where sampling finds the last points faster."""
_NO_CONSTRAINT_VALUES = np.empty((0, 0))


def split_requests(requests: list[EvaluationRequest]) -> list[EvaluationRequest]:
    """Return one request for each row of `requests`, in order."""
    return [EvaluationRequest(task, row) for task, rows in requests for row in rows[:, None]]


def validate_batch_size(name: str, value: Any) -> int | None:
    """Return `value`, which must be None or an integer from 1 to `MAX_BATCH_SIZE`."""
    return None if value is None else validate_positive_int(name, value, MAX_BATCH_SIZE)


class Scheduler:
    """The search that `minimize` and `Optimizer` share.

    The primary solver receives every evaluation that it can use. Secondary solvers are started as
    needed to fill the rest of a batch. A point is not handed out if it violates a constraint with
    `keep_feasible`, or if it is in the `PointRegistry`.

    Attributes:
        is_exhausted: Whether the last call of `request_points` found no point to evaluate.
    """

    def __init__(
        self,
        space: SearchSpace,
        rng: np.random.Generator,
        options: PortfolioOptions,
        constraints: Any = None,
    ) -> None:
        self.space = space
        self.options = options
        self._constraints = Constraints(constraints)
        self.context = SolverContext(
            space, rng, Solution(space.start, np.inf), has_constraints=bool(self._constraints)
        )
        self.portfolio = Portfolio(self.context, options)
        self.statistics = Statistics(space.decode(space.start[None])[0])
        self.noise_detector = NoiseDetector()
        self.is_exhausted = False
        self._tasks: list[SolverTask] = []
        self._registry = PointRegistry[tuple[SolverTask, int]](space)
        # Different points round to the same `x` only if there are integer variables.
        self._should_cache_all = bool(space.integer_mask.any()) and not options.noisy

    def describe_options(self) -> dict[str, Any]:
        """Return the options that a stored search must share with this one, as JSON data."""
        return {"constraints": len(self._constraints)} | self.options.describe_options()

    def set_gradient(self, gradient: Callable[[Array], Array]) -> None:
        """Give the solvers `gradient`, a function of `x`, in scaled coordinates."""

        def compute_scaled_gradient(point: Array) -> Array:
            self.statistics.gradient_count += 1
            x = self.space.decode(point[None])[0]
            return gradient(x)[self.space.free_mask] * self.space.compute_jacobian(x)

        self.context.gradient = compute_scaled_gradient

    def request_points(self, count: int | None) -> tuple[Array, list[EvaluationRequest]]:
        """Return `count` values of `x`, or by default one proposal, and the matching requests.

        There are fewer if the search space has too few points left to evaluate.
        """
        if count and count * self.space.variable_count > MAX_BATCH_ELEMENTS:
            raise InputError(
                f"A batch holds up to {MAX_BATCH_ELEMENTS:,} numbers, not {count:,} × "
                f"{self.space.variable_count:,}."
            )
        requests = self._collect_requests(count)
        self.is_exhausted = not requests
        if self.is_exhausted:
            return np.empty((0, self.space.variable_count)), requests
        self.statistics.batch_count += 1
        parts = [task.xs.take(rows, 0) for task, rows in requests]
        return np.concatenate(parts) if len(parts) > 1 else parts[0], requests

    def submit_values(
        self, requests: list[EvaluationRequest], values: Array, is_counted: bool = True
    ) -> None:
        """Accept the values of the leading rows of `requests`.

        `is_counted` is false for values that `context.evaluation_count` already includes.
        """
        offset = 0
        for task, requested_rows in requests:
            task_values = values[offset : offset + len(requested_rows)]
            count = len(task_values)
            if not count:
                break
            offset += count
            rows = requested_rows[:count]
            is_complete = count == len(task.xs) and not task.retried_rows
            xs = task.xs if is_complete else task.xs[rows]
            points = task.points if is_complete else task.points[rows]
            evaluations = self._record_values(xs, points, task_values, task.algorithm)
            if self._should_cache_all:
                self._registry.add_values(xs, task_values)
                self._release_rows(task, rows)
            task.evaluations = evaluations if is_complete else None
            task.values[rows] = task_values
            task.missing_count -= count
            if is_counted:
                self.noise_detector.add_samples(points / self.space.start_scales, task_values)
                self.context.evaluation_count += count
                self.statistics.evaluation_counts[task.algorithm] += count
                finite_count = int(np.count_nonzero(np.isfinite(task_values)))
                self.statistics.failure_count += count - finite_count

    def cancel_request(self, request: EvaluationRequest) -> None:
        """Take back rows that will not be evaluated now, so that they are handed out again."""
        request.task.requeue_rows(request.rows)
        self._release_rows(*request)

    def expire_request(self, request: EvaluationRequest) -> None:
        """Retry one row whose value is overdue. If it was already retried, it counts as failed."""
        task = request.task
        row = int(request.rows[0])
        if row in task.retried_rows:
            task.missing_count -= 1
            if self._should_cache_all:
                self._registry.add_values(task.xs[request.rows], task.values[request.rows])
        else:
            task.retried_rows.add(row)
            task.unrequested_rows = np.append(task.unrequested_rows, row)
        self._release_rows(*request)

    def add_external_evaluations(self, xs: Array, values: Array) -> int:
        """Accept evaluations that no solver proposed, and return how many have an invalid `x`."""
        valid_mask = self.space.is_valid(xs)
        if valid_mask.any():
            xs = xs[valid_mask]
            values = values[valid_mask]
            previous_best = self.context.best
            points = self.space.clip_points(self.space.encode(xs))
            self._record_values(xs, points, values, Algorithm.EXTERNAL)
            if not self.options.noisy:
                self._registry.add_values(xs, values)
            if self.context.best is not previous_best:
                self.context.external_solutions[:] = [self.context.best]
        return int(np.count_nonzero(~valid_mask))

    def estimate_recommendation(self, log: EvaluationLog) -> None:
        """Recommend the most sampled point of a noisy search whose summary was not stored.

        That point is the winner of the largest sequential halving.
        """
        resampled = log.find_resampled_point() if self.options.noisy else None
        if resampled is not None and self.space.is_valid(resampled[0]):
            x, mean = resampled
            merit = self._compute_merits(x[None], np.array([mean])).merits[0]
            self.context.recommendation = Solution(self.space.encode(x), float(merit))

    def compute_result(self, message: str, nfev: int | None = None) -> OptimizeResult:
        """Return the result so far. A noisy solver first receives any completed batch."""
        if self.options.noisy and self._tasks and not self._tasks[0].missing_count:
            self._advance_task(self._tasks[0])  # The batch may end a sequential halving.
        if nfev is None:
            nfev = self.context.evaluation_count
        return build_result(self.context, self.statistics, message, nfev, self.options.noisy)

    def _collect_requests(self, count: int | None) -> list[EvaluationRequest]:
        """Take rows from each task in turn, and sample those that the solvers do not supply."""
        requests = []
        new_count = self.space.cardinality - len(self._registry)
        max_skipped_count = min(MAX_SKIPPED_POINTS, SKIPPED_POINTS_PER_NEW_POINT * new_count)
        skipped_count = 0
        task_index = 0
        while task_index < len(self._tasks) or skipped_count < max_skipped_count:
            is_new_task = task_index == len(self._tasks)
            task = self._get_task(task_index)
            task_index += 1
            rows = self._take_rows(task, count)
            while not (len(rows) or task.missing_count) and skipped_count < max_skipped_count:
                previous_best = self.context.best
                self._advance_task(task)
                rows = self._take_rows(task, count)
                has_progressed = len(rows) or self.context.best is not previous_best
                skipped_count = 0 if has_progressed else skipped_count + len(task.xs)
            if len(rows):
                requests.append(EvaluationRequest(task, rows))
                if count is None or count == len(rows):
                    return requests
                count -= len(rows)
            elif is_new_task:  # Further solvers would also wait for points that are pending.
                break
        return requests + self._sample_requests(count or 1)

    def _get_task(self, index: int) -> SolverTask:
        if not self._tasks:
            self._tasks.append(SolverTask(self.portfolio.create_primary_solver()))
        elif index == len(self._tasks):
            self._tasks.append(SolverTask(self.portfolio.create_secondary_solver()))
        return self._tasks[index]

    def _sample_requests(self, count: int) -> list[EvaluationRequest]:
        """Return requests for up to `count` new points that no solver has proposed."""
        requests = []
        for xs in self._registry.iterate_candidates(count, self.context.rng):
            if not count or len(self._registry) >= self.space.cardinality:
                break
            xs = xs[[compute_registry_key(x) not in self._registry for x in xs]]
            if len(xs):
                task = SolverTask(None)
                task.set_proposal(Algorithm.SAMPLING, self.space.encode(xs), xs)
                self._skip_excluded_rows(task)
                rows = self._take_rows(task, count)
                if len(rows):
                    requests.append(EvaluationRequest(task, rows))
                    count -= len(rows)
        return requests

    def _advance_task(self, task: SolverTask) -> None:
        """Resume the solver, whose proposal has all of its values, until its next proposal."""
        assert task.solver is not None
        if len(task.xs):
            evaluations = task.evaluations or self._compute_merits(task.xs, task.values)
            algorithm, points = task.solver.send(evaluations)
        else:
            algorithm, points = next(task.solver)
        task.set_proposal(algorithm, points, self.space.decode(points))
        self._skip_excluded_rows(task)

    def _skip_excluded_rows(self, task: SolverTask) -> None:
        """Give no value to the rows that `keep_feasible` excludes. They rank by violation."""
        if not self._constraints.has_keep_feasible:
            return
        mask = self._constraints.evaluate_points(task.xs).excluded_mask
        task.unrequested_rows = np.flatnonzero(~mask)
        task.missing_count = len(task.unrequested_rows)
        if mask.any() and self.context.best.merit >= INFEASIBLE_MERIT:
            self._record_values(task.xs[mask], task.points[mask], task.values[mask], task.algorithm)

    def _take_rows(self, task: SolverTask, count: int | None) -> Array:
        """Remove and return up to `count` unrequested rows that need an evaluation."""
        registry = self._registry
        queue = task.unrequested_rows
        if not len(queue) or not (self._should_cache_all or registry.values):
            rows = queue[:count]
            task.unrequested_rows = queue[len(rows) :]
            return rows
        new_rows: list[int] = []
        examined_count = 0
        for row in map(int, queue):
            if len(new_rows) == count:
                break
            examined_count += 1
            key = compute_registry_key(task.xs[row])
            if key in registry.values:
                task.values[row] = registry.values[key]
                task.missing_count -= 1
            elif key in registry.waiters:
                registry.waiters[key].append((task, row))
            else:
                new_rows.append(row)
                if self._should_cache_all:
                    registry.waiters[key] = []
                    task.reserved_keys[row] = key
        task.unrequested_rows = queue[examined_count:]
        return np.array(new_rows, int)

    def _release_rows(self, task: SolverTask, rows: Array) -> None:
        """Requeue the rows that wait for `rows`, which are no longer being evaluated."""
        for row in rows.tolist():
            if row in task.reserved_keys:
                for waiting_task, waiting_row in self._registry.waiters.pop(
                    task.reserved_keys.pop(row)
                ):
                    waiting_task.requeue_rows([waiting_row])

    def _compute_merits(self, xs: Array, values: Array) -> Evaluations:
        finite_mask = np.isfinite(values)
        values = np.where(finite_mask, values, np.inf)
        if not self.context.has_constraints:
            return Evaluations(values, values, _NO_CONSTRAINT_VALUES)
        constraint_values, excluded_mask = self._constraints.evaluate_points(xs)
        violations = constraint_values.clip(0, MAX_CONSTRAINT_VALUE).sum(axis=1)
        infeasible_mask = (violations > 0) & (finite_mask | excluded_mask)
        merits = np.where(infeasible_mask, INFEASIBLE_MERIT * (1 + violations), values)
        return Evaluations(merits, values, constraint_values)

    def _record_values(
        self, xs: Array, points: Array, values: Array, algorithm: Algorithm
    ) -> Evaluations:
        """Update the incumbent."""
        evaluations = self._compute_merits(xs, values)
        index = evaluations.merits.argmin()
        if evaluations.merits[index] < self.context.best.merit:
            self.context.best = Solution(points[index].copy(), float(evaluations.merits[index]))
            statistics = self.statistics
            statistics.x = xs[index].copy()
            statistics.fun = float(evaluations.values[index])
            statistics.algorithm = algorithm
            if self.context.has_constraints:
                statistics.max_violation = float(
                    evaluations.constraint_values[index].max(initial=0)
                )
        return evaluations
