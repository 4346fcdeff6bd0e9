"""The effect of the actions on each byte of RAM, estimated by comparing siblings."""

import numpy as np

from fmc.storage.serialization import DeclaredState
from fmc.utils.types import Array

_BYTE_VALUE_COUNT = 256
_MAX_SMALL_CHANGE = 24  # the most that a position changes in one move
_CHANGE_RATE_WINDOW = 500  # in pairs
_VOLATILE_CHANGE_RATE = 0.3
_MAX_MIRROR_ERROR_RATE = 0.4


class RamStatistics(DeclaredState):
    """Counts for each byte, over pairs of walkers that left one state by different actions.

    Attributes:
        pair_count: The number of pairs.
        controlled_counts: How often the two walkers ended with different values.
        change_counts: How often the move changed the byte.
        small_change_counts: How often it changed by a small amount.
        volatile_mask: The bytes whose recent change rate has ever been high.
        observed_values: `(bytes, 256)`: the values that each byte has had.
    """

    state_attributes = (
        "pair_count",
        "controlled_counts",
        "change_counts",
        "small_change_counts",
        "volatile_mask",
        "observed_values",
        "_recent_change_rates",
        "_last_ram_by_action",
        "_mirror_error_counts",
    )

    def __init__(self, byte_count: int) -> None:
        self.pair_count = 0
        self.controlled_counts = np.zeros(byte_count)
        self.change_counts = np.zeros(byte_count)
        self.small_change_counts = np.zeros(byte_count)
        self.volatile_mask = np.zeros(byte_count, bool)
        self.observed_values = np.zeros((byte_count, _BYTE_VALUE_COUNT), bool)
        self._recent_change_rates = np.zeros(byte_count)
        self._last_ram_by_action = np.zeros((_BYTE_VALUE_COUNT, byte_count), np.uint8)
        self._mirror_error_counts = np.ones(byte_count)

    def record_pairs(self, before: Array, after: Array, siblings: Array, actions: Array) -> None:
        """Record the RAM `before` and `after` each move, and the RAM after its sibling's move."""
        count = len(after)
        if not count:
            return
        differences = np.abs(after.astype(np.int16) - before)
        change_counts = np.count_nonzero(differences, axis=0)
        is_small = (differences > 0) & (differences <= _MAX_SMALL_CHANGE)
        self.pair_count += count
        self.controlled_counts += (after != siblings).sum(axis=0)
        self.change_counts += change_counts
        self.small_change_counts += is_small.sum(axis=0)
        self.observed_values[np.arange(after.shape[1]), after] = True
        rate = min(count / _CHANGE_RATE_WINDOW, 1)
        self._recent_change_rates += (change_counts / count - self._recent_change_rates) * rate
        self.volatile_mask |= self._recent_change_rates > _VOLATILE_CHANGE_RATE
        rows = actions % _BYTE_VALUE_COUNT
        self._mirror_error_counts += (after != self._last_ram_by_action[rows]).sum(axis=0)
        self._last_ram_by_action[rows] = after

    @property
    def input_mirror_mask(self) -> Array:
        """The bytes that the last action alone determines. They distinguish equivalent states."""
        return self._mirror_error_counts < _MAX_MIRROR_ERROR_RATE * self.controlled_counts
