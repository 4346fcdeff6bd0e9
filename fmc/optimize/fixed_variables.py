"""A problem whose bounds fix every variable, so that there is nothing to search."""

from typing import Any

import numpy as np
from scipy.optimize import Bounds, OptimizeResult

from fmc.optimize.constraints import Constraints
from fmc.optimize.result import Minimum
from fmc.optimize.search_space import HasBounds, parse_mask
from fmc.optimize.solvers.context import Algorithm
from fmc.utils.types import Array


def find_fixed_point(bounds: Any, x0: Any, integrality: Any) -> Array | None:
    """Return the only point within `bounds`, or None if the problem is for `SearchSpace`.

    `SearchSpace` reports malformed arguments, and an integer variable that is fixed at a fraction.
    It also refuses two fixed pairs such as `[[0, 0], [1, 1]]`, which are probably the lows and then
    the highs of two free variables.
    """
    x = _parse_fixed_bounds(bounds)
    if x is None or (len(x) == 2 and not isinstance(bounds, HasBounds)):
        return None
    try:
        if x0 is not None:
            x = np.broadcast_to(x, np.array(x0, float, ndmin=1).size).copy()
    except TypeError, ValueError:
        return None
    return None if (x[parse_mask("integrality", integrality, len(x))] % 1).any() else x


def convert_fixed_bounds(bounds: Any) -> Any:
    """Return `bounds`, as an unambiguous `Bounds` object if they fix every variable."""
    x = _parse_fixed_bounds(bounds)
    return bounds if x is None else Bounds(x, x)


def build_fixed_result(x: Array, value: float, constraints: Constraints) -> OptimizeResult:
    """Return the result of `minimize` for its only point `x`, at which `fun` is `value`."""
    violation = float(constraints.compute_values(x[None]).max(initial=0)) if constraints else 0.0
    is_finite = bool(np.isfinite(value))
    success = is_finite and violation == 0
    message = "The bounds fix every variable."
    if not is_finite:
        message += " The value there is not finite."
    elif violation:
        message += f" That point violates the constraints by {violation:g}."
    result = OptimizeResult(
        x=x,
        fun=value,
        success=success,
        status=0 if success else 1,
        message=message,
        nfev=1,
        nit=0,
        failures=0 if is_finite else 1,
        minima=[Minimum(x, value)] if success else [],
        algorithm=str(Algorithm.SAMPLING),
        nfev_by_algorithm={str(Algorithm.SAMPLING): 1},
        interrupted=False,
    )
    if constraints:
        result.maxcv = violation
    return result


def _parse_fixed_bounds(bounds: Any) -> Array | None:
    try:
        if isinstance(bounds, HasBounds):
            bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
        pairs = np.array(bounds, float)
    except TypeError, ValueError:
        return None
    if pairs.shape[1:] != (2,) or not pairs.size or not np.isfinite(pairs).all():
        return None
    return pairs[:, 0].copy() if (pairs[:, 0] == pairs[:, 1]).all() else None
