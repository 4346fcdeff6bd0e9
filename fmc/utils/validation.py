"""The exceptions that users see, and validation of their arguments."""

import math
from collections.abc import Collection
from numbers import Real
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np


class InputError(ValueError):
    """An argument, a file or a user-supplied object is invalid. The message names the cause."""


class WorkerError(RuntimeError):
    """Workers cannot complete a job: they exit repeatedly, cannot start or have been stopped."""


def validate_positive_int(name: str, value: Any, maximum: int = 10**18) -> int:
    """Convert an argument to a positive integer.

    Args:
        name: The argument's name, for the error message.
        value: Any real number with no fractional part, such as `1e6`. A bool is rejected.
        maximum: The largest valid value.

    Returns:
        `value` as an `int`.

    Raises:
        InputError: If `value` is not an integer from 1 to `maximum`.
    """
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and value >= 1 and value % 1 == 0):
        raise InputError(f"{name} must be an integer of at least 1, not {value!r}.")
    integer = int(value)
    if integer > maximum:
        raise InputError(f"{name} can be at most {maximum:,}, not {integer:,}.")
    return integer


def validate_number(
    name: str, value: Any, minimum: float = -math.inf, maximum: float = math.inf
) -> float:
    """Return `value` as a float if it is a finite real number from `minimum` to `maximum`."""
    if not (isinstance(value, Real) and math.isfinite(value)):
        raise InputError(f"{name} must be a finite number, not {value!r:.100}.")
    number = float(value)
    if number < minimum:
        raise InputError(f"{name} must be at least {minimum:g}, not {value!r}.")
    if number > maximum:
        raise InputError(f"{name} can be at most {maximum:g}, not {value!r}.")
    return number


def validate_positive_number(name: str, value: Any) -> float:
    """Return `value` as a float if it is a real number above 0. Infinity is valid."""
    if isinstance(value, bool) or not (isinstance(value, Real) and float(value) > 0):
        raise InputError(f"{name} must be a positive number, not {value!r:.100}.")
    return float(value)


def validate_flag(name: str, value: Any) -> bool:
    """Return `value` as a bool if it is true, false, 1 or 0."""
    if not (getattr(value, "shape", ()) == () and value in (True, False)):
        raise InputError(f"{name} must be True or False, not {value!r:.100}.")
    return bool(value)


def validate_callable(name: str, value: object, allow_none: bool = True) -> None:
    """Raise `InputError` unless `value` is callable, or is None where that is allowed."""
    if not (callable(value) or (allow_none and value is None)):
        raise InputError(f"{name} must be callable, not {value!r:.100}.")


def validate_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise `InputError` unless `value` is one of `choices`."""
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r:.100}.")


def resolve_rng(rng: Any) -> np.random.Generator:
    """Return the generator for the argument `rng`: a seed, a generator or None."""
    import numpy as np  # the command line imports this module before it needs NumPy

    try:
        return np.random.default_rng(rng)
    except TypeError, ValueError:
        raise InputError(
            f"rng must be an integer of at least 0 or a numpy Generator, not {rng!r:.100}."
        ) from None
