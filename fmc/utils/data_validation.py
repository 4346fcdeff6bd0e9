"""Validation of arguments that are arrays, counts, paths or instances of a class."""

import os
from numbers import Real
from types import EllipsisType
from typing import Any

import numpy as np

from fmc.utils.types import Array
from fmc.utils.validation import InputError

type Shape = tuple[int | str | EllipsisType, ...]
"""Axis lengths. A string names an axis of any length, and one `...` stands for any axes."""


def validate_array(name: str, value: Any, shape: Shape, finite: bool = True) -> Array:
    """Convert an argument to a numeric array. An array is neither copied nor cast.

    Args:
        name: The argument's name, for the error message.
        value: An array, or nested sequences of numbers.
        shape: The expected shape.
        finite: Whether NaN and infinity are invalid.

    Raises:
        InputError: If `value` is not numeric, has another shape, or is not finite.
    """
    try:
        array = np.asarray(value)
    except TypeError, ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be an array of numbers, not {value!r:.100}.")
    if not _matches_shape(array.shape, shape):
        axes = ", ".join("..." if axis is ... else str(axis) for axis in shape)
        expected = f"({axes},)" if len(shape) == 1 else f"({axes})"
        actual = array.shape if array.ndim else repr(value)
        raise InputError(f"{name} must have shape {expected}, not {actual}.")
    if finite and array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError(f"{name} contains NaN or infinity.")
    return array


def validate_rows(name: str, rows: Any, row_count: int) -> Any:
    """Return `rows` if it is a slice, a mask or a vector of indices for `row_count` rows."""
    if isinstance(rows, slice):
        return rows
    array = validate_array(name, rows, ("rows",))
    if array.dtype.kind == "b":
        return validate_array(name, array, (row_count,))
    is_in_range = array.size == 0 or -row_count <= array.min() <= array.max() < row_count
    if not is_in_range or (array.dtype.kind == "f" and array.size > 0):
        raise InputError(
            f"{name} must be a mask or indices of {row_count} rows, not {rows!r:.100}."
        )
    return array.astype(np.intp, copy=False)


def validate_count(name: str, value: Any, maximum: int = 10**18) -> int:
    """Return `value` as an int if it is an integer from 0 to `maximum`. A bool is rejected."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and value >= 0 and value % 1 == 0):
        raise InputError(f"{name} must be an integer of at least 0, not {value!r:.100}.")
    if value > maximum:
        raise InputError(f"{name} can be at most {maximum:,}, not {value!r}.")
    return int(value)


def validate_instance(name: str, value: object, expected_type: type) -> None:
    """Raise `InputError` unless `value` is an instance of `expected_type`."""
    if not isinstance(value, expected_type):
        raise InputError(f"{name} must be of type {expected_type.__name__}, not {value!r:.100}.")


def validate_path(name: str, value: object) -> None:
    """Raise `InputError` unless `value` is a string or a path object."""
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be a path, not {value!r:.100}.")


def _matches_shape(actual: tuple[int, ...], expected: Shape) -> bool:
    if ... in expected:
        index = expected.index(...)
        free_axes = ("axis",) * (len(actual) - len(expected) + 1)
        expected = (*expected[:index], *free_axes, *expected[index + 1 :])
    if len(actual) != len(expected):
        return False
    for length, axis in zip(actual, expected, strict=True):
        if length != axis and not isinstance(axis, str):
            return False
    return True
