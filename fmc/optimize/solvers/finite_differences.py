"""Finite-difference stencils along the conjugate directions of a Hessian approximation.

The directions have unit curvature under the approximation, so one step length suits all of them.
The gradient then stays accurate on problems that are too ill-conditioned for differences along the
coordinate axes.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fmc.optimize.solvers.bfgs import compute_cholesky
from fmc.utils.jit import compile_kernel
from fmc.utils.types import Array

DEFAULT_STEP = 1e-8
MIN_RELATIVE_STEP = 1e-13
MAX_STEP = 0.02
MIN_COORDINATE_MAGNITUDE = 1e-6
BOUND_TOLERANCE = 1e-7
"""A coordinate this close to a bound is differenced along its own axis, away from the bound."""
MAX_MARGIN_FRACTION = 0.49
"""Of the distance to the nearest bound, so that the sum of two offsets stays within the bounds."""


class Stencil(NamedTuple):
    """The offsets at which to evaluate, and the linear map from differences to a gradient.

    Attributes:
        offsets: `(count, dim)`.
        inverse: `(count, dim)`. The gradient is `differences @ inverse`.
        interior_count: This many leading offsets are conjugate, and may be negated or added in
            pairs without leaving the bounds. The others point away from a bound.
    """

    offsets: Array
    inverse: Array
    interior_count: int


def build_stencil(
    hessian: Array, point: Array, low: Array, high: Array, continuous_mask: Array, length: float
) -> Stencil:
    """Return a stencil at `point` for the coordinates in `continuous_mask`.

    The conjugate offsets have `length` in the metric of `hessian`. If `length` is 0, their size
    is `DEFAULT_STEP`.
    """
    margins = np.minimum(point - low, high - point)
    interior_mask = continuous_mask & (margins > BOUND_TOLERANCE)
    interior_count = int(np.count_nonzero(interior_mask))
    is_interior = interior_count == len(point)
    if interior_count:
        block = hessian if is_interior else hessian[np.ix_(interior_mask, interior_mask)]
        factor = compute_cholesky(block)
        conjugate_offsets = lapack.dtrtri(factor, lower=1)[0]
        _scale_offsets(
            conjugate_offsets, factor.T, point[interior_mask], margins[interior_mask], length
        )
        if is_interior:
            return Stencil(conjugate_offsets, factor.T, interior_count)

    boundary_axes = np.flatnonzero(continuous_mask & ~interior_mask)
    offsets, inverse = np.zeros((2, interior_count + len(boundary_axes), len(point)))
    if interior_count:
        offsets[:interior_count, interior_mask] = conjugate_offsets
        inverse[:interior_count, interior_mask] = factor.T
    inward_steps = np.where(point - low < high - point, DEFAULT_STEP, -DEFAULT_STEP)[boundary_axes]
    rows = interior_count + np.arange(len(boundary_axes))
    offsets[rows, boundary_axes] = inward_steps
    inverse[rows, boundary_axes] = 1 / inward_steps
    return Stencil(offsets, inverse, interior_count)


@compile_kernel
def _scale_offsets(
    offsets: Array, inverse: Array, point: Array, margins: Array, length: float
) -> None:
    """Scale each offset to `length`, but above the rounding error and within the bounds."""
    for i in range(len(offsets)):
        absolute_size = 0.0
        relative_size = 0.0
        margin_fraction = 0.0
        for j in range(len(point)):
            size = abs(offsets[i, j])
            absolute_size = max(absolute_size, size)
            relative_size = max(relative_size, size / (abs(point[j]) + MIN_COORDINATE_MAGNITUDE))
            margin_fraction = max(margin_fraction, size / margins[j])
        size = min(absolute_size, relative_size)
        scale = max(length if length else DEFAULT_STEP / size, MIN_RELATIVE_STEP / relative_size)
        scale = min(scale, MAX_STEP / size, MAX_MARGIN_FRACTION / margin_fraction)
        for j in range(len(point)):
            offsets[i, j] *= scale
            inverse[i, j] /= scale
