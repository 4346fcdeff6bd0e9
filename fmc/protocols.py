"""The five replaceable parts of a swarm, and the optional capabilities of a critic."""

from typing import Any, Protocol, runtime_checkable

import numpy as np

from fmc.utils.types import Array
from fmc.walkers import Ancestors, Candidates, Transition, Walkers


class Environment(Protocol):
    """A batched simulator whose `step` is a pure function.

    These attributes are optional. `policy` and `distance` are the defaults for a swarm. `holds` is
    the shortest and the longest action repeat for a planner. `horizon` is the episode's time limit.
    `replay_costs(states)` returns the steps needed to restore each state, which budgets count.

    States that are objects are stored as their paths, unless the environment has
    `encode_state(state)` and `decode_state(data)` for plain data, and a `state_format` string that
    changes whenever older data becomes invalid.
    """

    @property
    def action_space(self) -> Any:
        """A Gymnasium `Discrete` or `Box`, or None if only `policy` can propose actions."""

    def reset(self) -> Transition:
        """Return the start, as a batch of one."""

    def step(self, states: Array, actions: Array, repeats: Array) -> Transition:
        """Apply `actions[i]` to `states[i]`, `repeats[i]` times, leaving `states` unchanged."""


class Policy(Protocol):
    """The perturbation phase: proposes a move for each walker."""

    def __call__(self, walkers: Walkers, rng: np.random.Generator, /) -> tuple[Array, Array | int]:
        """Return `(batch, ...)` actions and their repeats: `(batch,)`, or one number for all."""


class Distance(Protocol):
    """The distance phase: measures how much two walkers differ."""

    def __call__(self, observations: Array, others: Array, /) -> Array:
        """Return `(batch,)` distances between matching rows of two `(batch, features)` arrays."""


class Critic(Protocol):
    """An extra factor of the virtual reward."""

    def __call__(self, walkers: Walkers, /) -> Array:
        """Return `(batch,)` finite weights of 0 or more. A weight of 0 vetoes the walker.

        `fmc.relativize` converts arbitrary scores to such weights.
        """


@runtime_checkable
class SelectionRule(Protocol):
    """The clone phase: chooses the ancestors of the next population."""

    def select_ancestors(self, candidates: Candidates, rng: np.random.Generator, /) -> Ancestors:
        """Return the indices of the candidates to copy, and the diagnostics of that choice."""


@runtime_checkable
class ValueCritic(Protocol):
    """A critic that estimates returns in the units of the reward."""

    def returns(self, walkers: Walkers, /) -> Array:
        """Return the cumulative reward of each walker plus the estimate of its future reward."""


@runtime_checkable
class TallyCritic(Protocol):
    """A critic that reads sums along each path from the later columns of `cum_rewards`."""

    def tally(self, observations: Array, /) -> Array:
        """Return the `(batch, tallies)` terms that each observation adds to the sums."""


@runtime_checkable
class ConstraintCritic(Protocol):
    """A critic that is a hard constraint on the result of `plan`."""

    def allows(self, tallies: Array, times: Array, ended: Array, /) -> Array:
        """Return a mask of the paths that satisfy the constraint."""
