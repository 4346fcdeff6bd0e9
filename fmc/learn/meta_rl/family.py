"""Families of tasks that share their dynamics and differ in their reward function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from fmc.utils.data_validation import validate_array, validate_count, validate_instance
from fmc.utils.types import Array
from fmc.utils.validation import (
    InputError,
    validate_callable,
    validate_number,
    validate_positive_int,
)

type RewardFunction = Callable[[Array, Array, Array], Array]
"""Maps matching rows of tasks, next states and actions to `(batch,)` rewards."""
_MAX_SEED = 2**128


@dataclass(eq=False)
class Family:
    """A set of tasks with known dynamics and a reward function that depends on the task.

    A task is a vector of parameters. The functions are batched: row `i` of the result depends on
    row `i` of each argument.

    Attributes:
        name: The identifier that `LearnedPosterior.load` compares with the stored one.
        start: `(state_size,)`, the initial state.
        actions: The action space: a one-dimensional Gymnasium `Box`, or a `Discrete`.
        horizon: The number of steps per episode.
        move: The dynamics. `move(states, actions)` returns the next states.
        reward: `reward(tasks, next_states, actions)` returns the rewards that the agent observes.
        tasks: Named task sets, each `(tasks, task_size)`. `training` and `held_out` are required.
        success: The threshold that the last reward of a successful episode exceeds.
        dense: A shaped reward for planning, with the signature of `reward`. Default: `reward`.
        grid: `(tasks, task_size)`, the support of a `GridPosterior`. Default: the training tasks.
        depth: The planner's lookahead, in steps.

    Raises:
        InputError: If an argument is invalid, or a required task set is missing.
    """

    name: str
    start: Array
    actions: Any
    horizon: int
    move: Callable[[Array, Array], Array]
    reward: RewardFunction
    tasks: Mapping[str, Array]
    success: float = 0.0
    dense: RewardFunction | None = None
    grid: Array | None = None
    depth: int = 3

    def __post_init__(self) -> None:
        validate_instance("name", self.name, str)
        validate_callable("move", self.move, allow_none=False)
        validate_callable("reward", self.reward, allow_none=False)
        validate_callable("dense", self.dense)
        validate_instance("tasks", self.tasks, Mapping)
        self.success = validate_number("success", self.success)
        self.depth = validate_positive_int("depth", self.depth)
        start = validate_array("start", self.start, (...,)).ravel()
        self.start = start.astype(np.result_type(start, 1.0))  # a float dtype is preserved
        self.horizon = validate_positive_int("horizon", self.horizon)
        self.tasks = {
            name: validate_tasks(f"tasks[{name!r}]", tasks)
            for name, tasks in self.tasks.items()
            if len(validate_array(f"tasks[{name!r}]", tasks, ("tasks", ...)))
        }
        if not {"training", "held_out"} <= self.tasks.keys():
            raise InputError(
                f"tasks must have non-empty sets 'training' and 'held_out', not {list(self.tasks)}."
            )
        task_size = self.tasks["training"].shape[1]
        for name, tasks in self.tasks.items():
            validate_tasks(f"tasks[{name!r}]", tasks, task_size)
        grid = self.tasks["training"] if self.grid is None else self.grid
        self.grid = validate_tasks("grid", grid, task_size)
        is_vector_space = isinstance(self.actions, Box) and len(self.actions.shape) == 1
        if not (is_vector_space or isinstance(self.actions, Discrete)):
            raise InputError(
                f"actions must be a Discrete or a one-dimensional Box, not {self.actions!r}."
            )

    def planning_reward(self, tasks: Array, states: Array, actions: Array) -> Array:
        """Evaluate `dense` if the family has one, and `reward` otherwise.

        Args:
            tasks: `(batch, task_size)`.
            states: `(batch, state_size)`, the states after the actions.
            actions: `(batch, *action_shape)`.

        Returns:
            `(batch,)` rewards.

        Raises:
            InputError: If an argument has the wrong type or shape.
        """
        task_size = self.tasks["training"].shape[1]
        tasks = validate_array("tasks", tasks, ("batch", task_size), finite=False)
        states = validate_array("states", states, (len(tasks), len(self.start)), finite=False)
        if actions is not None:  # a reward that ignores the actions can be evaluated without them
            action_shape = (len(tasks), *self.actions.shape)
            actions = validate_array("actions", actions, action_shape, finite=False)
        return (self.dense or self.reward)(tasks, states, actions)


class Task(gymnasium.Env[Array, Any]):
    """One task of a family as a Gymnasium environment, whose observations are the states.

    Args:
        family: The dynamics and the reward function.
        task: `(task_size,)`, the parameters of the task.

    Raises:
        InputError: If `family` is not a `Family`, or `task` does not match it.
    """

    def __init__(self, family: Family, task: Array) -> None:
        validate_instance("family", family, Family)
        self.action_space = family.actions
        self.observation_space = Box(-np.inf, np.inf, family.start.shape, np.float64)
        self._family = family
        self._task_batch = validate_task("task", task, family.tasks["training"].shape[1])[None]

    def reset(
        self, *, seed: int | None = None, options: Any = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start an episode.

        Args:
            seed: The seed of `np_random`. The initial state does not depend on it.
            options: Accepted for compatibility with the Gymnasium API. A task has no options.

        Returns:
            A copy of `family.start` and an empty info dictionary.

        Raises:
            InputError: If `seed` is not an integer of at least 0.
        """
        if seed is not None:
            seed = validate_count("seed", seed, _MAX_SEED)
        super().reset(seed=seed)
        self._state_batch = self._family.start[None]
        self._step_count = 0
        return self._state_batch[0].copy(), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Apply one action.

        Args:
            action: An element of `family.actions`.

        Returns:
            The next state, the reward, `terminated` (always false), `truncated` (true after
            `family.horizon` steps) and an empty info dictionary.
        """
        action_batch = validate_array("action", action, self._family.actions.shape)[None]
        self._state_batch = self._family.move(self._state_batch.copy(), action_batch)
        self._step_count += 1
        reward = float(self._family.reward(self._task_batch, self._state_batch, action_batch)[0])
        truncated = self._step_count >= self._family.horizon
        return self._state_batch[0].copy(), reward, False, truncated, {}


def validate_tasks(name: str, tasks: Any, task_size: int | None = None) -> Array:
    """Return `tasks` as a nonempty `(tasks, task_size)` float array."""
    array = validate_array(name, tasks, ("tasks", ...))
    if array.size == 0:
        raise InputError(f"{name} must contain at least one task, not {tasks!r:.100}.")
    matrix = array.astype(float, copy=False).reshape(len(array), -1)
    if task_size not in (None, matrix.shape[1]):
        raise InputError(
            f"Each row of {name} must have {task_size} parameters, not {matrix.shape[1]}."
        )
    return matrix


def validate_task(name: str, task: Any, size: int) -> Array:
    """Return one task or hypothesis as a `(size,)` array."""
    return validate_array(name, validate_array(name, task, (...,)).ravel(), (size,))
