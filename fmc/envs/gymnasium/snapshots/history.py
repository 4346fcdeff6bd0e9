"""Snapshots that store the action history, and restore a state by replaying it from the reset."""

from typing import Any, NamedTuple

from fmc.envs import global_random
from fmc.envs.gymnasium.layers import Recorded, get_all_layers
from fmc.envs.gymnasium.snapshots.base import Snapshots


class History(NamedTuple):
    """The path to a state.

    Attributes:
        reset_kwargs: The arguments of `reset`.
        moves: Each native action, with its repeat count.
        step_count: The sum of the repeat counts.
    """

    reset_kwargs: dict[str, Any]
    moves: tuple[tuple[Any, int], ...]
    step_count: int


class ReplaySnapshots(Snapshots):
    """Works for any deterministic simulator, but a restore costs every step since the reset."""

    description = "replaying from its seed"

    def __init__(self, env: Any, uses_global_rng: bool, seed: int) -> None:
        super().__init__(env, uses_global_rng)
        self._initial_state = History({"seed": seed}, (), 0)
        self._current_state: History | None = None

    def get_replay_cost(self, state: History) -> int:
        """Return the number of simulator steps that `restore_state(state)` would take."""
        return 0 if self._can_skip_replay(state) else state.step_count

    def save(self, source: Any = None) -> History:
        """Return the history that a `Recorded` wrapper of `source` holds, or else the empty one."""
        for layer in () if source is None else get_all_layers(source):
            if isinstance(layer, Recorded) and layer.reset_kwargs is not None:
                moves = tuple((action, 1) for action in layer.history)
                return History(layer.reset_kwargs, moves, len(moves))
        return self._initial_state

    def restore_state(self, state: History) -> None:
        if not self._can_skip_replay(state):
            self.env.reset(**state.reset_kwargs)
            # No reward or termination is read here, and this loop dominates the search's time.
            for action, repeat_count in state.moves:
                for _ in range(repeat_count):
                    self.env.step(action)
            if self.closed_loop_rng is not None:
                self.core.np_random = self.closed_loop_rng
                if self.uses_global_rng:
                    global_random.set_seed(global_random.draw_seed(self.closed_loop_rng))
        self._current_state = None

    def save_successor(self, state: History, action: Any, step_count: int) -> History:
        moves = (*state.moves, (action, step_count))
        self._current_state = History(state.reset_kwargs, moves, state.step_count + step_count)
        return self._current_state

    def _can_skip_replay(self, state: History) -> bool:
        # In open loop the cost must not depend on which worker stepped the state last.
        return self.closed_loop_rng is not None and state is self._current_state
