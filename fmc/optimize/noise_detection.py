"""Detects a noisy objective from the finite-difference points at the start of a search."""

import numpy as np
from scipy.spatial.distance import pdist

from fmc.utils.types import Array

MAX_SAMPLES = 200
MIN_SAMPLES = 10
MIN_PAIRS = 3
MAX_PAIR_DISTANCE = 1e-7
MIN_RELATIVE_NOISE = 1e-4


class NoiseDetector:
    """Compares the values of nearly identical points among the first `MAX_SAMPLES`."""

    def __init__(self) -> None:
        self._points: list[Array] = []
        self._values: list[Array] = []
        self._remaining_capacity = MAX_SAMPLES

    def add_samples(self, points: Array, values: Array) -> None:
        """Record `(batch, dim)` points in scaled coordinates, and their values."""
        if self._remaining_capacity > 0:
            self._points.append(points[: self._remaining_capacity].copy())
            self._values.append(values[: self._remaining_capacity].copy())
            self._remaining_capacity -= len(values)

    def detect_noise(self) -> bool:
        """Return whether most nearly identical pairs differ, relative to the range of values."""
        if not self._values:
            return False
        values = np.concatenate(self._values)
        finite_mask = np.isfinite(values)
        points = np.concatenate(self._points)[finite_mask]
        values = values[finite_mask] / 2  # Halving prevents an overflow in the differences.
        if len(values) < MIN_SAMPLES:
            return False
        near_mask = pdist(points, "chebyshev") < MAX_PAIR_DISTANCE
        differences = pdist(values[:, None], "chebyshev")[near_mask]
        if len(differences) < MIN_PAIRS:
            return False
        return bool(np.median(differences) > MIN_RELATIVE_NOISE * np.ptp(values))
