"""Temporally extended epsilon-greedy exploration (Dabney et al., arXiv 2006.01782)."""

from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np

from fmc.learn.datasets.trajectories import Actor

MEAN_ACTION_REPEAT = 8
_NOISE_STREAM = 1  # separates this generator from others that use the episode's seed


class NoisyActor:
    """Replaces a fraction of an actor's actions with repeated random actions.

    A planner corrects a single random step immediately, so each random action is repeated for a
    geometrically distributed number of steps, with mean `MEAN_ACTION_REPEAT`.

    Args:
        actor: The policy for the other steps. With `None`, every action is random.
        noise: The expected fraction of steps with a random action.
        action_space: The space to sample from. Its own generator is not advanced.
        seed: The seed of the episode.
    """

    def __init__(
        self, actor: Actor | None, noise: float, action_space: gymnasium.Space[Any], seed: int
    ) -> None:
        self._actor = actor
        self._rng = np.random.default_rng([seed, _NOISE_STREAM])
        self._action_space = deepcopy(action_space)
        self._action_space.seed(int(self._rng.integers(2**31)))
        # Solves noise = epsilon * repeat / (epsilon * repeat + 1 - epsilon) for epsilon.
        self._epsilon = noise / (noise + MEAN_ACTION_REPEAT * (1 - noise))
        self._random_action: Any = None
        self._remaining_repeats = 0

    def __call__(self, observation: Any) -> Any:
        if self._remaining_repeats == 0:
            is_random = self._rng.random() < self._epsilon
            if self._actor is not None and not is_random:
                return self._actor(observation)
            self._random_action = self._action_space.sample()
            self._remaining_repeats = self._rng.geometric(1 / MEAN_ACTION_REPEAT)
        self._remaining_repeats -= 1
        return self._random_action
