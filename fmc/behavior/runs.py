"""Validation of the runs that users pass to a `BehaviorSpace`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fmc.utils.types import Array
from fmc.utils.validation import InputError

type Runs = Iterable[Any] | Mapping[str, Any]
"""Arrays of shape `(steps, features)`. Errors name a run by its key or by its index."""

MAX_RUNS = 10_000


def label_runs(runs: Runs, name: str = "runs") -> list[tuple[str, Any]]:
    """Return each run with its label for error messages. There must be 1 to `MAX_RUNS` runs."""
    if isinstance(runs, str) or not isinstance(runs, Iterable):
        raise InputError(f"{name} must be a list or a dict of arrays, not {runs!r:.100}.")
    if isinstance(runs, np.ndarray) and runs.ndim < 3 and runs.dtype != object:
        raise InputError(
            f"{name} must be a list of runs, each of shape (steps, features), not one array of "
            f"shape {runs.shape}."
        )
    items = runs.items() if isinstance(runs, Mapping) else enumerate(runs)
    labeled_runs = [(f"run {key}", run) for key, run in items]
    if not 0 < len(labeled_runs) <= MAX_RUNS:
        raise InputError(f"There must be 1 to {MAX_RUNS:,} runs, not {len(labeled_runs):,}.")
    return labeled_runs


def validate_states(label: str, run: Any) -> Array:
    """Return `run` as a nonempty `(steps, features)` array of finite numbers."""
    try:
        states = np.asarray(run)
        if states.dtype.kind not in "biuf":
            states = states.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot use {label}: it is not a table of numbers ({error}).") from None
    if states.ndim == 0 or states.size == 0:
        raise InputError(f"Cannot use {label}: it is empty.")
    states = states.reshape(len(states), -1)
    finite_mask = np.isfinite(states)
    if not finite_mask.all():
        step, feature = np.argwhere(~finite_mask)[0]
        raise InputError(
            f"Cannot use {label}: it has NaN or inf at step {step}, feature {feature}."
        )
    return states


def validate_feature_count(
    label: str, states: Array, expected_count: int, reference_label: str
) -> None:
    """Raise `InputError` unless `states` has the `expected_count` features of the reference."""
    if states.shape[1] != expected_count:
        raise InputError(
            f"Cannot use {label}: it has {states.shape[1]} features, and {reference_label} has "
            f"{expected_count}."
        )
