"""Snapshots that call the user's `save` and `restore` functions."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import cloudpickle

from fmc.envs.gymnasium.snapshots.attributes import AttributeSnapshots, AttributeState
from fmc.envs.gymnasium.snapshots.base import Snapshots

type SaveFunction = Callable[[Any], Any]
type RestoreFunction = Callable[[Any, Any], Any]


class CustomState(NamedTuple):
    """The result of the user's `save`, and the attributes of the wrappers."""

    core: Any
    wrappers: AttributeState


class CustomSnapshots(Snapshots):
    """The user's functions handle the unwrapped environment. Wrappers' attributes are copied."""

    description = "your save and restore"

    def __init__(
        self, env: Any, uses_global_rng: bool, save: SaveFunction, restore: RestoreFunction
    ) -> None:
        super().__init__(env, uses_global_rng)
        self._save_core = save
        self._restore_core = restore
        self._wrapper_snapshots = AttributeSnapshots(env, uses_global_rng, include_core=False)
        self.generator_watch = self._wrapper_snapshots.generator_watch

    def stop_tracking_model(self) -> None:
        """Leave a MuJoCo model to the user's functions."""
        self._wrapper_snapshots.engine.model_tracker = None

    def save(self, source: Any = None) -> CustomState:
        self._wrapper_snapshots.closed_loop_rng = self.closed_loop_rng
        core_state = deepcopy(self._save_core(self.core if source is None else source.unwrapped))
        return CustomState(core_state, self._wrapper_snapshots.save(source))

    def restore_state(self, state: CustomState) -> None:
        self._restore_core(self.core, deepcopy(state.core))
        self._wrapper_snapshots.closed_loop_rng = self.closed_loop_rng
        self._wrapper_snapshots.restore_state(state.wrappers)

    def compute_state_key(self, state: CustomState) -> bytes:
        return cloudpickle.dumps(state.core) + self._wrapper_snapshots.compute_state_key(
            state.wrappers
        )
