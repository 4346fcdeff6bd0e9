"""Replays native actions in a Gymnasium environment."""

from collections.abc import Iterable, Iterator
from typing import Any

import gymnasium

from fmc.envs.atari.scoring import get_score_rule
from fmc.replay import ReplayStep, replay


def replay_actions(
    env: gymnasium.Env[Any, Any], seed: int | None, actions: Iterable[Any]
) -> Iterator[ReplayStep[Any]]:
    """Reset `env`, and step it until the actions run out or the episode ends.

    Args:
        env: The environment to step.
        seed: The seed of the reset.
        actions: Actions for `env.step`. Each is read just before its step, and none is read after
            the episode has ended.

    Yields:
        One `ReplayStep` for the reset, and then one per action. Its `state` is the observation.
        Its `score` is the sum of the rewards, corrected for the rollover of an Atari score counter.
    """
    score_rule = get_score_rule(env)
    raw_score = 0.0

    def apply_action(previous_observation: Any, action: Any) -> tuple[Any, float, bool]:
        nonlocal raw_score
        observation, reward, terminated, truncated, _ = env.step(action)
        points = score_rule(float(reward), raw_score)
        raw_score += float(reward)
        return observation, points, bool(terminated or truncated)

    observation, _ = env.reset(seed=seed)
    yield ReplayStep(observation, 0.0, False)
    yield from replay(apply_action, observation, actions)
