"""A critic that wraps a value function."""

from collections.abc import Callable

import numpy as np

from fmc import kernels
from fmc.storage.serialization import DeclaredState
from fmc.utils.types import Array
from fmc.utils.validation import InputError, validate_callable, validate_number
from fmc.walkers import Walkers


class Value(DeclaredState):
    """Weighs each walker by its cumulative reward plus your estimate of its future reward.

    Args:
        value: Maps `(batch, features)` observations to `(batch,)` estimates, in reward units.
        exponent: The exponent of the relativized returns.
    """

    state_attributes = ("value", "exponent")

    def __init__(self, value: Callable[[Array], Array], exponent: float = 4.0) -> None:
        validate_callable("value", value, allow_none=False)
        self.value = value
        self.exponent = validate_number("exponent", exponent)

    def __call__(self, walkers: Walkers) -> Array:
        return kernels.relativize(self.returns(walkers), float(self.exponent))

    def returns(self, walkers: Walkers) -> Array:
        """Return each walker's score, plus the estimate unless its episode has terminated.

        Raises:
            InputError: If `value` does not return one number for each walker.
        """
        values = np.asarray(self.value(walkers.observations), float)
        if values.size != len(walkers):
            raise InputError(
                f"The value function returned shape {values.shape}, not ({len(walkers)},)."
            )
        return walkers.scores + np.where(walkers.dead & walkers.done, 0, values.ravel())
