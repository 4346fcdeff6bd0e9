"""An environment wrapper whose reward is the gradient of the state distribution's entropy."""

from dataclasses import replace
from typing import Any

import numpy as np

from fmc.behavior.binning import Binning
from fmc.critics.visits import VisitCounter
from fmc.envs.tallied import Tallied
from fmc.spec import EnvironmentSpec
from fmc.utils.types import Array
from fmc.walkers import Transition

_SMOOTHING = 1e-3
_REPEAT_RANGE = (4, 14)  # without action repeat, consecutive random actions cancel out
_HIGH_DIMENSIONAL_REPEAT_RANGE = (2, 7)  # the joints of an articulated body must reverse sooner


def select_repeat_range(spec: EnvironmentSpec) -> tuple[int, int]:
    """Return the shortest and the longest action repeat for exploration."""
    shortest, longest = spec.action_repeat_range
    if shortest == 1 < longest:
        return _HIGH_DIMENSIONAL_REPEAT_RANGE if spec.is_high_dimensional else _REPEAT_RANGE
    return shortest, longest


class EntropyRewardEnvironment:
    """Replaces the reward of each step with −log(p + σ), shifted so that it is zero at p = 1.

    p is the probability of the step's bin, and σ is a smoothing constant.

    Args:
        environment: The simulator.
        spec: Its description.
        binning: Maps observations to bins.
        distribution: The probability of each bin. Later updates take effect.

    Attributes:
        spec: The description of this wrapper.
    """

    def __init__(
        self, environment: Any, spec: EnvironmentSpec, binning: Binning, distribution: VisitCounter
    ) -> None:
        self.action_space = environment.action_space
        self.spec = replace(
            spec,
            objective_count=1,
            tally_count=0,
            has_play=False,
            has_state_codec=False,
            action_repeat_range=select_repeat_range(spec),
        )
        self._environment = environment
        self._binning = binning
        self._distribution = distribution
        self._tallied = Tallied(environment, self._compute_step_rewards)

    def reset(self) -> Transition:
        """Return the start, with a reward of zero."""
        return self._environment.reset()._replace(rewards=np.zeros(1))

    def step(self, states: Array, actions: Array, repeats: Array) -> Transition:
        """Step the simulator. A NaN reward, which signals a fault, is preserved."""
        outcome = self._tallied.step(states, actions, repeats)
        task_rewards, entropy_rewards = outcome.rewards.T
        return outcome._replace(rewards=np.where(np.isnan(task_rewards), np.nan, entropy_rewards))

    def replay_costs(self, states: Array) -> Array:
        """Return the steps needed to restore each state. Valid if `spec.has_replay_costs`."""
        return self._environment.replay_costs(states)

    def _compute_step_rewards(self, observations: Array) -> Array:
        probabilities = self._distribution[self._binning.compute_keys(observations)]
        return np.log((1 + _SMOOTHING) / (probabilities + _SMOOTHING))[:, None]
