"""The states that a `Planner` expects after its last action, and how often they do not occur."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fmc.planning.controllers.protocol import Decision
from fmc.utils.types import Array
from fmc.walkers import Transition

_MISPREDICTION_UPDATE_RATE = 0.25
_MAX_MISPREDICTION_RATE = 0.7  # above this, a tree that is kept between decisions is of no use


class OutcomePredictions:
    """Matches each real state with the simulated outcomes of the action that led to it.

    A match supplies the observation that the caller may have omitted, and lets a controller keep
    its tree.

    Args:
        get_state_key: Returns bytes that are equal for equal states.

    Attributes:
        misprediction_rate: The moving average of the fraction of decisions with no match.
    """

    def __init__(self, get_state_key: Callable[[Any], bytes]) -> None:
        self.misprediction_rate = 0.0
        self._get_state_key = get_state_key
        self._observations: dict[bytes, Array] = {}  # by the key of a possible next state
        self._reward: Array | None = None
        self._previous_remaining_steps: int | None = None

    @property
    def is_unreliable(self) -> bool:
        """Whether most of the recent predictions have failed."""
        return self.misprediction_rate > _MAX_MISPREDICTION_RATE

    def match_decision(self, decision: Decision) -> Decision:
        """Return `decision` with the predicted reward and observation, if its state matches."""
        remaining_steps = decision.remaining_steps
        if remaining_steps is not None and remaining_steps + 1 != self._previous_remaining_steps:
            return decision  # an equal state at another time is not the predicted one
        root = decision.root
        observations = self._observations.get(self._get_state_key(root.states[0]))
        if observations is None:
            return decision
        if not decision.is_observed:
            root = root._replace(observations=observations)
        return replace(decision, root=root, is_observed=True, previous_reward=self._reward)

    def record_decision(self, decision: Decision) -> None:
        """Update the rate with a result of `match_decision`, and discard the predictions."""
        error = 1.0 if self._observations and decision.previous_reward is None else 0.0
        self.misprediction_rate += _MISPREDICTION_UPDATE_RATE * (error - self.misprediction_rate)
        self._observations = {}
        self._previous_remaining_steps = decision.remaining_steps

    def add_outcomes(self, outcome: Transition, sampled_outcomes: Transition | None) -> None:
        """Predict `outcome`, a batch of one, or any of `sampled_outcomes`."""
        self._reward = outcome.rewards
        for states, observations, *_ in filter(None, [outcome, sampled_outcomes]):
            for state, observation in zip(states, observations, strict=True):
                self._observations[self._get_state_key(state)] = observation[None]
