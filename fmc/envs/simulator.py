"""Adapts a `step(state, action)` function to the `Environment` protocol."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from numbers import Integral
from typing import Any

import cloudpickle
import numpy as np
from gymnasium import spaces

from fmc import distances
from fmc.envs.legal_actions import Legal
from fmc.envs.spaces import ActionCodec, hash_bytes, make_object_array
from fmc.utils.types import Array
from fmc.utils.validation import InputError, validate_callable, validate_flag, validate_positive_int
from fmc.walkers import Transition


class Simulator:
    """An `Environment` defined by a function `step(state, action) -> (state, reward, done)`.

    Args:
        step: The transition function. It receives a copy of the state, which it may modify.
        start: The initial state.
        actions: The number of actions; a list of actions; a Gymnasium space; or a function that
            returns a state's legal actions. A state with no legal action ends the episode.
        batched: Whether `step` takes and returns arrays with a leading batch axis.
        observe: Converts a state (a batch of states, if `batched`) to the numbers that distances
            and critics receive. Default: the state itself if it is numeric, otherwise its hash.

    Raises:
        InputError: If an argument has none of the forms above.
    """

    def __init__(
        self,
        step: Callable[[Any, Any], tuple[Any, Any, Any]],
        start: Any,
        actions: Any,
        batched: bool = False,
        observe: Callable[[Any], Any] | None = None,
    ) -> None:
        validate_callable("step", step, allow_none=False)
        validate_callable("observe", observe)
        batched = validate_flag("batched", batched)
        self._step_function = step
        self._initial_state = start
        self._is_batched = batched
        self._observe = observe
        self._hashes_states = not batched and observe is None and not _is_numeric(start)
        self._get_legal_actions: Callable[[Any], Any] | None = None
        self.actions: ActionCodec | None = None
        if isinstance(actions, Integral):
            actions = spaces.Discrete(validate_positive_int("actions", actions))
        if isinstance(actions, spaces.Space):
            self.actions = ActionCodec(actions)
        elif callable(actions):
            self._get_legal_actions = actions
            self.policy = Legal(actions)
        elif isinstance(actions, Sequence | np.ndarray) and len(actions):
            self.policy = Legal(lambda state: actions)
        else:
            raise InputError(
                f"actions must be a number, a list, a space or a function, not {actions!r}."
            )
        self.action_space = None if self.actions is None else self.actions.space
        self.tabular = self.reset().observations.dtype.kind != "f"
        self.distance = distances.hamming if self.tabular else distances.standardized

    def reset(self) -> Transition:
        """Return the initial state, as a batch of one."""
        return self.at(self._initial_state)

    def at(self, state: Any) -> Transition:
        """Return a batch of one walker in a given state.

        Args:
            state: One state, without a batch axis. It is copied.

        Returns:
            A transition with zero reward, which is `done` if the state has no legal action.
        """
        if self._is_batched:
            states = np.array(state)[None]
        else:
            states = make_object_array([_copy_state(state)])
        observations = self._compute_observations(states)
        return Transition(states, observations, np.zeros(1), None, self._find_dead_ends(states))

    def step(self, states: Array, actions: Array, repeats: Array) -> Transition:
        """Apply `actions[i]` to `states[i]`, `repeats[i]` times or until the episode ends.

        Args:
            states: `(batch, ...)` states.
            actions: `(batch, ...)` actions.
            repeats: `(batch,)` action repeats.

        Returns:
            The batch's transition. A finished episode is both `dead` and `done`.

        Raises:
            InputError: If the step function's result has the wrong structure or shape.
        """
        states, rewards, done = self._step_once(states, actions)
        steps = np.ones(len(states), np.int64)
        while (rows := np.flatnonzero((steps < repeats) & ~done)).size:
            states[rows], step_rewards, done[rows] = self._step_once(states[rows], actions[rows])
            rewards[rows] += step_rewards
            steps[rows] += 1
        return Transition(states, self._compute_observations(states), rewards, done, done, steps)

    def play(self, states: Array, plans: Array) -> Transition:
        """Apply a sequence of actions to each state, and observe only the final states.

        Args:
            states: `(batch, ...)` states.
            plans: `(batch, steps, ...)` actions. A plan stops at `done` or at a NaN reward.

        Returns:
            The transition to the end of each plan, with the summed rewards.

        Raises:
            InputError: If the step function's result has the wrong structure or shape.
        """
        states, rewards, done = self._step_once(states, plans[:, 0])
        steps = np.ones(len(states), np.int64)
        for step_index in range(1, plans.shape[1]):
            is_active = ~(done | np.isnan(rewards))
            if not is_active.any():
                break
            rows = slice(None) if is_active.all() else is_active  # a slice avoids copies
            successors, step_rewards, done[rows] = self._step_once(
                states[rows], plans[rows, step_index]
            )
            states = states.astype(np.result_type(states, successors), copy=False)
            states[rows] = successors
            rewards[rows] += step_rewards
            steps[rows] += 1
        return Transition(states, self._compute_observations(states), rewards, done, done, steps)

    def identity(self, state: Any) -> bytes:
        """Return a key that is equal for equal states."""
        if self._is_batched or _is_numeric(state):
            return np.asarray(state).tobytes()
        return cloudpickle.dumps(state)

    def _step_once(self, states: Array, actions: Array) -> tuple[Array, Array, Array]:
        """Return the successor states, the rewards and the done flags of one step."""
        result = self._call_step_function(states, actions)
        if not _is_triple(result):
            raise InputError(f"step must return (state, reward, done), not {result!r:.200}.")
        successors = np.asarray(result[0]) if self._is_batched else make_object_array(result[0])
        rewards = np.array(result[1], float)
        done = np.array(result[2], bool)
        batch_size = len(states)
        if (
            len(successors) != batch_size
            or rewards.shape != (batch_size,)
            or done.size not in (1, batch_size)
        ):
            raise InputError(
                f"For {batch_size} states, step returned {len(successors)} states, rewards of "
                f"shape {rewards.shape} and done flags of shape {done.shape}."
            )
        return successors, rewards, done | self._find_dead_ends(successors)

    def _call_step_function(self, states: Array, actions: Array) -> Any:
        """Return the batch's `(states, rewards, done)`, or else the function's invalid result."""
        codec = self.actions
        if self._is_batched:
            native_actions = codec.decode_to_array(actions) if codec else np.array(actions.tolist())
            return self._step_function(states.copy(), native_actions)
        native_actions = codec.decode_actions(actions) if codec else actions
        results = [
            self._step_function(_copy_state(state), action)
            for state, action in zip(states, native_actions, strict=True)
        ]
        return tuple(zip(*results, strict=True)) if _is_triple(results[0]) else results[0]

    def _find_dead_ends(self, states: Array) -> Array:
        """Return the mask of the states that have no legal action."""
        if self._get_legal_actions is None:
            return np.zeros(len(states), bool)
        return np.array([len(self._get_legal_actions(state)) == 0 for state in states])

    def _compute_observations(self, states: Array) -> Array:
        if self._is_batched:
            observations = self._observe(states) if self._observe else states
            return np.asarray(observations).reshape(len(states), -1)
        if self._observe:
            return np.array([np.ravel(self._observe(state)) for state in states])
        if self._hashes_states:
            return np.array([[hash_bytes(cloudpickle.dumps(state))] for state in states])
        try:
            return np.array(states.tolist()).reshape(len(states), -1)
        except ValueError:
            raise InputError("The states differ in size, so pass observe= as well.") from None


def _is_triple(result: Any) -> bool:
    return isinstance(result, tuple) and len(result) == 3


def _is_numeric(state: Any) -> bool:
    try:
        array = np.asarray(state)
    except ValueError:  # a ragged sequence
        return False
    return array.dtype.kind in "biuf" and array.size > 0


def _copy_state(state: Any) -> Any:
    """Return a deep copy of `state`, or `state` itself if it is immutable."""
    if isinstance(state, int | float | str | bytes | tuple | frozenset):
        with suppress(TypeError):
            hash(state)  # raises if a nested value is mutable
            return state
    return deepcopy(state)
