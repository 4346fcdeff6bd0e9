"""Tests whether a local search that ended above the rounding error has converged to a minimum.

Short steps alone do not show convergence, because a search also takes them in a narrow valley,
where its Hessian approximation overestimates the curvature along the valley.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from fmc.optimize.solvers.finite_differences import BOUND_TOLERANCE
from fmc.utils.types import Array


@dataclass(frozen=True)
class ConvergenceConfig:
    """The settings of `ConvergenceMonitor`. Lengths are in scaled coordinates.

    Attributes:
        max_secant_count: The limit on the secant pairs that estimate the remaining distance.
        max_step: The last step of a converged search is shorter than this.
        max_distance: Its remaining distance is shorter than this.
        exact_distance: If both are shorter than this, no other test applies.
        max_decrease_ratio: The limit on the last decrease, relative to the squared Newton
            decrement. An exact quadratic model gives 0.5, and a model that is too stiff gives more.
    """

    max_secant_count: int = 10
    max_step: float = 1e-4
    max_distance: float = 3e-4
    exact_distance: float = 1e-7
    max_decrease_ratio: float = 0.9


DEFAULT_CONFIG = ConvergenceConfig()


class ConvergenceMonitor:
    """Keeps the latest iterates of a local search within the bounds `low` and `high`."""

    def __init__(self, low: Array, high: Array, config: ConvergenceConfig = DEFAULT_CONFIG) -> None:
        self._low = low
        self._high = high
        self._config = config
        secant_count = min(len(low), config.max_secant_count)
        self._iterates: deque[tuple[Array, Array]] = deque(maxlen=secant_count + 1)

    def add_iterate(self, point: Array, gradients: Array) -> None:
        """Store `point`, and the gradients of the objective and the constraints as rows."""
        self._iterates.append((point, gradients))

    def is_at_minimum(
        self, multipliers: Array, step_size: float, decrease_ratio: float, merit_gap: float
    ) -> bool:
        """Return whether the iterates have converged.

        Args:
            multipliers: The Lagrange multipliers of the constraints.
            step_size: The Chebyshev length of the last step.
            decrease_ratio: The last decrease, divided by the squared Newton decrement.
            merit_gap: The merit less that of the incumbent. The remaining slope must be too small
                to close this gap over a distance of 1, or a valley could lead to the incumbent.
        """
        config = self._config
        if not step_size < config.max_step:
            return False
        points, gradients = map(np.array, zip(*self._iterates, strict=True))
        free_mask = np.minimum(points[-1] - self._low, self._high - points[-1]) > BOUND_TOLERANCE
        lagrangian_gradients = (np.append(1, multipliers) @ gradients) * free_mask
        gradient = lagrangian_gradients[-1]
        # The multisecant estimate of the Newton step does not depend on the Hessian approximation.
        weights = np.linalg.lstsq(np.diff(lagrangian_gradients, axis=0).T, gradient)[0]
        distance = np.abs(weights @ np.diff(points, axis=0)).max()
        if max(distance, step_size) < config.exact_distance:
            return True
        return bool(
            distance < config.max_distance
            and decrease_ratio < config.max_decrease_ratio
            and np.linalg.norm(gradient) < merit_gap
        )
