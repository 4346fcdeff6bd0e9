"""A terminal cost for articulated bodies, on states that are outliers of the episode so far.

A search with a finite depth ends each action sequence with a dive, whose cost lies beyond the
depth. The dive shows as features far outside their usual range, before any reward is lost.
"""

import numpy as np

from fmc.storage.serialization import DeclaredState
from fmc.utils.types import Array
from fmc.walkers import Walkers

_UPDATE_RATE = 0.01
_MAX_MAGNITUDE = 1e50
_MIN_DEVIATION = 1e-9
_Z_SCORE_THRESHOLD = 1.5
_MAX_EXCESS_Z_SCORE = 50
_REWARD_SCALE_RATE = 0.03
_PENALTY_WEIGHT = 1.3  # in units of the reward per step
_OUTLIER_WEIGHT = 0.8
_TERMINATING_OUTLIER_WEIGHT = 2
_TERMINATION_COST = 30
_LOST_STEP_COST = 3


class OutlierPenalty(DeclaredState):
    """Keeps a moving mean and variance of the observations, and penalizes large z-scores."""

    state_attributes = ("_update_count", "_mean", "_variance", "_variance_floor", "_reward_scale")

    def __init__(self) -> None:
        self._update_count = 0
        self._mean = np.zeros(1)
        self._variance = np.zeros(1)
        self._variance_floor = np.zeros(1)
        self._reward_scale = 0.0

    def update_statistics(self, observations: Array) -> None:
        """Record a varied batch on the first call, and the episode's states on later calls."""
        observations = np.clip(np.nan_to_num(observations), -_MAX_MAGNITUDE, _MAX_MAGNITUDE)
        rate = _UPDATE_RATE if self._update_count else 1
        self._mean = self._mean + rate * (observations.mean(axis=0) - self._mean)
        variance = ((observations - self._mean) ** 2).mean(axis=0)
        self._variance = self._variance + rate * (variance - self._variance)
        if not self._update_count:  # so that after a motionless period not all motion is an outlier
            self._variance_floor = self._variance / 2
        self._update_count += 1

    def compute_outlier_score(self, observations: Array) -> Array:
        """Return the sum over the features of the amount by which |z| exceeds 1.5."""
        deviation = np.sqrt(self._variance + self._variance_floor)
        deviation = np.where(deviation > _MIN_DEVIATION, deviation, np.inf)
        z = np.abs(np.nan_to_num(observations) - self._mean) / deviation
        return np.clip(z - _Z_SCORE_THRESHOLD, 0, _MAX_EXCESS_Z_SCORE).sum(axis=1)

    def compute_penalty(
        self, ended: Walkers, steps: Array | int, depth: int, can_terminate: bool
    ) -> Array:
        """Return the cost of rollouts that ended as `ended` after `steps` of `depth` steps."""
        best_rate = (ended.scores / steps).max()
        if np.isfinite(best_rate):
            self._reward_scale += _REWARD_SCALE_RATE * (abs(best_rate) - self._reward_scale)
        weight = _TERMINATING_OUTLIER_WEIGHT if can_terminate else _OUTLIER_WEIGHT
        outlier_costs = self.compute_outlier_score(ended.observations) * weight
        # Termination is a loss only where continuing earns reward.
        termination_costs = np.where(
            ended.dead & (ended.scores > 0),
            _TERMINATION_COST + _LOST_STEP_COST * (depth - steps),
            0,
        )
        return _PENALTY_WEIGHT * self._reward_scale * (outlier_costs + termination_costs)
