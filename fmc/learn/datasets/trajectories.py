"""Recording of one episode, from a policy or from a sequence of planned actions."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from fmc.envs.atari.scoring import get_score_rule
from fmc.replay import replay
from fmc.utils.validation import InputError

type Env = gymnasium.Env[Any, Any]
type Actor = Callable[[Any], Any]
"""A policy that maps one observation to one action."""


class Step(NamedTuple):
    """An action and the result of `env.step` for it."""

    action: Any
    observation: Any
    reward: float
    terminated: bool
    truncated: bool

    @property
    def done(self) -> bool:
        return self.terminated or self.truncated


class Trajectory(NamedTuple):
    """One episode: the seed and the result of `env.reset`, and at least one step."""

    seed: int
    initial_observation: Any
    steps: list[Step]

    @property
    def score(self) -> float:
        return sum(step.reward for step in self.steps)


def record_policy(env: Env, seed: int, actor: Actor) -> Trajectory:
    """Reset `env` with `seed`, and follow `actor` until the episode ends."""
    initial_observation = deepcopy(env.reset(seed=seed)[0])
    observation = deepcopy(initial_observation)
    steps: list[Step] = []
    while not (steps and steps[-1].done):
        step, observation = _apply_action(env, actor(observation))
        steps.append(step)
    return Trajectory(seed, initial_observation, _correct_rewards(env, steps))


def record_actions(env: Env, seed: int, actions: Iterable[Any]) -> Trajectory:
    """Reset `env` with `seed`, and replay `actions`.

    If the actions end before the episode does, which happens when a plan exhausts its budget, the
    last step is marked as truncated.
    """
    initial_observation = deepcopy(env.reset(seed=seed)[0])
    steps: list[Step] = []

    def record_step(_: None, action: Any) -> tuple[None, float, bool]:
        step = _apply_action(env, action)[0]
        steps.append(step)
        return None, step.reward, step.done

    results = list(replay(record_step, None, actions))
    if not results:
        raise InputError("budget is too small to plan one step.")
    if not results[-1].done:
        steps[-1] = steps[-1]._replace(truncated=True)
    return Trajectory(seed, initial_observation, _correct_rewards(env, steps))


def _correct_rewards(env: Env, steps: list[Step]) -> list[Step]:
    """Return `steps` with the points earned as rewards, also where an Atari counter rolls over."""
    score_rule = get_score_rule(env)
    raw_score = 0.0
    corrected_steps = []
    for step in steps:
        corrected_steps.append(step._replace(reward=score_rule(step.reward, raw_score)))
        raw_score += step.reward
    return corrected_steps


def _apply_action(env: Env, action: Any) -> tuple[Step, Any]:
    """Return the step to store, and the observation as an object that a policy may modify."""
    action = _cast_action(env.action_space, action)
    observation, reward, terminated, truncated, _ = env.step(action)
    step = Step(
        deepcopy(action), deepcopy(observation), float(reward), bool(terminated), bool(truncated)
    )
    return step, observation


def _cast_action(space: gymnasium.Space[Any], action: Any) -> Any:
    """Cast `action` to the stored dtype, so that a replay of the dataset applies the same value."""
    if space.shape is None:
        return action
    cast_action = np.asarray(action).astype(space.dtype)[()]
    if not (space.contains(cast_action) and np.allclose(cast_action, action)):
        raise InputError(f"The policy's action {action!r:.100} is not in {space}.")
    return cast_action
