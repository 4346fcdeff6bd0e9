"""A cell function for Go-Explore that is estimated from the statistics of RAM."""

import numpy as np

from fmc.planning.swarm_search.ram_statistics import RamStatistics
from fmc.storage.serialization import DeclaredState
from fmc.utils.types import Array

_POSITION_BIN_WIDTH = 8  # one move shifts a sprite by about this much
_POSITION_BYTE_COUNT = 2
_MIN_POSITION_VALUES = 24
_MIN_SMALL_CHANGE_FRACTION = 0.6
_MAX_PERSISTENT_CHANGE_RATE = 0.05
_MIN_AUTONOMOUS_CHANGES = 10
_MAX_AUTONOMOUS_CONTROL_RATE = 0.15


class AutomaticCells(DeclaredState):
    """Maps RAM to its persistent bytes, such as a room or a key, followed by a coarse position.

    Autonomous bytes, such as clocks and enemies, are left out. The position is the two bytes that
    the actions control most, among those that change in small steps and over many values.
    """

    state_attributes = ("persistent_bytes", "position_bytes")

    def __init__(self, statistics: RamStatistics) -> None:
        self._statistics = statistics
        self.select_bytes()

    def __call__(self, observations: Array) -> Array:
        positions = observations[:, self.position_bytes] // _POSITION_BIN_WIDTH
        return np.hstack([observations[:, self.persistent_bytes], positions])

    def select_bytes(self) -> None:
        """Choose the bytes again from the current statistics."""
        statistics = self._statistics
        controlled = statistics.controlled_counts
        changes = np.maximum(statistics.change_counts, 1)
        is_autonomous = (changes >= _MIN_AUTONOMOUS_CHANGES) & (
            controlled < _MAX_AUTONOMOUS_CONTROL_RATE * changes
        )
        is_rare = statistics.change_counts <= _MAX_PERSISTENT_CHANGE_RATE * statistics.pair_count
        self.persistent_bytes = np.flatnonzero(is_rare & ~statistics.volatile_mask & ~is_autonomous)
        is_smooth = (statistics.small_change_counts > _MIN_SMALL_CHANGE_FRACTION * changes) & (
            statistics.observed_values.sum(axis=1) >= _MIN_POSITION_VALUES
        )
        control = np.where(is_smooth, controlled * np.minimum(controlled / changes, 1), 0)
        self.position_bytes = np.sort(np.argsort(-control, kind="stable")[:_POSITION_BYTE_COUNT])
