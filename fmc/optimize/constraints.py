"""SciPy's forms of inequality constraint, as one vector-valued function."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import LinearConstraint

from fmc.optimize.search_space import HasBounds
from fmc.utils.types import Array
from fmc.utils.validation import InputError, validate_callable

MAX_CONSTRAINT_VALUE = 1e100
"""The largest finite magnitude of a constraint value."""
_EQUALITY_MESSAGE = (
    "Equality constraints are not supported. Eliminate a variable, or allow a narrow interval."
)
# The module `math` reports a domain error as a plain `ValueError`, so only the message
# distinguishes it from a defect in the function, which must propagate.
_DOMAIN_ERROR = re.compile(
    r"math domain error|expected (a (nonnegative|positive|finite) input|argument value >"
    r"|a number (in range from|between) -1|a noninteger or positive integer)"
)


class ConstraintValues(NamedTuple):
    """The constraints at a batch of points.

    Attributes:
        values: `(batch, inequalities)`: one column for each finite limit, at most 0 where it holds.
            A value is infinite where the constraint is undefined, so it is never differenced.
        excluded_mask: `(batch,)`: the points that violate a constraint with `keep_feasible`.
    """

    values: Array
    excluded_mask: Array


class _Inequality:
    """`low <= function(x) <= high`. `name` identifies it in error messages."""

    def __init__(
        self, name: str, function: Callable[[Array], Any], low: Any, high: Any, keep_feasible: Any
    ) -> None:
        try:
            self._low, self._high, self.keep_mask = np.broadcast_arrays(
                np.array(low, float).ravel(), np.array(high, float).ravel(), np.ravel(keep_feasible)
            )
        except TypeError, ValueError:
            raise InputError(
                f"{name} needs numeric lb and ub, and keep_feasible, of one length, not "
                f"{low!r:.100}, {high!r:.100} and {keep_feasible!r:.100}."
            ) from None
        if (self._low == self._high).any():
            raise InputError(_EQUALITY_MESSAGE)
        if not (self._low < self._high).all():
            raise InputError(f"{name} needs lb below ub, not {low!r:.100} and {high!r:.100}.")
        if not np.isin(self.keep_mask, (0, 1)).all():
            raise InputError(
                f"keep_feasible of {name} must be True or False, not {keep_feasible!r:.100}."
            )
        self._name = name
        self._function = function

    def evaluate_points(self, xs: Array) -> ConstraintValues:
        outputs = [self._call_function(x) for x in xs.copy()]
        if len(self._low) == 1:
            # Scalar limits apply to every component, and only an output shows how many there are.
            self._low, self._high, self.keep_mask = (
                np.broadcast_to(array, max(map(len, outputs)))
                for array in (self._low, self._high, self.keep_mask)
            )
        values = np.empty((len(xs), len(self._low)))
        for row, output in enumerate(outputs):
            if len(output) not in (1, len(self._low)):
                raise InputError(
                    f"{self._name} must return {len(self._low)} numbers, not {output!r:.100}."
                )
            values[row] = output
        low_mask = np.isfinite(self._low)
        high_mask = np.isfinite(self._high)
        values = np.hstack(
            [
                self._low[low_mask] - values[:, low_mask],
                values[:, high_mask] - self._high[high_mask],
            ]
        )
        values = np.where(
            values < MAX_CONSTRAINT_VALUE, np.maximum(values, -MAX_CONSTRAINT_VALUE), np.inf
        )
        kept_columns = np.append(self.keep_mask[low_mask], self.keep_mask[high_mask]).astype(bool)
        return ConstraintValues(values, (values[:, kept_columns] > 0).any(axis=1))

    def _call_function(self, x: Array) -> Array:
        """Return the components at `x`, with NaN where `x` is outside the function's domain."""
        try:
            output = self._function(x)
        except InputError:
            raise
        except Exception as error:
            is_domain_error = isinstance(error, ValueError) and _DOMAIN_ERROR.match(str(error))
            if is_domain_error or isinstance(error, ArithmeticError):
                return np.full(1, np.nan)
            error.add_note(f"{self._name} raised this at x = {x}")
            error.add_note("To treat such a point as infeasible, catch the error and return NaN.")
            raise
        components = np.ravel(output)
        if components.dtype.kind == "c":  # a fractional power of a negative Python float
            return np.where(components.imag == 0, components.real, np.nan)
        if components.dtype.kind not in "biuf":
            raise InputError(f"{self._name} must return real numbers, not {output!r:.100}.")
        return components.astype(float)


class Constraints:
    """The `constraints` argument of `minimize`: None, one constraint, or a list or tuple of them.

    Attributes:
        has_keep_feasible: Whether any constraint forbids evaluations where it is violated.

    Raises:
        InputError: If a constraint is an equality, is malformed, or has none of SciPy's forms.
    """

    def __init__(self, constraints: Any) -> None:
        if constraints is None:
            constraints = []
        elif not isinstance(constraints, list | tuple):
            constraints = [constraints]
        self._inequalities = [
            _parse_constraint(f"constraints[{index}]", constraint)
            for index, constraint in enumerate(constraints)
        ]
        self.has_keep_feasible = any(item.keep_mask.any() for item in self._inequalities)

    def __len__(self) -> int:
        return len(self._inequalities)

    def compute_values(self, xs: Array) -> Array:
        """Return `ConstraintValues.values` at `(batch, variables)` points."""
        return self.evaluate_points(xs).values

    def evaluate_points(self, xs: Array) -> ConstraintValues:
        """Evaluate every constraint at `(batch, variables)` points."""
        with np.errstate(all="ignore"):  # NaN and infinity are valid outputs.
            parts = [inequality.evaluate_points(xs) for inequality in self._inequalities]
        if len(parts) == 1:
            return parts[0]
        values, excluded_masks = zip(*parts, strict=True)
        return ConstraintValues(np.hstack(values), np.any(excluded_masks, axis=0))


def _multiply_matrix(name: str, matrix: Array, x: Array) -> Array:
    if matrix.shape[1] != len(x):
        raise InputError(f"{name} needs a matrix with {len(x)} columns, not shape {matrix.shape}.")
    return matrix @ x


def _parse_constraint(name: str, constraint: Any) -> _Inequality:
    if isinstance(constraint, Mapping) and callable(constraint.get("fun")):
        kind = str(constraint.get("type")).lower()
        if kind == "eq":
            raise InputError(_EQUALITY_MESSAGE)
        if kind != "ineq":
            raise InputError(f"Unknown constraint type {kind!r} in {name}. Use 'ineq'.")
        args = constraint.get("args", ())
        if not np.iterable(args):
            raise InputError(f"args of {name} must be a tuple, not {args!r:.100}.")
        keep_feasible = constraint.get("keep_feasible", False)
        return _Inequality(name, lambda x: constraint["fun"](x, *args), 0, np.inf, keep_feasible)
    if not isinstance(constraint, HasBounds):
        raise InputError(
            f"{name} is invalid: a constraint must be a LinearConstraint, a NonlinearConstraint or "
            f"{{'type': 'ineq', 'fun': g}} with g(x) >= 0, not {constraint!r:.100}."
        )
    limits = (constraint.lb, constraint.ub, getattr(constraint, "keep_feasible", False))
    if isinstance(constraint, LinearConstraint):
        return _Inequality(name, partial(_multiply_matrix, name, constraint.A), *limits)
    # A `Bounds` has no function, and constrains `x` itself.
    function = getattr(constraint, "fun", np.asarray)
    validate_callable(f"fun of {name}", function, allow_none=False)
    return _Inequality(name, function, *limits)
