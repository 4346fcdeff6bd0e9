"""Measures the scale of each variable, and runs solvers in coordinates of that scale.

The constants of every solver assume that the function varies over distances near 1. A wide box, or
a variable without bounds, says little about that distance.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fmc.optimize.search_space import MAX_COORDINATE, UNBOUNDED_WIDTH_FACTOR
from fmc.optimize.solvers.axis_batches import evaluate_along_axes
from fmc.optimize.solvers.context import (
    Algorithm,
    Evaluations,
    Proposal,
    Solution,
    Solver,
    SolverContext,
)
from fmc.utils.types import Array


@dataclass(frozen=True)
class ScaleProbeConfig:
    """The settings of `measure_scales`.

    Attributes:
        step_factor: The factor by which a step grows or shrinks in one round.
        max_rounds: The limit on the rounds, each of which costs up to two evaluations per variable.
        max_linear_curvature: The function counts as linear while its second difference is at most
            this fraction of its first difference.
        relative_noise: Smaller differences, relative to the value, count as zero.
        max_relative_increase: A step shrinks while it increases the value by more than this
            multiple of the value.
        min_relative_step: The limit on that shrinkage, relative to the coordinate.
        noise_sample_count: The evaluations that measure the noise of a noisy objective.
        noise_range_factor: Differences below this multiple of their range count as zero.
    """

    step_factor: float = 30
    max_rounds: int = 24
    max_linear_curvature: float = 0.01
    relative_noise: float = 1e-9
    max_relative_increase: float = 1e3
    min_relative_step: float = 1e-7
    noise_sample_count: int = 6
    noise_range_factor: float = 4


DEFAULT_CONFIG = ScaleProbeConfig()


def measure_scales(
    context: SolverContext,
    point: Array,
    is_noisy: bool = False,
    config: ScaleProbeConfig = DEFAULT_CONFIG,
) -> Solver[Array]:
    """Return `(dim,)`: the width, in scaled coordinates, over which to search around `point`.

    The step along each axis starts at the magnitude of the variable. It grows while the function
    is constant or linear over it, and shrinks while it increases the value by orders of magnitude.
    """
    space = context.space
    sample_count = config.noise_sample_count if is_noisy else 1
    base = yield Proposal(Algorithm.SAMPLING, np.tile(point, (sample_count, 1)))
    max_steps = np.minimum(space.high - space.low, MAX_COORDINATE) / UNBOUNDED_WIDTH_FACTOR
    min_steps = np.maximum(config.min_relative_step * np.abs(point), space.integer_spacings)
    initial_steps = np.minimum(np.maximum(space.compute_magnitudes(point), min_steps), max_steps)
    finite_values = base.values[np.isfinite(base.values)]
    if not len(finite_values):
        return UNBOUNDED_WIDTH_FACTOR * initial_steps
    value = finite_values[0]
    noise = config.relative_noise * abs(value) + config.noise_range_factor * np.ptp(finite_values)

    steps = initial_steps.copy()
    directions = np.zeros(space.dim)  # 1 once a step has grown, and −1 once it has shrunk
    axes = np.arange(space.dim)
    for _ in range(config.max_rounds):
        changes, curvatures, crossing_mask = yield from _probe_axes(
            context, point, axes, steps[axes], base, value
        )
        slopes = np.abs(changes).max(axis=0)
        finite_mask = np.isfinite(curvatures)
        linear_mask = finite_mask & (curvatures <= config.max_linear_curvature * slopes + noise)
        steep_mask = changes.min(axis=0) > config.max_relative_increase * (abs(value) + noise)
        grow_mask = linear_mask & ~crossing_mask & (directions[axes] >= 0)
        grow_mask &= steps[axes] < max_steps[axes]
        shrink_mask = steep_mask & ~linear_mask & (directions[axes] <= 0)
        shrink_mask &= steps[axes] / config.step_factor > min_steps[axes]
        steps[axes[~finite_mask & (directions[axes] > 0)]] /= config.step_factor
        directions[axes[grow_mask]] = 1
        directions[axes[shrink_mask]] = -1
        axes = axes[grow_mask | shrink_mask]
        if not len(axes):
            break
        steps[axes] = np.minimum(
            steps[axes] * config.step_factor ** directions[axes], max_steps[axes]
        )
    steps[axes] = initial_steps[axes]  # The function has no scale along these axes.
    return UNBOUNDED_WIDTH_FACTOR * steps


def _probe_axes(
    context: SolverContext, point: Array, axes: Array, steps: Array, base: Evaluations, value: float
) -> Solver[tuple[Array, Array, Array]]:
    """Evaluate two points on each of `axes`: on both sides of `point`, or away from a bound.

    Returns:
        The `(2, len(axes))` changes from `value`, the magnitudes of the second differences, and
        a mask of the axes along which a constraint changes its sign.
    """
    space = context.space
    low = space.low[axes]
    high = space.high[axes]
    centers = point[axes]
    steps = np.where(high - centers >= centers - low, steps, -steps)
    central_mask = (centers - steps >= low) & (centers - steps <= high)
    offsets = np.array([steps, np.where(central_mask, -steps, 2 * steps)])
    positions = np.clip(centers + offsets, low, high)
    evaluations = yield from evaluate_along_axes(
        context, Algorithm.SAMPLING, point, np.tile(axes, 2), positions.ravel()
    )
    with np.errstate(invalid="ignore", over="ignore"):
        changes = evaluations.values.reshape(2, -1) - value
        curvatures = np.abs(changes[1] + np.where(central_mask, 1, -2) * changes[0])
    crossing_mask = np.zeros(len(axes), bool)
    if context.has_constraints:
        sign_changes = (evaluations.constraint_values > 0) != (base.constraint_values[0] > 0)
        crossing_mask = sign_changes.any(axis=1).reshape(2, -1).any(axis=0)
    return changes, curvatures, crossing_mask


def run_rescaled(
    context: SolverContext,
    origin: Array,
    scales: Array,
    create_solver: Callable[[SolverContext], Solver[object]],
    max_distance: float = np.inf,
) -> Solver[None]:
    """Run a solver in the coordinates `(point - origin) / scales`.

    Args:
        context: The shared state of the minimization. It receives the solver's minima and its
            recommendation.
        origin: `(dim,)`: the point at which the solver starts.
        scales: `(dim,)`: the widths of the region that the solver samples.
        create_solver: Creates the solver from a context in the new coordinates.
        max_distance: The solver stops once a new coordinate of the incumbent exceeds this.
    """
    space = context.space.rescale_coordinates(origin, scales)

    def restore_points(points: Array) -> Array:
        return context.space.clip_points(origin + scales * points)

    def restore_solution(solution: Solution) -> Solution:
        return Solution(restore_points(solution.point), solution.merit)

    def rescale_solution(solution: Solution) -> Solution:
        with np.errstate(over="ignore"):
            return Solution(space.clip_points((solution.point - origin) / scales), solution.merit)

    local = replace(
        context,
        space=space,
        best=rescale_solution(context.best),
        minima=(),
        external_solutions=[],
        recommendation=None,
    )
    if gradient := context.gradient:
        local.gradient = lambda point: gradient(restore_points(point)) * scales
    solver = create_solver(local)
    proposal: Proposal | None = next(solver)
    while proposal is not None:
        evaluations = yield Proposal(proposal.algorithm, restore_points(proposal.points))
        if context.best.merit < local.best.merit:
            local.best = rescale_solution(context.best)
            if np.abs(local.best.point).max() > max_distance:
                return
        local.evaluation_count = context.evaluation_count
        local.batch_size = context.batch_size
        local.budget = context.budget
        local.swarm_step_count = 0
        try:
            proposal = solver.send(evaluations)
        except StopIteration:
            proposal = None
        context.swarm_step_count += local.swarm_step_count
        for minimum in local.minima:
            context.record_minimum(restore_solution(minimum))
        local.minima = ()
        if local.recommendation is not None:
            previous = context.recommendation
            if previous is None or previous.merit != local.recommendation.merit:
                context.recommendation = restore_solution(local.recommendation)
