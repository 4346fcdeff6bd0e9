"""The interface of a closed-loop algorithm, and the records that it receives and returns."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from fmc.budget import SimulationBudget
from fmc.planning.options import EngineOptions
from fmc.protocols import ValueCritic
from fmc.spec import EnvironmentSpec, count_restore_steps
from fmc.swarm import Move, Swarm
from fmc.utils.types import Array
from fmc.walkers import Transition, Walkers, fill_defaults

MAX_DECISION_BUDGET = 10_000_000
"""The limit for one decision, which keeps every action sequence that it evaluates."""


@dataclass(frozen=True)
class ControllerConfig:
    """What stays the same from one decision to the next.

    Attributes:
        environment: The simulator.
        spec: Its description.
        rng: The generator.
        options: The user's engine settings.
        depth: The user's number of steps to look ahead, if given.
    """

    environment: Any
    spec: EnvironmentSpec
    rng: np.random.Generator
    options: EngineOptions
    depth: int | None = None

    def estimate_returns(self, walkers: Walkers) -> Array:
        """Return the scores, plus the future reward if the critic is a value function."""
        return walkers.scores if self._value_critic is None else self._value_critic.returns(walkers)

    def count_restore_steps(self, states: Array) -> int:
        return count_restore_steps(self.environment, self.spec, states)

    def simulate_move(self, budget: SimulationBudget, move: Move) -> Any:
        """Apply `move`, charge `budget`, and return a `Transition` with every field set."""
        restore_steps = self.count_restore_steps(move.states)
        outcome = fill_defaults(self.environment.step(*move), move.repeats)
        return _charge_outcome(budget, outcome, restore_steps)

    def simulate_step(self, budget: SimulationBudget, states: Array, actions: Array) -> Any:
        """The same as `simulate_move`, for one step."""
        return self.simulate_move(budget, Move(states, actions, np.ones(len(states), int)))

    def simulate_sequences(self, budget: SimulationBudget, states: Array, sequences: Array) -> Any:
        """The same as `simulate_move`, for `(batch, steps, ...)` actions, if `spec.has_play`."""
        restore_steps = self.count_restore_steps(states)
        outcome = fill_defaults(self.environment.play(states, sequences))
        return _charge_outcome(budget, outcome, restore_steps)

    @cached_property
    def _value_critic(self) -> ValueCritic | None:
        return self.options.critic if isinstance(self.options.critic, ValueCritic) else None


def _charge_outcome(budget: SimulationBudget, outcome: Any, restore_steps: int) -> Any:
    budget.charge_steps(
        restore_steps + int(outcome.steps.sum()), int(np.isnan(outcome.rewards).sum())
    )
    return outcome


@dataclass(frozen=True)
class Decision:
    """The input of one decision.

    Attributes:
        root: The current state, as a batch of one.
        remaining_steps: The steps until the episode's time limit, if it has one.
        budget: The budget of this decision.
        is_observed: Whether `root.observations` belongs to the current state.
        previous_reward: The reward of the last action, if it led to `root` as predicted.
        has_mispredicted: Whether the real environment has ever departed from a prediction.
    """

    root: Transition
    remaining_steps: int | None
    budget: SimulationBudget
    is_observed: bool = True
    previous_reward: Array | None = None
    has_mispredicted: bool = False

    def clip_depth(self, depth: float) -> int:
        """Return `depth` as an integer of at least 1, within the episode and the budget."""
        return max(1, int(min(depth, self.remaining_steps or math.inf, self.budget.limit)))


class ActionChoice(NamedTuple):
    """The result of one decision.

    Attributes:
        action: A batch of one.
        sampled_outcomes: States that the search saw `action` lead to, in a stochastic simulator.
    """

    action: Array
    sampled_outcomes: Transition | None = None


class Controller(Protocol):
    """A closed-loop algorithm. It spends no more than `decision.budget` in either method."""

    @property
    def swarm(self) -> Swarm | None:
        """The swarm of the last decision, if the algorithm has one."""

    def select_action(self, decision: Decision) -> ActionChoice:
        """Return the action to take in `decision.root`."""

    def estimate_action_values(self, decision: Decision, actions: Array) -> Array:
        """Return the value of each of the discrete `actions`, or NaN if the budget is too small."""
