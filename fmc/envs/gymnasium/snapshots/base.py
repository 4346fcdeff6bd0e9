"""The interface of a snapshot strategy."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import cloudpickle
import numpy as np

from fmc.envs.generator_watch import GeneratorWatch
from fmc.envs.gymnasium.engines import Engine
from fmc.envs.gymnasium.layers import get_stateful_layers
from fmc.envs.gymnasium.shared_arrays import SharedArrays


class Snapshots(ABC):
    """Saves and restores the state of `env`.

    Args:
        env: The private copy of the user's environment.
        uses_global_rng: Whether it draws from NumPy's or Python's global generator.

    Attributes:
        description: The strategy's name in error messages.
        core: The unwrapped environment.
        engine: The handler of the state that lies outside Python attributes.
        shared_arrays: The large arrays that snapshots share.
        generator_watch: Receives the generators that a closed-loop restore creates.
        closed_loop_rng: If set, the environment draws from this generator, and snapshots neither
            store nor restore any generator's state.
    """

    description: ClassVar[str]

    def __init__(self, env: Any, uses_global_rng: bool) -> None:
        self.env = env
        self.core = env.unwrapped
        self.uses_global_rng = uses_global_rng
        self.engine = Engine()
        self.shared_arrays = SharedArrays()
        self.generator_watch = GeneratorWatch()
        self.closed_loop_rng: np.random.Generator | None = None

    @abstractmethod
    def save(self, source: Any = None) -> Any:
        """Return the state of `source`, the environment that `env` copies; by default, of `env`."""

    @abstractmethod
    def restore_state(self, state: Any) -> None:
        """Put `env` in `state`."""

    def save_successor(self, state: Any, action: Any, step_count: int) -> Any:
        """Return the state of `env`, which has just repeated `action` from `state`."""
        return self.save()

    def compute_state_key(self, state: Any) -> bytes:
        """Return a key that is equal for equal states, ignoring generators and time limits."""
        return cloudpickle.dumps(state)

    def run_with_copy_on_write[Result](
        self, function: Callable[..., Result], *arguments: Any
    ) -> Result:
        """Return `function(*arguments)`. If it writes to a shared array, unshare them and retry."""
        shared_arrays = self.shared_arrays
        try:
            result = function(*arguments)
            if not (shared_arrays.is_in_use and shared_arrays.undo_writes()):
                return result
        except Exception:
            # Any exception may be caused by a read-only array. Another cause recurs in the retry.
            if not shared_arrays.is_in_use:
                raise
            shared_arrays.undo_writes()
        self.stop_sharing_arrays()
        return function(*arguments)

    def stop_sharing_arrays(self) -> None:
        """Give the simulator writable copies of the shared arrays, now and at every restore."""
        self.shared_arrays.is_enabled = False
        for layer in get_stateful_layers(self.env):
            attributes = vars(layer)
            for name, value in attributes.items():
                if value in self.shared_arrays:
                    attributes[name] = value.copy()
