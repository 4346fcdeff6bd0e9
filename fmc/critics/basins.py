"""A critic that penalizes the density of recently visited observations."""

import numpy as np

from fmc.storage.serialization import DeclaredState
from fmc.utils.types import Array
from fmc.utils.validation import validate_positive_int, validate_positive_number
from fmc.walkers import Walkers

_SAMPLES_PER_STEP = 4


class Basins(DeclaredState):
    """Weighs each walker by 1 / (1 + a Gaussian kernel density of earlier observations).

    Args:
        radius: The bandwidth of the kernel, as a root mean square over the features.
        capacity: The number of observations to keep. Each step adds about four.
    """

    state_attributes = ("radius", "capacity", "visited")

    def __init__(self, radius: float = 0.05, capacity: int = 128) -> None:
        self.radius = validate_positive_number("radius", radius)
        self.capacity = validate_positive_int("capacity", capacity)
        self.visited: Array | None = None

    def __call__(self, walkers: Walkers) -> Array:
        weights = self.weights(walkers.observations)
        self.remember(walkers.observations[:: max(len(walkers) // _SAMPLES_PER_STEP, 1)])
        return weights

    def weights(self, points: Array) -> Array:
        """Return the `(n,)` weights of `(n, features)` points, without recording them."""
        if self.visited is None:
            return np.ones(len(points))
        squared_distances = (points**2).sum(axis=1)[:, None] - 2 * points @ self.visited.T
        squared_distances += (self.visited**2).sum(axis=1)
        kernel = np.exp(-np.abs(squared_distances) / (2 * points.shape[1] * self.radius**2))
        return 1 / (1 + kernel.sum(axis=1))

    def remember(self, points: Array) -> None:
        """Record `(n, features)` points as visited, dropping the oldest beyond `capacity`."""
        visited = points if self.visited is None else np.concatenate([self.visited, points])
        self.visited = visited[-self.capacity :].astype(float)
