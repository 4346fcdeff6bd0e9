"""Brent-STEP: simultaneous global line searches along the axes of a separable function.

Each line search alternates parabolic interpolation with STEP, which bisects the interval in which
an improvement requires the least curvature (Baudiš and Pošík, "Global Line Search Algorithm
Hybridized with Quadratic Interpolation and Its Extension to Separable Functions", 2015).
"""

from dataclasses import dataclass

import numpy as np

from fmc.optimize.numerics import MAX_SQUARABLE, TINY
from fmc.optimize.search_space import HALF_WIDTH
from fmc.optimize.solvers.axis_batches import (
    MAX_PROPOSAL_ELEMENTS,
    build_axis_points,
    evaluate_along_axes,
)
from fmc.optimize.solvers.context import Algorithm, Proposal, Solution, Solver, SolverContext
from fmc.optimize.solvers.line_search import fit_parabola
from fmc.utils.jit import compile_kernel
from fmc.utils.types import Array

SEPARABILITY_TRIALS = 3
SEPARABILITY_TOLERANCE = 1e-11
MIN_PARABOLIC_DECREASE = 1e-14
"""Relative to the mean height of the samples above the best one."""
MAX_BRACKET_RATIO = 20


@dataclass(frozen=True)
class BrentStepConfig:
    """The settings of `run_brent_step`.

    Attributes:
        max_iterations: The limit on the samples along each axis.
        stagnation_iterations: The search stops this many iterations after twice the iteration of
            its last improvement.
        min_relative_improvement: Smaller improvements, relative to the base merit, do not count.
        step_period: Every iteration that is a multiple of this uses STEP, not interpolation.
        epsilon: STEP's required improvement, relative to the mean height of the samples above
            the best one.
    """

    max_iterations: int = 300
    stagnation_iterations: int = 60
    min_relative_improvement: float = 1e-13
    step_period: int = 4
    epsilon: float = 1e-4


DEFAULT_CONFIG = BrentStepConfig()


def detect_separability(context: SolverContext) -> Solver[bool]:
    """Return whether the merit appears to be a sum of functions of one variable each.

    For such a function, exchanging coordinates between two points preserves the sum of their
    merits. One of the points is the incumbent, and the other is random.
    """
    first_point, first_merit = context.best
    if first_merit == np.inf:
        return False
    if context.space.dim == 1:
        return True
    second_point = context.space.sample(1, context.rng)[0]
    expected_sum = None
    for _ in range(SEPARABILITY_TRIALS):
        mask = context.rng.permutation(context.space.dim) % 2 == 0
        points = [
            np.where(mask, first_point, second_point),
            np.where(mask, second_point, first_point),
        ]
        if expected_sum is None:
            points.append(second_point)
        merits = (yield Proposal(Algorithm.BRENT_STEP, np.array(points))).merits
        if not np.isfinite(merits).all() or np.ptp([*merits, first_merit]) == 0:
            return False
        if expected_sum is None:
            expected_sum = first_merit + merits[2]
        tolerance = SEPARABILITY_TOLERANCE * (np.abs(merits).sum() + abs(first_merit))
        if abs(merits[:2].sum() - expected_sum) > tolerance:
            return False
    return True


def run_brent_step(
    context: SolverContext, config: BrentStepConfig = DEFAULT_CONFIG
) -> Solver[Solution]:
    """Search along every axis through the incumbent, and return the best solution found.

    Each iteration samples one position on each axis. Whenever the best positions predict a lower
    merit, their combination is evaluated too.
    """
    space = context.space
    best = context.best
    base_point, base_merit = best
    axes = np.arange(space.dim)
    endpoints = [
        np.maximum(space.low, np.minimum(base_point, space.center) - HALF_WIDTH),
        np.minimum(space.high, np.maximum(base_point, space.center) + HALF_WIDTH),
    ]
    # For each axis: the sampled positions in ascending order, and their merits less `base_merit`.
    positions, heights = np.zeros((2, space.dim, config.max_iterations))
    positions[:, 0] = base_point
    count = 1
    last_improvement = 0
    best_height = 0.0
    while count < min(config.max_iterations, 2 * last_improvement + config.stagnation_iterations):
        if endpoints:
            new_positions = endpoints.pop(0)
        else:
            should_interpolate = count % config.step_period != 0
            new_positions = _select_positions(
                positions, heights, count, should_interpolate, config.epsilon
            )
        combinations = np.empty((0, space.dim))
        best_indices = heights[:, :count].argmin(axis=1)
        predicted_height = heights[axes, best_indices].sum()
        if predicted_height < best_height:
            if predicted_height < best_height - config.min_relative_improvement * abs(base_merit):
                last_improvement = count
            best_height = predicted_height
            combinations = positions[axes, best_indices][None]
        merits = yield from _evaluate_iteration(context, base_point, new_positions, combinations)
        if merits.min() < best.merit:
            index = merits.argmin()
            if index < space.dim:
                point = np.where(axes == index, new_positions, base_point)
            else:
                point = combinations[0]
            best = Solution(point, float(merits[index]))
        new_heights = np.minimum(merits[: space.dim] - base_merit, MAX_SQUARABLE)
        _insert_sorted(positions, heights, count, new_positions, new_heights)
        count += 1
    return best


def _evaluate_iteration(
    context: SolverContext, base_point: Array, positions: Array, combinations: Array
) -> Solver[Array]:
    """Return the merits of one position on each axis, and then those of `combinations`."""
    axes = np.arange(len(base_point))
    if len(axes) ** 2 <= MAX_PROPOSAL_ELEMENTS:
        points = np.vstack([build_axis_points(base_point, axes, positions), combinations])
        return (yield Proposal(Algorithm.BRENT_STEP, points)).merits
    evaluations = yield from evaluate_along_axes(
        context, Algorithm.BRENT_STEP, base_point, axes, positions
    )
    if not len(combinations):
        return evaluations.merits
    combined = yield Proposal(Algorithm.BRENT_STEP, combinations)
    return np.concatenate([evaluations.merits, combined.merits])


@compile_kernel
def _insert_sorted(
    positions: Array, heights: Array, count: int, new_positions: Array, new_heights: Array
) -> None:
    for axis in range(len(positions)):
        index = count
        while index > 0 and positions[axis, index - 1] > new_positions[axis]:
            positions[axis, index] = positions[axis, index - 1]
            heights[axis, index] = heights[axis, index - 1]
            index -= 1
        positions[axis, index] = new_positions[axis]
        heights[axis, index] = new_heights[axis]


@compile_kernel
def _select_positions(
    positions: Array, heights: Array, count: int, should_interpolate: bool, epsilon: float
) -> Array:
    """Return the next position on each axis: a parabolic step if one improves, or else STEP's."""
    selected = np.empty(len(positions))
    for axis in range(len(positions)):
        x = positions[axis]
        y = heights[axis]
        min_height = y[:count].min()
        mean_gap = np.abs(y[:count] - min_height).mean()
        min_predicted = min_height - MIN_PARABOLIC_DECREASE * mean_gap
        has_parabolic_step = False
        for i in range(1, count - 1 if should_interpolate else 0):
            if y[i] < y[i - 1] and y[i] < y[i + 1] and x[i - 1] < x[i] < x[i + 1]:
                vertex, decrease = fit_parabola(x[i - 1], x[i], x[i + 1], y[i - 1], y[i], y[i + 1])
                if y[i] - decrease < min_predicted:
                    # An unbalanced bracket shrinks slowly, so step into its longer side instead.
                    left = x[i] - x[i - 1]
                    right = x[i + 1] - x[i]
                    if max(left, right) > MAX_BRACKET_RATIO * min(left, right):
                        vertex = x[i] + np.sqrt(left * right) * (1 if right > left else -1)
                    selected[axis] = vertex
                    min_predicted = y[i] - decrease
                    has_parabolic_step = True
        if has_parabolic_step:
            continue
        target = min_height - epsilon * mean_gap - TINY
        max_score = -1.0
        for i in range(count - 1):
            # STEP's difficulty, the curvature that reaches `target` in the interval, is 1 / score².
            score = (x[i + 1] - x[i]) / (np.sqrt(y[i] - target) + np.sqrt(y[i + 1] - target))
            if not score <= max_score and max_score < np.inf:
                selected[axis] = (x[i] + x[i + 1]) / 2
                max_score = score
    return selected
