"""The 64-bit hash by which the optimizer's files identify a point. It is part of their formats."""

import hashlib
from functools import cache

import numpy as np

from fmc.utils.types import Array

_MIXING_SHIFT = np.uint64(29)


def compute_point_keys(xs: Array) -> Array:
    """Return the `(batch,)` multilinear hashes of the rows of `(batch, variables)` floats."""
    words = np.ascontiguousarray(xs, float).view(np.uint64)
    return (words ^ words >> _MIXING_SHIFT) @ _derive_multipliers(xs.shape[1])


@cache
def _derive_multipliers(count: int) -> Array:
    return np.frombuffer(hashlib.shake_128(b"fmc").digest(8 * count), "<u8") | np.uint64(1)
