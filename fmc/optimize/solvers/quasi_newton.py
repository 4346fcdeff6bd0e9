"""BFGS with finite-difference gradients, bounds and periodic Hessian estimates.

With inequality constraints it is sequential quadratic programming with an L1 merit function
(Nocedal and Wright, "Numerical Optimization", second edition, chapters 6 and 18).
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from fmc.optimize.numerics import MAX_SQUARABLE, TINY
from fmc.optimize.solvers.bfgs import update_hessian
from fmc.optimize.solvers.context import (
    INFEASIBLE_MERIT,
    Algorithm,
    Evaluations,
    Proposal,
    Solution,
    Solver,
    SolverContext,
)
from fmc.optimize.solvers.convergence import ConvergenceMonitor
from fmc.optimize.solvers.finite_differences import Stencil, build_stencil
from fmc.optimize.solvers.line_search import search_line
from fmc.optimize.solvers.quadratic_program import solve_quadratic_program
from fmc.utils.types import Array

EPSILON = float(np.finfo(float).eps)
DEFAULT_INITIAL_STEP = 0.2


@dataclass(frozen=True)
class QuasiNewtonConfig:
    """The settings of `QuasiNewton`. Lengths are in scaled coordinates.

    Below, *noise* is the rounding error of the current value, and *decrement* is the Newton
    decrement: the length of the last step in the metric of the Hessian approximation.
    """

    # The Hessian approximation is a dense matrix, and an estimate of it costs O(dim²) evaluations.
    max_dim: int = 2000
    max_hessian_estimate_dim: int = 50
    max_iterations_base: int = 200
    max_iterations_per_dim: int = 100
    max_self_scaling_iterations: int = 50
    max_line_search_batch_size: int = 16

    # Difference lengths, as multiples of √noise, of the decrement, and of ∛(noise · decrement).
    gradient_noise_factor: float = 4
    gradient_decrement_factor: float = 1e-6
    hessian_noise_factor: float = 100
    hessian_length_factor: float = 3
    # A Hessian estimate is used if its largest eigenvalue exceeds this multiple of the noise.
    min_eigenvalue_to_noise: float = 100
    min_relative_eigenvalue: float = 1e-6

    # An iteration stalls if its decrease is at most `stall_noise_factor` times the noise, or its
    # step is below `stall_step`. Noise may have dominated the differences, so they are widened.
    stall_noise_factor: float = 4
    stall_step: float = 1e-15
    stall_length_factor: float = 30.0
    max_stalls: int = 2
    # A stall is convergence if decrement² ≤ `convergence_noise_factor` · dim · noise, or its step
    # is below `convergence_step`.
    convergence_noise_factor: float = 1e3
    convergence_step: float = 1e-13

    # The remaining decrease is predicted as this multiple of the recent and the modeled decrease.
    extrapolation_factor: float = 5
    # A search stagnates if about `dim` iterations achieve less than this fraction of decrement².
    min_progress_ratio: float = 1e-3


DEFAULT_CONFIG = QuasiNewtonConfig()


class QuasiNewton:
    """One local search, which can be paused and resumed. Integer variables stay fixed.

    Args:
        context: The shared state of the minimization.
        start: The first point.
        initial_step: The length of the first steepest-descent step.
        algorithm: The algorithm to which the evaluations are attributed.
        config: The settings.

    Attributes:
        point: The current iterate.
        merit: The merit at `point`.
        decreases: The decrease of the merit function in each iteration.
        has_converged: Whether `point` is a minimum to within the rounding error.
        has_finished: Whether the search has terminated, for any reason.
    """

    def __init__(
        self,
        context: SolverContext,
        start: Array,
        initial_step: float = DEFAULT_INITIAL_STEP,
        algorithm: Algorithm = Algorithm.QUASI_NEWTON,
        config: QuasiNewtonConfig = DEFAULT_CONFIG,
    ) -> None:
        self.start = start
        self.point = start
        self.merit = math.inf
        self.decreases: list[float] = []
        self.has_converged = False
        self.has_finished = False
        self._context = context
        self._space = context.space
        self._initial_step = initial_step
        self._algorithm = algorithm
        self._config = config
        self._continuous_mask = ~self._space.integer_mask
        self._outputs = np.empty(0)  # the objective value and the constraint values at `point`
        self._hessian = np.empty((0, 0))
        self._decrement = 0.0
        self._step_size = math.inf
        self._penalty = 0.0
        self._multipliers = np.empty(0)
        self._previous: tuple[Array, Array] | None = None  # an iterate and its gradients
        self._stall_count = 0
        self._monitor = ConvergenceMonitor(self._space.low, self._space.high)

        dim = self._space.dim
        self._next_hessian_iteration = -1
        if dim <= config.max_hessian_estimate_dim and not (
            context.gradient or context.has_constraints
        ):
            # Estimate the Hessian once the gradients have cost about as much as the estimate.
            self._next_hessian_iteration = max(3, dim * 2 // 5)

    def run(
        self, incumbent_merit: float = math.inf, max_iterations: int | None = None
    ) -> Solver[Solution]:
        """Iterate until the search terminates or is predicted not to reach `incumbent_merit`."""
        config = self._config
        dim = self._space.dim
        if not len(self._outputs):
            points = self.point[None]
            evaluations = yield Proposal(self._algorithm, points)
            self._accept_point(points, evaluations, 0)
            self.has_finished = not (
                np.isfinite(self._outputs).all()
                and self._continuous_mask.any()
                and dim <= config.max_dim
            )
        if max_iterations is None:
            max_iterations = config.max_iterations_per_dim * dim + config.max_iterations_base
        for _ in range(max_iterations):
            if self.has_finished:
                break
            # Defer the O(dim²) Hessian estimate while the search may still be abandoned.
            if len(self.decreases) == self._next_hessian_iteration and self.merit > incumbent_merit:
                self._next_hessian_iteration += 1
            yield from self._run_iteration()
            if self._is_stagnant() or self._is_dominated(incumbent_merit):
                self.has_finished = True
        solution = Solution(self.point, self.merit)
        if self.has_finished and self._is_at_minimum():
            self._context.record_minimum(solution)
        return solution

    def _is_at_minimum(self) -> bool:
        if self.has_converged or not self.decreases:
            return self.has_converged
        decrease_ratio = self.decreases[-1] / (self._decrement * self._decrement + TINY)
        merit_gap = self.merit - self._context.best.merit
        return self._monitor.is_at_minimum(
            self._multipliers, self._step_size, decrease_ratio, merit_gap
        )

    def _is_stagnant(self) -> bool:
        dim = self._space.dim
        warmup_iterations = 3 * dim + 20
        window = dim + 5
        min_decrease = self._config.min_progress_ratio * (self._decrement * self._decrement)
        return (
            len(self.decreases) > warmup_iterations and sum(self.decreases[-window:]) < min_decrease
        )

    def _is_dominated(self, incumbent_merit: float) -> bool:
        window = max(3, self._space.dim // 7)
        recent_decrease = sum(self.decreases[-window:]) + self._decrement * self._decrement
        predicted_decrease = self._config.extrapolation_factor * recent_decrease
        return (
            len(self.decreases) > window
            and self.merit < INFEASIBLE_MERIT
            and self.merit - predicted_decrease > incumbent_merit
        )

    def _run_iteration(self) -> Solver[None]:
        iteration = len(self.decreases)
        if iteration == 0:
            self._hessian = np.eye(self._space.dim)
        if iteration == self._next_hessian_iteration:
            gradients = yield from self._estimate_hessian()
            # The interval keeps the estimates at about a third of the evaluations.
            self._next_hessian_iteration = iteration + self._space.dim + 3
            self._previous = None
        else:
            gradients = yield from self._estimate_gradients()
        if gradients is None or not 1 / MAX_SQUARABLE < np.abs(gradients).max() < MAX_SQUARABLE:
            self.has_finished = True
            return
        self._monitor.add_iterate(self.point, gradients)
        self._update_hessian(gradients)

        low = np.where(self._continuous_mask, self._space.low - self.point, 0)
        high = np.where(self._continuous_mask, self._space.high - self.point, 0)
        step, self._multipliers = solve_quadratic_program(
            self._hessian, gradients, self._outputs[1:], low, high
        )
        self._decrement = math.sqrt(max(float(step @ self._hessian @ step), 0))
        yield from self._take_step(step, gradients[0])

    def _take_step(self, step: Array, gradient: Array) -> Solver[None]:
        self._step_size = float(np.abs(step).max())
        decrease = yield from self._search_line(step, gradient)
        self.decreases.append(decrease)
        self._check_stall(decrease)

    def _update_hessian(self, gradients: Array) -> None:
        iteration = len(self.decreases)
        if iteration == 0:
            self._hessian *= (np.linalg.norm(gradients[0]) or 1.0) / self._initial_step
        elif self._previous is not None:
            previous_point, previous_gradients = self._previous
            changes = gradients - previous_gradients
            lagrangian_change = changes[0] + self._multipliers @ changes[1:]
            # Self-scaling: a steep start overestimates the curvature, which BFGS corrects slowly.
            if iteration == 1:
                max_scale = math.inf
            elif iteration < min(self._space.dim, self._config.max_self_scaling_iterations):
                max_scale = 1.0
            else:
                max_scale = 0.0
            update_hessian(self._hessian, self.point - previous_point, lagrangian_change, max_scale)
        self._previous = (self.point, gradients)

    def _check_stall(self, decrease: float) -> None:
        config = self._config
        noise = self._noise
        if decrease <= config.stall_noise_factor * noise or self._step_size < config.stall_step:
            tolerance = math.sqrt(config.convergence_noise_factor * self._space.dim * noise)
            self.has_converged = (
                self._decrement <= tolerance or self._step_size < config.convergence_step
            )
            self._stall_count += 1
            self._previous = None
            self.has_finished = self.has_converged or self._stall_count > config.max_stalls

    @property
    def _length_scale(self) -> float:
        return self._config.stall_length_factor**self._stall_count

    @property
    def _noise(self) -> float:
        return EPSILON * abs(float(self._outputs[0])) + TINY

    def _accept_point(self, points: Array, evaluations: Evaluations, index: int) -> None:
        self.point = points[index]
        self.merit = float(evaluations.merits[index])
        self._outputs = _stack_outputs(evaluations)[index]

    def _build_stencil(self, length: float) -> Stencil:
        space = self._space
        return build_stencil(
            self._hessian, self.point, space.low, space.high, self._continuous_mask, length
        )

    def _estimate_gradients(self) -> Solver[Array | None]:
        """Return the gradients of the objective and the constraints as rows, if they are finite."""
        context = self._context
        if context.gradient and not context.has_constraints:
            return (context.gradient(self.point) * self._continuous_mask)[None]
        length = 0.0  # The first iteration has no metric in which to choose a length.
        if self.decreases:
            length = self._length_scale * max(
                self._config.gradient_noise_factor * math.sqrt(self._noise),
                self._config.gradient_decrement_factor * self._decrement,
            )
        offsets, inverse, interior_count = self._build_stencil(length)
        count = len(offsets)
        is_central = self._stall_count > 0 or context.batch_size >= 2 * count
        if is_central:
            offsets = np.concatenate([offsets, -offsets[:interior_count]])
        evaluations = yield Proposal(self._algorithm, self.point + offsets)
        changes = _stack_outputs(evaluations) - self._outputs
        differences = changes[:count]
        if is_central:
            with np.errstate(invalid="ignore"):
                differences[:interior_count] = (differences[:interior_count] - changes[count:]) / 2
        return differences.T @ inverse if np.isfinite(differences).all() else None

    def _estimate_hessian(self) -> Solver[Array | None]:
        """Replace the Hessian approximation by second differences, and return the gradient."""
        config = self._config
        noise = self._noise
        length = self._length_scale * (noise * self._decrement) ** (1 / 3)
        length *= config.hessian_length_factor
        offsets, inverse, interior_count = self._build_stencil(
            max(length, config.hessian_noise_factor * math.sqrt(noise))
        )
        count = len(offsets)
        i, j = np.triu_indices(interior_count, 1)
        offsets = np.concatenate([offsets, -offsets[:interior_count], offsets[i] + offsets[j]])
        evaluations = yield Proposal(self._algorithm, self.point + offsets)
        changes = evaluations.values - self._outputs[0]
        if not np.isfinite(changes).all():
            return None
        forward, backward, mixed = np.split(changes, [count, count + interior_count])
        if interior_count:
            hessian = np.diag(forward[:interior_count] + backward)
            hessian[i, j] = mixed - forward[i] - forward[j]
            hessian[j, i] = hessian[i, j]
            self._replace_hessian(hessian, inverse[:interior_count])
        forward[:interior_count] = (forward[:interior_count] - backward) / 2
        return (forward @ inverse)[None]

    def _replace_hessian(self, stencil_hessian: Array, inverse: Array) -> None:
        """Make an estimate positive definite, and transform it from the basis of the stencil."""
        eigenvalues, eigenvectors, _ = lapack.dsyev(stencil_hessian)
        # The magnitude of a negative eigenvalue still gives the scale of its direction.
        magnitudes = np.abs(eigenvalues)
        largest = magnitudes.max()
        if largest > self._config.min_eigenvalue_to_noise * self._noise:
            magnitudes = np.maximum(magnitudes, self._config.min_relative_eigenvalue * largest)
            root = (np.sqrt(magnitudes)[:, None] * eigenvectors.T) @ inverse
            unmeasured_mask = ~inverse.any(axis=0)
            self._hessian = root.T @ root + np.diag(self._hessian.diagonal() * unmeasured_mask)

    def _search_line(self, step: Array, gradient: Array) -> Solver[float]:
        """Move to the best point found along `step`, and return the decrease."""
        start = self.point
        self._penalty = max(self._penalty / 2, 2 * self._multipliers.max(initial=0))
        initial_merit = float(self._compute_l1_merits(self._outputs[None])[0])
        best_merit = initial_merit
        slope = float(gradient @ step) - (initial_merit - self._outputs[0])
        batch_size = min(max(self._context.batch_size, 2), self._config.max_line_search_batch_size)
        line_search = search_line(initial_merit, slope, batch_size, self._noise)
        lengths = next(line_search)
        while len(lengths):
            points = self._space.clip_points(start + lengths[:, None] * step)
            evaluations = yield Proposal(self._algorithm, points)
            merits = evaluations.merits
            if len(self._multipliers):
                merits = self._compute_l1_merits(_stack_outputs(evaluations))
            best_index = int(merits.argmin())
            if merits[best_index] < best_merit:
                best_merit = float(merits[best_index])
                self._accept_point(points, evaluations, best_index)
            lengths = line_search.send(merits)
        return initial_merit - best_merit

    def _compute_l1_merits(self, outputs: Array) -> Array:
        with np.errstate(invalid="ignore"):
            merits = outputs[:, 0] + self._penalty * np.maximum(outputs[:, 1:], 0).sum(axis=1)
        return np.where(np.isfinite(merits), merits, np.inf)


def _stack_outputs(evaluations: Evaluations) -> Array:
    """Return `(batch, 1 + inequalities)`: the objective value, and then the constraint values."""
    values = evaluations.values[:, None]
    if evaluations.constraint_values.size:
        return np.hstack([values, evaluations.constraint_values])
    return values
