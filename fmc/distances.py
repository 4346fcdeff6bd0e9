"""Distances between matching rows of two `(batch, features)` arrays."""

from typing import Any

import numpy as np

from fmc.kernels import euclidean, hamming
from fmc.protocols import Distance
from fmc.utils.types import Array

__all__ = ["euclidean", "hamming", "standardized"]


def standardized(observations: Array, others: Array) -> Array:
    """Return Euclidean distances, with each feature divided by its deviation over the batch."""
    with np.errstate(all="ignore"):
        deviations = observations.std(axis=0)
        scales = np.where(deviations > 0, 1 / deviations, 0.0)
        return euclidean(observations * scales, others * scales)


def get_default_distance(observation_dtype: np.dtype[Any]) -> Distance:
    """Return Hamming for bytes, which are mostly codes and flags, and Euclidean otherwise."""
    return hamming if observation_dtype == np.uint8 else euclidean
