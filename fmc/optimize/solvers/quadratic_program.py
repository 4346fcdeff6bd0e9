"""The quadratic subproblem of a quasi-Newton iteration, with bounds and linearized constraints."""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import nnls

from fmc.optimize.numerics import TINY
from fmc.optimize.solvers.bfgs import compute_cholesky, solve_cholesky
from fmc.utils.types import Array

FEASIBILITY_MARGIN = 1e-12
"""A step aims this far inside each constraint, so that it ends at a feasible point."""
RELAXATION_FACTORS = (1, 0.3, 0.03, 0)
"""Fractions of the violation to remove, tried in turn while the constraints are inconsistent."""
MAX_BOUND_DISTANCE = 1e6
"""More distant bounds are left out of the subproblem."""
MAX_RELATIVE_SLACK = 1e6
MIN_NNLS_RESIDUAL = 1e-6
"""A smaller residual means that the linearized constraints are inconsistent."""
NNLS_ITERATIONS_PER_CONSTRAINT = 30
MAX_ACTIVE_SET_ITERATIONS = 8
ACTIVE_BOUND_TOLERANCE = 1e-14


def solve_quadratic_program(
    hessian: Array, gradients: Array, constraint_values: Array, low: Array, high: Array
) -> tuple[Array, Array]:
    """Minimize the quadratic model subject to the bounds and the linearized constraints.

    With constraints, this is least-distance programming by non-negative least squares (Lawson and
    Hanson, "Solving Least Squares Problems", chapter 23).

    Args:
        hessian: `(dim, dim)`, positive definite.
        gradients: `(1 + inequalities, dim)`: of the objective, and then of each constraint.
        constraint_values: `(inequalities,)`, at most 0 where an inequality holds.
        low: The lower bounds of the step.
        high: The upper bounds of the step.

    Returns:
        The step, and the Lagrange multipliers of the constraints.
    """
    constraint_count = len(constraint_values)
    if not constraint_count:
        return _solve_box_constrained(hessian, gradients[0], low, high), constraint_values
    factor = compute_cholesky(hessian)
    newton_step = -solve_cholesky(factor, gradients[0])
    identity = np.eye(len(low))
    bound_distances = np.concatenate([high, -low])
    near_mask = bound_distances < MAX_BOUND_DISTANCE
    normals = np.concatenate([gradients[1:], np.concatenate([identity, -identity])[near_mask]])
    whitened_normals = lapack.dtrtrs(factor, normals.T, lower=1)[0]
    norms = np.linalg.norm(whitened_normals, axis=0)
    norms = np.where(norms > 0, norms, 1.0)  # a flat constraint has no normal
    shifted_values = constraint_values + FEASIBILITY_MARGIN * np.linalg.norm(gradients[1:], axis=1)
    for relaxation in RELAXATION_FACTORS:
        limits = -np.minimum(shifted_values, relaxation * shifted_values.clip(0))
        violations = (normals @ newton_step - np.append(limits, bound_distances[near_mask])) / norms
        scale = max(violations.max(), TINY)
        scaled_violations = np.maximum(violations, -MAX_RELATIVE_SLACK * scale) / scale
        system = np.vstack([whitened_normals / norms, scaled_violations])
        max_iterations = NNLS_ITERATIONS_PER_CONSTRAINT * len(violations)
        weights, residual = nnls(system, np.eye(len(system))[-1], maxiter=max_iterations)
        if residual > MIN_NNLS_RESIDUAL:
            multipliers = weights * scale / residual**2 / norms
            step = newton_step - solve_cholesky(factor, multipliers @ normals)
            return np.clip(step, low, high), multipliers[:constraint_count]
    return np.zeros(len(low)), np.zeros(constraint_count)


def _solve_box_constrained(hessian: Array, gradient: Array, low: Array, high: Array) -> Array:
    """Active-set method: take Newton steps, and fix each coordinate at the bound that it hits."""
    step = -solve_cholesky(compute_cholesky(hessian), gradient)
    if ((step >= low) & (step <= high)).all():
        return step
    step = np.zeros(len(gradient))
    free_mask = np.where(gradient > 0, low < -ACTIVE_BOUND_TOLERANCE, high > ACTIVE_BOUND_TOLERANCE)
    for _ in range(MAX_ACTIVE_SET_ITERATIONS):
        if not free_mask.any():
            break
        factor = compute_cholesky(hessian[np.ix_(free_mask, free_mask)])
        direction = -solve_cholesky(factor, (gradient + hessian @ step)[free_mask])
        distances = np.where(direction > 0, high[free_mask], low[free_mask]) - step[free_mask]
        with np.errstate(all="ignore"):
            max_lengths = np.where(direction, distances / direction, np.inf)
        length = min(max_lengths.min(), 1)
        step[free_mask] += length * direction
        if length == 1:
            break
        free_mask[free_mask] = max_lengths > length + ACTIVE_BOUND_TOLERANCE
    return step
