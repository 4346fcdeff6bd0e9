"""Isolates simulators that draw from NumPy's or Python's global random generator."""

import ctypes
import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

# ruff: noqa: NPY002

_SEED_LIMIT = 2**31
_MT19937_STATE_BYTES = 625 * 4  # 624 words and the position

type GlobalState = tuple[Any, Any]
"""The states of NumPy's and of Python's global generator."""


def get_state() -> GlobalState:
    """Return the state of both global generators."""
    return np.random.get_state(legacy=False), random.getstate()


def set_state(state: GlobalState) -> None:
    """Restore both global generators."""
    numpy_state, python_state = state
    np.random.set_state(numpy_state)
    random.setstate(python_state)


def set_seed(seed: int) -> None:
    """Seed both global generators."""
    np.random.seed(seed)
    random.seed(seed)


def draw_seed(rng: np.random.Generator) -> int:
    """Draw a seed that `set_seed` and `gymnasium.Env.reset` accept."""
    return int(rng.integers(_SEED_LIMIT))


@contextmanager
def use_temporary_seed(seed: int) -> Iterator[None]:
    """Seed both global generators, and restore their previous state on exit."""
    previous_state = get_state()
    set_seed(seed)
    try:
        yield
    finally:
        set_state(previous_state)


def restore_if_changed(previous_state: GlobalState) -> bool:
    """Restore `previous_state`, and return whether either generator had left it."""
    numpy_state, python_state = get_state()
    numpy_changed = pickle.dumps(numpy_state) != pickle.dumps(previous_state[0])
    has_changed = numpy_changed or python_state != previous_state[1]
    if has_changed:
        set_state(previous_state)
    return has_changed


class GlobalStateGuard:
    """A reusable context that restores the global generators, cheaply enough for every batch.

    Attributes:
        has_changed: Whether either generator was used within the last `with` block.
    """

    def __init__(self) -> None:
        self.has_changed = False
        self._numpy_memory: bytes | None = None
        self._numpy_state: Any = None
        self._python_state: Any = None

    def __enter__(self) -> None:
        memory = _read_numpy_memory()
        if memory is None or memory != self._numpy_memory:
            self._numpy_state = np.random.get_state(legacy=False)
            # A draw of the cached normal variate would leave the bit generator unchanged.
            self._numpy_memory = None if self._numpy_state["has_gauss"] else memory
        self._python_state = random.getstate()

    def __exit__(self, *exception_info: object) -> None:
        is_unchanged = (
            self._numpy_memory is not None
            and _read_numpy_memory() == self._numpy_memory
            and random.getstate() == self._python_state
        )
        state = (self._numpy_state, self._python_state)
        self.has_changed = not is_unchanged and restore_if_changed(state)


def _read_numpy_memory() -> bytes | None:
    """Return the bytes of NumPy's default bit generator, 30 times as fast as `get_state`."""
    bit_generator = np.random.get_bit_generator()
    if not isinstance(bit_generator, np.random.MT19937):
        return None
    return ctypes.string_at(bit_generator.ctypes.state_address, _MT19937_STATE_BYTES)
