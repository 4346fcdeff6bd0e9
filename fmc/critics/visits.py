"""Sparse visit counts with exponential decay."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fmc.storage.serialization import DeclaredState, validate_keys
from fmc.utils.jit import compile_kernel
from fmc.utils.types import Array

_EMPTY_KEY = np.iinfo(np.int64).min
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D
_MAX_INCREMENT = 1e30  # the counts are rescaled beyond this
_MIN_COUNT = 1e-20  # smaller counts are dropped when the table is rebuilt
_MAX_RESTORED_CAPACITY = 2**27


class VisitCounter(DeclaredState):
    """Counts for arbitrary `int64` keys, in a growing hash table with linear probing.

    Decay takes constant time: it raises the increment of later visits instead of lowering every
    count. The stored state lists the entries, so it does not depend on the hash function.
    """

    def __init__(self) -> None:
        self._increment = 1.0
        self._fill_table(np.empty(0, np.int64), np.empty(0), capacity=1)

    def add_visits(self, keys: Array, weights: Array | float = 1.0) -> None:
        """Add `weights` to the counts of `keys`."""
        if 2 * (self._size + keys.size) > len(self._keys):
            self._rebuild_table(keys.size)
        amounts = np.full(keys.shape, weights * self._increment).ravel()
        self._size += _insert_counts(self._keys, self._counts, keys.ravel(), amounts)

    def __getitem__(self, keys: Array) -> Array:
        counts = _look_up_counts(self._keys, self._counts, keys.ravel())
        return counts.reshape(keys.shape) / self._increment

    def apply_decay(self, factor: float) -> None:
        """Multiply every count by `factor`."""
        self._increment /= max(factor, 1 / _MAX_INCREMENT)
        if self._increment > _MAX_INCREMENT:
            self._rebuild_table(0)

    def get_items(self) -> tuple[Array, Array]:
        """Return the keys with a count that is not negligible, and their counts."""
        mask = self._counts > _MIN_COUNT * self._increment
        return self._keys[mask], self._counts[mask] / self._increment

    def get_state(self) -> dict[str, Any]:
        occupied = self._keys != _EMPTY_KEY
        return {
            "keys": self._keys[occupied],
            "scaled_counts": self._counts[occupied],
            "increment": self._increment,
            "capacity": len(self._keys),
        }

    def set_state(self, state: Mapping[str, Any], /) -> None:
        validate_keys(state, self.get_state(), type(self).__name__)
        keys = state["keys"].astype(np.int64)
        counts = state["scaled_counts"].astype(float)
        capacity = state["capacity"]
        # The kernels do not check bounds, and probing a full table would never end.
        is_valid = capacity.bit_count() == 1 and len(keys) < capacity <= _MAX_RESTORED_CAPACITY
        if not is_valid or keys.ndim != 1 or counts.shape != keys.shape:
            raise ValueError(f"its visit table has {len(keys)} keys and capacity {capacity}")
        self._increment = state["increment"]
        self._fill_table(keys, counts, capacity)

    def _rebuild_table(self, new_key_count: int) -> None:
        keys, counts = self.get_items()
        self._increment = 1.0
        self._fill_table(keys, counts, 1 << (3 * (len(keys) + new_key_count)).bit_length())

    def _fill_table(self, keys: Array, counts: Array, capacity: int) -> None:
        self._keys = np.full(capacity, _EMPTY_KEY)
        self._counts = np.zeros(capacity)
        self._size = _insert_counts(self._keys, self._counts, keys, counts) if len(keys) else 0


@compile_kernel
def _find_slot(table: Array, key: int) -> int:
    hashed = (key ^ (key >> 32)) * _HASH_MULTIPLIER
    slot = (hashed >> 32) & (len(table) - 1)
    while table[slot] != key and table[slot] != _EMPTY_KEY:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@compile_kernel
def _insert_counts(table: Array, counts: Array, keys: Array, amounts: Array) -> int:
    new_key_count = 0
    for i in range(len(keys)):
        slot = _find_slot(table, keys[i])
        new_key_count += int(table[slot] == _EMPTY_KEY)
        table[slot] = keys[i]
        counts[slot] += amounts[i]
    return new_key_count


@compile_kernel
def _look_up_counts(table: Array, counts: Array, keys: Array) -> Array:
    results = np.empty(len(keys))
    for i in range(len(keys)):
        results[i] = counts[_find_slot(table, keys[i])]
    return results
