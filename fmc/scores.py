"""Validation of what users' policies, distances and critics return, and the public `relativize`."""

from typing import Any

import numpy as np

from fmc import kernels
from fmc.utils.types import Array
from fmc.utils.validation import InputError


def relativize(values: Any) -> Array:
    """Map values to finite positive scores that do not depend on their unit or offset.

    Args:
        values: `(n,)` numbers. NaN and -inf rank below all finite values, and +inf above them.

    Returns:
        `(n,)`: exp(z) where the z-score is 0 or less, and 1 + ln(1 + z) elsewhere.

    Raises:
        InputError: If `values` is not one-dimensional.
    """
    try:
        values = np.array(values, float)
    except TypeError, ValueError:
        raise InputError(f"values must be numbers, not {values!r:.100}.") from None
    if values.ndim != 1:
        raise InputError(f"relativize takes values of shape (n,), not {values.shape}.")
    return kernels.relativize(values, 1.0)


def validate_scores(source_name: str, values: Array, walker_count: int) -> Array:
    """Return `values` as `(walker_count,)` floats, or raise an error that names the source."""
    values = np.asarray(values, float)
    if values.shape != (walker_count,):
        raise InputError(
            f"The {source_name} returned shape {values.shape}, not one number for each walker: "
            f"({walker_count},)."
        )
    return values


def validate_weights(values: Array, walker_count: int) -> Array:
    """Return a critic's result as `(walker_count,)` finite weights of 0 or more."""
    weights = validate_scores("critic", values, walker_count)
    if not (weights.min() >= 0 and weights.max() < np.inf):
        raise InputError(
            "The critic returned a weight that is negative, infinite or NaN. "
            "fmc.relativize converts arbitrary scores to weights."
        )
    return weights


def validate_proposal(proposal: Any, walker_count: int) -> tuple[Array, Array]:
    """Return a policy's result as actions and `(walker_count,)` repeats."""
    if not (isinstance(proposal, tuple | list) and len(proposal) == 2):
        raise InputError("A policy must return its actions and their repeats, as in (actions, 1).")
    actions, proposed = proposal
    if len(actions) != walker_count:
        raise InputError(f"The policy returned {len(actions)} actions for {walker_count} walkers.")
    repeats = np.empty(walker_count, np.int64)
    repeats[:] = proposed
    if type(proposed) is int:
        is_valid = proposed >= 1
    else:
        is_valid = ((repeats == proposed) & (repeats >= 1)).all()
    if not is_valid:
        raise InputError(
            f"The policy's repeats must be integers of at least 1, not {proposed!r:.100}."
        )
    return actions, repeats
