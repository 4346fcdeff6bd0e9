"""Validation of the seed of a Gymnasium reset."""

from numbers import Integral

from fmc.utils.validation import InputError


def validate_seed(name: str, value: object) -> int:
    """Return `value` as an `int`, which Gymnasium requires, if it is an integer of at least 0."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
        raise InputError(f"{name} must be an integer of at least 0, not {value!r:.100}.")
    return int(value)
