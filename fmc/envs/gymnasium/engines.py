"""Saves and restores the state that native simulation engines keep outside Python attributes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fmc.envs.atari.scoring import MIN_ROLLOVER_LOSS
from fmc.envs.gymnasium.layers import has_atari_emulator
from fmc.envs.gymnasium.mujoco_model import ModelTracker

# mjWARN_BADQPOS is followed by the warnings for velocity, acceleration and control.
_MUJOCO_INSTABILITY_WARNING_COUNT = 4
ATARI_WARMUP_STEPS = 2
"""Steps that complete a frame that the reset has left partially drawn."""


class Engine:
    """The engine of a pure Python simulator, which has no state outside its attributes.

    Attributes:
        attribute_names: The simulator's attributes that the engine saves or that are constant.
        ale: The Atari emulator, if the simulator has one.
        model_tracker: Saves the changes to a MuJoCo model, if the simulator has one.
    """

    attribute_names: tuple[str, ...] = ()
    ale: Any = None
    model_tracker: ModelTracker | None = None

    def save_state(self, core: Any) -> Any:
        """Return the native state of `core`, which may be another instance of the simulator."""
        return None

    def restore_state(self, state: Any) -> None:
        """Restore the native state."""

    def get_identity(self, state: Any) -> bytes:
        """Return a key that is equal for equal native states."""
        return b""

    def pop_instability(self) -> bool:
        """Return whether the simulation has diverged since the last call."""
        return False

    def pop_large_loss(self) -> bool:
        """Return whether the emulator may have reported a rollover since the last call."""
        return True

    @contextmanager
    def suppress_warnings(self) -> Iterator[None]:
        """Suppress the engine's own warning output."""
        yield


class MujocoEngine(Engine):
    """Saves MuJoCo's integration state, the body positions, and any changes to the model.

    The rewards of Ant and Humanoid read the body positions that the previous step computed.
    """

    attribute_names = ("model", "data", "init_qpos", "init_qvel", "observation_structure")

    def __init__(self, core: Any) -> None:
        import mujoco

        self._mujoco = mujoco
        self._model = core.model
        self._data = core.data
        self.model_tracker = ModelTracker(core.model)
        self._state_signature = mujoco.mjtState.mjSTATE_INTEGRATION
        self._state_size = mujoco.mj_stateSize(core.model, self._state_signature)
        self._xpos = core.data.xpos
        self._xipos = core.data.xipos
        start = int(mujoco.mjtWarning.mjWARN_BADQPOS)
        stop = start + _MUJOCO_INSTABILITY_WARNING_COUNT
        self._warning_counts = core.data.warning.number[start:stop]

    def save_state(self, core: Any) -> Any:
        data = core.data
        integration_state = np.empty(self._state_size)
        self._mujoco.mj_getState(self._model, data, integration_state, self._state_signature)
        state = (integration_state, data.xpos.copy(), data.xipos.copy())
        changes = self.model_tracker and self.model_tracker.save_changes(core.model)
        return (*state, changes) if changes else state

    def restore_state(self, state: Any) -> None:
        integration_state, xpos, xipos, *changes = state
        if self.model_tracker:
            self.model_tracker.restore_changes(changes[0] if changes else {})
        self._mujoco.mj_setState(self._model, self._data, integration_state, self._state_signature)
        self._xpos[:] = xpos
        self._xipos[:] = xipos

    def get_identity(self, state: Any) -> bytes:
        integration_state, _, _, *changes = state
        return integration_state.tobytes() + (repr(changes).encode() if changes else b"")

    def pop_instability(self) -> bool:
        """Read and clear the warning counters: MuJoCo resets a diverged simulation silently."""
        is_unstable = any(self._warning_counts.tolist())
        if is_unstable:
            self._warning_counts[:] = 0
        return is_unstable

    @contextmanager
    def suppress_warnings(self) -> Iterator[None]:
        """Prevent MuJoCo from writing MUJOCO_LOG.TXT to the working directory."""
        previous_handler = self._mujoco.get_mju_user_warning()
        self._mujoco.set_mju_user_warning(lambda message: None)
        try:
            yield
        finally:
            self._mujoco.set_mju_user_warning(previous_handler)


class AtariEngine(Engine):
    """Saves the emulator of a wrapped or closed-loop Atari game, and disables sticky actions."""

    attribute_names = ("ale", "_action_set", "step")

    def __init__(self, core: Any) -> None:
        self.ale = core.ale
        self.ale.setFloat("repeat_action_probability", 0.0)
        core.reset(seed=0)  # reloads the ROM, which applies the setting
        for _ in range(ATARI_WARMUP_STEPS):
            self.ale.act(core._action_set[0])
        self._has_large_loss = False
        self._step_game = core.step
        core.step = self._step_and_record_loss  # a wrapper's own penalty is not a rollover

    def pop_large_loss(self) -> bool:
        has_large_loss = self._has_large_loss
        self._has_large_loss = False
        return has_large_loss

    def save_state(self, core: Any) -> Any:
        return core.ale.cloneState(), core.ale.getRAM()

    def restore_state(self, state: Any) -> None:
        emulator_state, _ = state
        self.ale.restoreState(emulator_state)

    def get_identity(self, state: Any) -> bytes:
        _, ram = state
        return ram.tobytes()

    def _step_and_record_loss(self, action: Any) -> Any:
        result = self._step_game(action)
        self._has_large_loss |= result[1] <= -MIN_ROLLOVER_LOSS
        return result


def create_engine(core: Any) -> Engine:
    """Return the engine for an unwrapped environment."""
    if type(getattr(core, "data", None)).__name__ == "MjData":  # avoids importing mujoco
        return MujocoEngine(core)
    return AtariEngine(core) if has_atari_emulator(core) else Engine()
