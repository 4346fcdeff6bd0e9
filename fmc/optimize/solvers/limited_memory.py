"""Projected L-BFGS, whose memory is linear in the number of variables.

The step is the two-loop recursion (Nocedal and Wright, "Numerical Optimization", second edition,
algorithm 7.4) on the variables that no bound blocks.
"""

import math
from collections import deque
from functools import cached_property
from typing import override

import numpy as np

from fmc.optimize.numerics import MAX_SQUARABLE
from fmc.optimize.solvers.axis_batches import evaluate_along_axes
from fmc.optimize.solvers.context import Algorithm, Solver, SolverContext
from fmc.optimize.solvers.finite_differences import DEFAULT_STEP
from fmc.optimize.solvers.quasi_newton import DEFAULT_INITIAL_STEP, QuasiNewton
from fmc.utils.types import Array

MAX_DENSE_DIM = 1000
HISTORY_SIZE = 20
CENTRAL_STEP = 1e-6


def create_local_search(
    context: SolverContext,
    start: Array,
    initial_step: float = DEFAULT_INITIAL_STEP,
    algorithm: Algorithm = Algorithm.QUASI_NEWTON,
) -> QuasiNewton:
    """Return L-BFGS above `MAX_DENSE_DIM` variables without constraints, and otherwise BFGS."""
    is_dense = context.space.dim <= MAX_DENSE_DIM or context.has_constraints
    search_class = QuasiNewton if is_dense else LimitedMemoryBfgs
    return search_class(context, start, initial_step, algorithm)


class LimitedMemoryBfgs(QuasiNewton):
    """A `QuasiNewton` search that stores `HISTORY_SIZE` secant pairs in place of a matrix."""

    @cached_property
    def _secant_pairs(self) -> deque[tuple[Array, Array]]:
        return deque(maxlen=HISTORY_SIZE)

    @override
    def _run_iteration(self) -> Solver[None]:
        gradient = yield from self._estimate_gradient()
        if not 1 / MAX_SQUARABLE < np.abs(gradient).max() < MAX_SQUARABLE:
            self.has_finished = True
            return
        self._monitor.add_iterate(self.point, gradient[None])
        if self._previous is not None:
            previous_point, previous_gradient = self._previous
            self._secant_pairs.append((self.point - previous_point, gradient - previous_gradient))
        self._previous = (self.point, gradient)
        margins = np.where(
            gradient > 0, self.point - self._space.low, self._space.high - self.point
        )
        step = self._compute_step(gradient, margins > 0)
        self._decrement = math.sqrt(max(-float(gradient @ step), 0))
        yield from self._take_step(step, gradient)

    def _compute_step(self, gradient: Array, free_mask: Array) -> Array:
        pairs = [(s * free_mask, y * free_mask) for s, y in self._secant_pairs]
        pairs = [(s, y) for s, y in pairs if s @ y > 0]
        step = -gradient * free_mask
        if not pairs:
            return step * (self._initial_step / np.linalg.norm(gradient))
        alphas = []
        for s, y in reversed(pairs):
            alphas.append(s @ step / (s @ y))
            step -= alphas[-1] * y
        s, y = pairs[-1]
        step *= s @ y / (y @ y)
        for (s, y), alpha in zip(pairs, reversed(alphas), strict=True):
            step += (alpha - y @ step / (s @ y)) * s
        return step

    def _estimate_gradient(self) -> Solver[Array]:
        """Use forward differences along the axes, and central ones after a stall."""
        context = self._context
        space = self._space
        if context.gradient:
            return context.gradient(self.point) * self._continuous_mask
        axes = np.flatnonzero(self._continuous_mask)
        centers = self.point[axes]
        length = CENTRAL_STEP if self._stall_count else DEFAULT_STEP
        lengths = length * np.maximum(np.abs(centers), 1)
        offsets = np.where(centers + lengths <= space.high[axes], lengths, -lengths)
        ends = centers + offsets
        end_values = yield from self._evaluate_axes(axes, ends)
        starts = centers
        start_values = self._outputs[:1]
        if self._stall_count:
            starts = np.clip(centers - offsets, space.low[axes], space.high[axes])
            start_values = yield from self._evaluate_axes(axes, starts)
        gradient = np.zeros(space.dim)
        with np.errstate(invalid="ignore", over="ignore"):
            gradient[axes] = (end_values - start_values) / (ends - starts)
        return gradient

    def _evaluate_axes(self, axes: Array, positions: Array) -> Solver[Array]:
        evaluations = yield from evaluate_along_axes(
            self._context, self._algorithm, self.point, axes, positions
        )
        return evaluations.values
