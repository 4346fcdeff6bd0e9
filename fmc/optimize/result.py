"""The result of a minimization, and the summary of it that files store."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult

from fmc.optimize.solvers.context import (
    INFEASIBLE_MERIT,
    Algorithm,
    Solution,
    SolverContext,
    is_distinct,
)
from fmc.utils.types import Array


class Minimum(NamedTuple):
    """A local minimum, in the user's coordinates."""

    x: Array
    fun: float


@dataclass
class Statistics:
    """What a result reports in addition to the `SolverContext`.

    Attributes:
        x: The incumbent, exactly as it was evaluated.
        fun: Its value.
        max_violation: Its largest constraint violation.
        algorithm: The algorithm that proposed it.
        batch_count: The batches requested.
        failure_count: The values that were not finite.
        gradient_count: The gradients used.
        evaluation_counts: The evaluations of each algorithm.
    """

    x: Array
    fun: float = np.inf
    max_violation: float = 0.0
    algorithm: Algorithm | None = None
    batch_count: int = 0
    failure_count: int = 0
    gradient_count: int = 0
    evaluation_counts: Counter[Algorithm] = field(default_factory=Counter)


def build_result(
    context: SolverContext, statistics: Statistics, message: str, nfev: int, is_noisy: bool
) -> OptimizeResult:
    """Return the result so far. `message` is replaced if no feasible point has a finite value."""
    x = statistics.x.copy()
    fun = statistics.fun
    algorithm = statistics.algorithm
    recommendation = context.recommendation
    if recommendation is not None and recommendation.merit < INFEASIBLE_MERIT:
        x = context.space.decode(recommendation.point[None])[0]
        fun = recommendation.merit
        algorithm = Algorithm.CMA_ES
    success = bool(context.best.merit < INFEASIBLE_MERIT)
    if not np.isfinite(context.best.merit):
        message = "No finite value was seen."
    elif not success:
        message = (
            f"No point met the constraints. The least violation was {statistics.max_violation:g}."
        )

    minima = [Minimum(x, fun)]
    if context.minima and not is_noisy:
        points, merits = zip(*context.minima, strict=True)
        distinct_mask = is_distinct(np.array(points), context.best.point)
        xs = context.space.decode(np.array(points))
        minima += [Minimum(xs[i], merits[i]) for i in np.flatnonzero(distinct_mask)]
    counts = {str(name): count for name, count in statistics.evaluation_counts.items()}
    external_count = nfev - sum(counts.values())
    if external_count or not counts:  # SciPy cannot print a result that holds an empty dict.
        counts[str(Algorithm.EXTERNAL)] = external_count
    result = OptimizeResult(
        x=x,
        fun=fun,
        success=success,
        status=0 if success else 1,
        message=message,
        nfev=nfev,
        nit=statistics.batch_count,
        failures=statistics.failure_count,
        minima=minima if success else [],
        algorithm=None if algorithm is None else str(algorithm),
        nfev_by_algorithm=counts,
    )
    if context.has_constraints:
        result.maxcv = statistics.max_violation
    if context.gradient:
        result.njev = statistics.gradient_count
    return result


class Summary(NamedTuple):
    """The parts of a result that cannot be derived from the evaluations without the solvers.

    A file stores it for the case that the search no longer repeats itself, for example because
    another processor rounds differently.
    """

    evaluation_count: int
    batch_count: int
    failure_count: int
    gradient_count: int
    evaluation_counts: dict[Algorithm, int]
    algorithm: Algorithm | None
    best_merit: float
    minima: tuple[Solution, ...]
    recommendation: Solution | None


def create_summary(context: SolverContext, statistics: Statistics) -> Summary:
    """Return the summary of the search so far."""
    return Summary(
        context.evaluation_count,
        statistics.batch_count,
        statistics.failure_count,
        statistics.gradient_count,
        dict(statistics.evaluation_counts),
        statistics.algorithm,
        context.best.merit,
        context.minima,
        context.recommendation,
    )


def apply_summary(summary: Summary, context: SolverContext, statistics: Statistics) -> None:
    """Merge `summary` into a search that has received the stored evaluations."""
    statistics.batch_count = summary.batch_count
    statistics.gradient_count = summary.gradient_count
    if summary.evaluation_count <= context.evaluation_count:
        statistics.evaluation_counts = Counter(summary.evaluation_counts)
    if summary.best_merit <= context.best.merit:
        statistics.algorithm = summary.algorithm
    context.minima = summary.minima
    context.recommendation = summary.recommendation


def encode_summary(summary: Summary) -> dict[str, Any]:
    """Return `summary` as JSON data. A solution is its scaled coordinates and then its merit."""
    recommendation = summary.recommendation
    return summary._asdict() | {
        "minima": [_encode_solution(minimum) for minimum in summary.minima],
        "recommendation": None if recommendation is None else _encode_solution(recommendation),
    }


def decode_summary(data: Mapping[str, Any], dim: int) -> Summary:
    """Invert `encode_summary`. Missing, unknown or ill-typed data raises a built-in exception."""
    stored = Summary(**data)
    recommendation = data["recommendation"]
    return Summary(
        int(stored.evaluation_count),
        int(stored.batch_count),
        int(stored.failure_count),
        int(stored.gradient_count),
        {Algorithm(name): int(count) for name, count in stored.evaluation_counts.items()},
        None if stored.algorithm is None else Algorithm(stored.algorithm),
        float(stored.best_merit),
        tuple(_decode_solution(row, dim) for row in data["minima"]),
        None if recommendation is None else _decode_solution(recommendation, dim),
    )


def _encode_solution(solution: Solution) -> list[float]:
    return [*solution.point.tolist(), float(solution.merit)]


def _decode_solution(row: list[float], dim: int) -> Solution:
    return Solution(np.array(row[:-1], float).reshape(dim), float(row[-1]))
