"""The split of steps into a training set and a held-out set."""

import numpy as np

from fmc.utils.data_validation import validate_array
from fmc.utils.types import Array, Seed
from fmc.utils.validation import InputError, resolve_rng, validate_number


def held_out(units: Array, share: float = 0.25, rng: Seed = None) -> Array:
    """Select entire episodes or rallies at random as a held-out set (a group shuffle split).

    Consecutive steps are strongly correlated, so a split by step would leak training data.

    Args:
        units: `(steps,)`, the episode or rally index of each step.
        share: The fraction of units to hold out. Each set receives at least one unit.
        rng: A seed or a generator.

    Returns:
        `(steps,)`, true for the held-out steps.

    Raises:
        InputError: If `share` is not strictly between 0 and 1, or there are fewer than 2 units.
    """
    if np.ndim(units) != 1:
        raise InputError(f"units must have shape (steps,), not {units!r:.100}.")
    if np.asarray(units).dtype.kind == "f":
        validate_array("units", units, ("steps",))  # NaN equals no unit
    if not 0 < validate_number("share", share) < 1:
        raise InputError(f"share must be strictly between 0 and 1, not {share!r}.")
    unit_ids = np.unique(units)
    if len(unit_ids) < 2:
        raise InputError(f"A split requires at least 2 episodes or rallies, not {len(unit_ids)}.")
    # scikit-learn's GroupShuffleSplit accepts no Generator, and selects other units for a seed.
    held_out_count = np.clip(round(share * len(unit_ids)), 1, len(unit_ids) - 1)
    held_out_ids = resolve_rng(rng).choice(unit_ids, held_out_count, replace=False)
    return np.isin(units, held_out_ids)
