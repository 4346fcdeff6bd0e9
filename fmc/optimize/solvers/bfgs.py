"""The damped BFGS update of a Hessian approximation, and its Cholesky factorization."""

import math

import numpy as np
from scipy.linalg import lapack

from fmc.utils.jit import compile_kernel
from fmc.utils.types import Array

DAMPING_THRESHOLD = 0.05
"""Powell's damping keeps sᵀy at or above this fraction of sᵀBs. The textbook value is 0.2."""
RELATIVE_RIDGES = (1e-13, 1e-9, 1e-4)


@compile_kernel
def update_hessian(hessian: Array, step: Array, change: Array, max_scale: float) -> None:
    """Apply the damped BFGS update in place (Nocedal and Wright, procedure 18.2).

    Args:
        hessian: B, `(dim, dim)`.
        step: s, the change of the point.
        change: y, the change of the gradient. It is overwritten with its damped version.
        max_scale: If 0 < sᵀy / sᵀBs < `max_scale`, B is first multiplied by that ratio.
    """
    dim = len(step)
    hessian_step = np.zeros(dim)
    predicted = 0.0
    measured = 0.0
    for i in range(dim):
        for j in range(dim):
            hessian_step[i] += hessian[i, j] * step[j]
        predicted += step[i] * hessian_step[i]
        measured += step[i] * change[i]
    if not predicted > 0:
        return
    scale = measured / predicted if 0 < measured < max_scale * predicted else 1.0
    predicted *= scale
    theta = 1.0
    if not measured >= DAMPING_THRESHOLD * predicted:
        theta = (1 - DAMPING_THRESHOLD) * predicted / (predicted - measured)
    measured = theta * measured + (1 - theta) * predicted
    for i in range(dim):
        hessian_step[i] *= scale
        change[i] = theta * change[i] + (1 - theta) * hessian_step[i]
    for i in range(dim):
        for j in range(dim):
            added = change[i] * (change[j] / measured)
            removed = hessian_step[i] * (hessian_step[j] / predicted)
            hessian[i, j] = scale * hessian[i, j] + (added - removed)


def compute_cholesky(hessian: Array) -> Array:
    """Return the lower Cholesky factor of `hessian`.

    If rounding has made it indefinite, each of `RELATIVE_RIDGES` is tried in turn, and then the
    identity is returned.
    """
    factor, error_code = lapack.dpotrf(hessian, lower=1)
    for ridge in RELATIVE_RIDGES:
        if not error_code:
            break
        factor, error_code = lapack.dpotrf(hessian + np.diag(ridge * hessian.diagonal()), lower=1)
    return np.eye(len(hessian)) if error_code or not math.isfinite(factor[-1, -1]) else factor


def solve_cholesky(factor: Array, vector: Array) -> Array:
    """Return B⁻¹ `vector`, where `factor` is the lower Cholesky factor of B."""
    return lapack.dpotrs(factor, vector, lower=1)[0]
