"""Sharing of large arrays among snapshots, for as long as the simulator only reads them."""

from dataclasses import dataclass

import numpy as np

from fmc.utils.types import Array

MIN_SHARED_BYTES = 2**15

type AttributeKey = tuple[int, str]
"""The index of a stateful layer, and the name of one of its attributes."""


@dataclass
class _Entry:
    """A shared array, a private backup, and the latest snapshot's array known to equal them."""

    array: Array
    backup: Array
    verified_equal: Array


class SharedArrays:
    """One shared array per attribute.

    The simulator receives each array read-only. Some writes, such as `np.add.at`, ignore that
    flag, so a backup copy detects and reverts them.

    Attributes:
        is_enabled: Whether arrays are shared. If not, each snapshot and restore copies them.
    """

    def __init__(self) -> None:
        self.is_enabled = True
        self._was_written = False
        self._entries: dict[AttributeKey, _Entry] = {}

    def __contains__(self, value: object) -> bool:
        return any(value is entry.array for entry in self._entries.values())

    @property
    def is_in_use(self) -> bool:
        """Whether the simulator may hold a shared array."""
        return self.is_enabled and bool(self._entries)

    def share_array(self, key: AttributeKey, array: Array, replace: bool) -> Array | None:
        """Return the shared equal of the simulator's `array`, or None if it must be copied.

        If the attribute's shared array has other contents, `replace` says whether a copy of
        `array` becomes the shared one.
        """
        if not self.is_enabled or array.nbytes < MIN_SHARED_BYTES:
            return None
        entry = self._entries.get(key)
        if entry is not None and _are_bitwise_equal(array, entry.array):
            return entry.array
        return self.get_live_array(key, array.copy()) if replace or entry is None else None

    def get_live_array(self, key: AttributeKey, saved: Array) -> Array:
        """Return the array to give the simulator when it restores a snapshot's `saved` array."""
        if not self.is_enabled:
            return saved.copy()
        entry = self._entries.get(key)
        if entry is None or (saved is not entry.array and saved is not entry.verified_equal):
            self.undo_writes()
            # A snapshot from another process has its own copy, which must not end the sharing.
            if entry is None or not _are_bitwise_equal(saved, entry.array):
                # An unpickled array may view immutable bytes, where no write could be reverted.
                entry = _Entry(saved if saved.flags.owndata else saved.copy(), saved.copy(), saved)
                self._entries[key] = entry
            entry.verified_equal = saved
        entry.array.flags.writeable = False
        return entry.array

    def undo_writes(self) -> bool:
        """Revert every modified array, and return whether any write has ever been detected."""
        for entry in self._entries.values() if self.is_enabled else ():
            if not _are_bitwise_equal(entry.array, entry.backup):
                self._was_written = True
                entry.array.flags.writeable = True
                entry.array[...] = entry.backup
        return self._was_written


def _are_bitwise_equal(first: Array, second: Array) -> bool:
    if first is second:
        return True
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    return np.array_equal(first.ravel().view(np.uint8), second.ravel().view(np.uint8))
