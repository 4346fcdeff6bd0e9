"""An environment wrapper that sums a function of every observation along each walker's path."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from fmc.envs.gymnasium.api_check import Steppable, validate_api
from fmc.envs.gymnasium.environment import Gym
from fmc.utils.types import Array
from fmc.utils.validation import InputError, validate_callable
from fmc.walkers import Transition


class Tallied:
    """Appends per-step statistics of the observations to an environment's rewards.

    Rewards are `(batch, 1 + tallies)`: the environment's reward, and then the sum of
    `tally(observations)` over the steps of the move. The path sums are therefore the later columns
    of `walkers.cum_rewards`, which cloning copies. The swarm gives those columns no weight.

    If a restore costs simulator steps, only the last observation of a move is tallied, multiplied
    by the move's step count. Other attributes are forwarded, except `play`, which has no tallies.

    Args:
        environment: The environment to wrap.
        tally: Maps `(batch, features)` observations to `(batch, tallies)` values.

    Attributes:
        environment: The wrapped environment.
        tallies: The number of appended reward columns.

    Raises:
        InputError: If `environment` is not an `Environment`, or `tally` returns another shape.
    """

    def __init__(self, environment: Any, tally: Callable[[Array], Array]) -> None:
        validate_callable("tally", tally, allow_none=False)
        validate_api("environment", environment)
        if isinstance(environment, gymnasium.Env | type) or not isinstance(environment, Steppable):
            raise InputError(
                "environment must be an Environment, such as fmc.envs.Gym(env), "
                f"not {environment!r:.100}."
            )
        self.environment: Any = environment
        shape = np.shape(tally(self.environment.reset().observations))
        if len(shape) != 2 or shape[0] != 1:
            raise InputError(f"tally must return the shape (1, tallies) for one row, not {shape}.")
        self.tallies = shape[1]
        self._tally = tally
        self._has_replay_costs = hasattr(environment, "replay_costs")

    def __getattr__(self, name: str) -> Any:
        if name in ("environment", "play"):  # `environment` is unset during unpickling
            raise AttributeError(name)
        return getattr(self.environment, name)

    def reset(self) -> Transition:
        """Return the initial state, as a batch of one whose tallies are zero."""
        start = self.environment.reset()
        score = start.rewards.reshape(1, -1)[:, :1]
        return start._replace(rewards=np.pad(score, ((0, 0), (0, self.tallies))))

    def step(self, states: Array, actions: Array, repeats: Array) -> Transition:
        """Apply `actions[i]` to `states[i]`, `repeats[i]` times.

        Args:
            states: `(batch, ...)` states.
            actions: `(batch, ...)` actions.
            repeats: `(batch,)` action repeats.

        Returns:
            The batch's transition, with `(batch, 1 + tallies)` rewards.
        """
        if self._has_replay_costs:
            return self._tally_last_observation(states, actions, repeats)
        if isinstance(self.environment, Gym):
            return self._tally_trace(states, actions, repeats)
        return self._tally_single_steps(states, actions, repeats)

    def _tally_trace(self, states: Array, actions: Array, repeats: Array) -> Transition:
        """Use `Gym.traced`, which observes every step without saving a state after each."""
        transition, observations = self.environment.traced(states, actions, repeats)
        first_rows = np.cumsum(transition.steps) - transition.steps
        sums = np.add.reduceat(self._tally(observations), first_rows)
        return transition._replace(rewards=np.column_stack([transition.rewards, sums]))

    def _tally_single_steps(self, states: Array, actions: Array, repeats: Array) -> Transition:
        ones = np.ones(len(states), np.int64)
        first_step = self._tally_last_observation(states, actions, ones)
        total: Any = Transition._make(map(np.array, first_step))  # copies, to update in place
        while (is_active := (total.steps < repeats) & ~(total.dead | total.done)).any():
            rows = np.flatnonzero(is_active)
            latest: Any = self._tally_last_observation(
                total.states[rows], actions[rows], ones[rows]
            )
            latest = latest._replace(
                rewards=total.rewards[rows] + latest.rewards, steps=total.steps[rows] + 1
            )
            for field, values in zip(total, latest, strict=True):
                field[rows] = values
        return total

    def _tally_last_observation(self, states: Array, actions: Array, repeats: Array) -> Transition:
        batch_size = len(states)
        transition = self.environment.step(states, actions, repeats)
        steps = repeats if transition.steps is None else transition.steps
        scores = transition.rewards.reshape(batch_size, -1)[:, :1]
        sums = self._tally(transition.observations) * steps[:, None]
        return Transition(
            transition.states,
            transition.observations,
            np.hstack([scores, sums]),
            np.zeros(batch_size, bool) if transition.dead is None else transition.dead,
            np.zeros(batch_size, bool) if transition.done is None else transition.done,
            steps,
        )
