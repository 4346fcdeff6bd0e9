"""Calls the user's objective and validates its result. Workers import this, so it stays small."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fmc.utils.types import Array
from fmc.utils.validation import InputError

MAX_PRINTED_VALUES = 100


class Failure(float):
    """A NaN with the reason for which an evaluation failed."""

    reason: str

    @classmethod
    def from_reason(cls, reason: str) -> Self:
        """Return a NaN that carries `reason`."""
        failure = cls("nan")
        failure.reason = reason
        return failure


@dataclass
class Objective:
    """The function to minimize: `sign * fun(x, *args)`.

    Attributes:
        fun: The user's function.
        args: Its further arguments.
        vectorized: Whether `fun` maps `(batch, variables)` to `(batch,)`.
        with_gradient: Whether `fun` returns a value and a gradient.
        sign: 1 to minimize `fun`, and −1 to maximize it.
    """

    fun: Callable[..., Any]
    args: tuple[Any, ...] = ()
    vectorized: bool = False
    with_gradient: bool = False
    sign: float = 1.0

    def __call__(self, x: Array) -> tuple[Any, Any]:
        """Return the value and the gradient or None: of one point, or if vectorized, of a batch.

        Raises:
            InputError: If `fun` does not return one real number for each point.
        """
        try:
            value = self.fun(x.copy(), *self.args)
        except Exception as error:
            printed_x = x.tolist() if x.size <= MAX_PRINTED_VALUES else x
            error.add_note(f"The objective raised this at x = {printed_x}")
            error.add_note("To continue past such a point, catch the error and return NaN.")
            raise
        gradient = None
        if self.with_gradient:
            try:
                value, gradient = value
            except TypeError, ValueError:
                raise InputError(
                    f"With jac=True, fun must return (value, gradient), not {value!r:.100}."
                ) from None
        if self.vectorized or not isinstance(value, float):
            value = self._validate_value(value, x)
        if self.sign > 0 or type(value) is Failure:
            return value, gradient
        return -value, None if gradient is None else np.negative(gradient)

    def _validate_value(self, value: Any, x: Array) -> float | Array:
        values = np.asarray(value)
        if values.dtype.kind not in "biuf":
            raise InputError(f"The objective must return a real number, not {value!r:.100}.")
        if not self.vectorized:
            if values.size != 1:
                raise InputError(f"The objective must return one number, not shape {values.shape}.")
            return float(values.item())
        if values.shape not in ((len(x),), (len(x), 1)) and not values.size == len(x) == 1:
            raise InputError(
                f"Given a batch of shape {x.shape}, the objective returned shape {values.shape}, "
                f"not ({len(x)},). With vectorized=True batches are (batch, D), whereas SciPy's "
                "differential evolution passes (D, batch)."
            )
        return values.astype(float).ravel()
