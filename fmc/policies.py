"""Policies, which propose an action and a repeat count for each walker."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fmc import kernels
from fmc.protocols import Policy
from fmc.spec import ActionType, get_action_type, get_integer_mask
from fmc.storage.serialization import DeclaredState
from fmc.tree import Tree
from fmc.utils.types import Array
from fmc.utils.validation import (
    InputError,
    validate_callable,
    validate_flag,
    validate_number,
    validate_positive_int,
    validate_positive_number,
)
from fmc.walkers import Walkers

__all__ = ["Branching", "Continuous", "Correlated", "Discrete", "Guided", "Repeated"]

_HISTORY_DECAY = 0.97  # per move
_UNBOUNDED_RANGE = 2.0
_NOISE_SCALE = 0.8  # of half the range: wide enough to reach the bounds often
_INTEGER_REPEAT_PROBABILITY = 0.5
_REPEAT_SCALE_DECAY = 0.998  # per step, as an exponent


@dataclass
class Discrete(DeclaredState):
    """Uniformly random actions among the `n` integers from `start`."""

    n: int
    start: int = 0

    state_attributes = ("n", "start")

    def __post_init__(self) -> None:
        self.n = validate_positive_int("n", self.n)

    def __call__(self, walkers: Walkers, rng: np.random.Generator) -> tuple[Array, int]:
        return (rng.random(len(walkers)) * self.n).astype(np.int64) + self.start, 1


@dataclass
class Branching(DeclaredState):
    """Discrete actions, sampled without replacement among the copies of one walker.

    In a deterministic simulator this avoids simulating a move twice. The sampling weights favor a
    walker's own recent actions, so cloning spreads the action distributions that earn reward.

    Attributes:
        tree: The swarm's tree.
        n: The number of actions.
        start: The lowest action.
        repeat_probability: The weight of the walker's last action.
        history_probability: The weight of the action frequencies along its recent path.
    """

    tree: Tree
    n: int
    start: int = 0
    repeat_probability: float = 0.2
    history_probability: float = 0.55

    state_attributes = ("n", "start", "repeat_probability", "history_probability")

    def __post_init__(self) -> None:
        self.n = validate_positive_int("n", self.n)
        repeat = validate_number("repeat_probability", self.repeat_probability, 0, 1)
        history = validate_number("history_probability", self.history_probability, 0, 1)
        if repeat + history >= 1:
            raise InputError(
                f"repeat_probability + history_probability must be below 1, "
                f"not {repeat + history:g}."
            )

    def __call__(self, walkers: Walkers, rng: np.random.Generator) -> tuple[Array, int]:
        uniform_weight = (1 - self.repeat_probability - self.history_probability) / self.n
        weights = np.full((len(walkers), self.n), uniform_weight)
        if walkers.actions is not None:
            weights[np.arange(len(walkers)), walkers.actions - self.start] += (
                self.repeat_probability
            )
            weights += self.history_probability * self.tree.compute_action_frequencies(
                walkers.nodes, self.n, self.start, _HISTORY_DECAY
            )
        # Sorting exponential keys is weighted sampling without replacement.
        keys = rng.standard_exponential(weights.shape) / weights
        first_indices, ranks = kernels.group_by_key(walkers.nodes)
        return keys.argsort(axis=1)[first_indices, ranks % self.n] + self.start, 1


class Continuous(DeclaredState):
    """Uniformly random vector actions.

    Args:
        low: The lower bounds. An infinite one is replaced by min(high, 0) − 2.
        high: The upper bounds. An infinite one is replaced by max(low, 0) + 2.
        integer_mask: Which numbers are integers.
    """

    state_attributes = ("low", "high", "integer_mask", "_width", "_offset")

    def __init__(self, low: Array, high: Array, integer_mask: Array | None = None) -> None:
        low, high = np.broadcast_arrays(np.asarray(low, float), np.asarray(high, float))
        if not (low <= high).all():
            raise InputError(f"low must not exceed high, but they are {low} and {high}.")
        self.low = np.where(np.isfinite(low), low, np.minimum(high, 0) - _UNBOUNDED_RANGE)
        self.high = np.where(np.isfinite(high), high, np.maximum(low, 0) + _UNBOUNDED_RANGE)
        self.integer_mask = (
            integer_mask if integer_mask is not None and integer_mask.any() else None
        )
        width = self.high - self.low
        if self.integer_mask is not None:
            width = np.where(self.integer_mask, width + 1, width)
        self._width = _collapse_to_scalar(width)
        self._offset = _collapse_to_scalar(self.low)

    def __call__(self, walkers: Walkers, rng: np.random.Generator) -> tuple[Array, int]:
        return self.sample(len(walkers), rng), 1

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Return `count` uniformly random actions."""
        actions = rng.random((count, *self.low.shape))
        actions *= self._width
        actions += self._offset
        if self.integer_mask is None:
            return actions
        return np.where(self.integer_mask, np.floor(actions), actions)


class Correlated(Continuous):
    """Vector actions from an autoregressive Gaussian process around the center of the bounds.

    Each walker draws its own correlation at each step. An integer keeps its value with probability
    one half, and is otherwise drawn uniformly. The arguments are those of `Continuous`.
    """

    def __call__(self, walkers: Walkers, rng: np.random.Generator) -> tuple[Array, int]:
        previous = walkers.actions
        if previous is None:
            return super().__call__(walkers, rng)
        center = (self.high + self.low) / 2
        radius = (self.high - self.low) / 2
        correlation = rng.random((len(previous),) + (1,) * self.low.ndim) ** 0.5
        deviation = _NOISE_SCALE * np.sqrt(1 - correlation**2) * radius
        noise = deviation * rng.standard_normal(previous.shape)
        actions = np.clip(center + correlation * (previous - center) + noise, self.low, self.high)
        if self.integer_mask is None:
            return actions, 1
        resampled = np.floor(self.low + (self.high - self.low + 1) * rng.random(previous.shape))
        repeat_mask = rng.random(previous.shape) < _INTEGER_REPEAT_PROBABILITY
        return np.where(self.integer_mask, np.where(repeat_mask, previous, resampled), actions), 1


@dataclass
class Guided(DeclaredState):
    """An ε-greedy policy around your function. The first copy of each walker always follows it.

    Attributes:
        act: Maps a batch of observations to actions.
        explorer: The policy of the exploring walkers.
        explore: ε, the probability that a walker explores.
    """

    act: Callable[[Array], Array]
    explorer: Policy
    explore: float = 0.3

    state_attributes = ("act", "explorer", "explore")

    def __post_init__(self) -> None:
        validate_callable("act", self.act, allow_none=False)
        validate_callable("explorer", self.explorer, allow_none=False)
        validate_number("explore", self.explore, 0, 1)

    def __call__(self, walkers: Walkers, rng: np.random.Generator) -> tuple[Array, Array | int]:
        actions, _ = self.explorer(walkers, rng)
        guided_actions = np.asarray(self.act(walkers.observations))
        if guided_actions.size != actions.size:
            raise InputError(
                f"The policy returned actions of shape {guided_actions.shape}, not {actions.shape}."
            )
        _, ranks = kernels.group_by_key(walkers.nodes)
        guided_mask = (rng.random(len(walkers)) > self.explore) | (ranks == 0)
        actions[guided_mask] = guided_actions.reshape(actions.shape)[guided_mask]
        return actions, 1


@dataclass
class Repeated(DeclaredState):
    """Repeats the actions of another policy for a uniformly random number of steps.

    Attributes:
        policy: Proposes the actions.
        shortest: The minimum repeat.
        longest: The maximum repeat.
        shared: Use one repeat for the whole swarm, so that rewards are compared at equal times.
        repeat_scale: A multiplier of the shared repeat, which decays toward 1.
    """

    policy: Policy
    shortest: int
    longest: int
    shared: bool = True
    repeat_scale: float = 1.0

    state_attributes = ("policy", "shortest", "longest", "shared", "repeat_scale")

    def __post_init__(self) -> None:
        validate_callable("policy", self.policy, allow_none=False)
        self.longest = validate_positive_int("longest", self.longest)
        self.shortest = validate_positive_int("shortest", self.shortest, self.longest)
        validate_flag("shared", self.shared)
        validate_positive_number("repeat_scale", self.repeat_scale)

    def __call__(self, walkers: Walkers, rng: np.random.Generator) -> tuple[Array, Array | int]:
        actions, _ = self.policy(walkers, rng)
        if not self.shared:
            return actions, rng.integers(self.shortest, self.longest + 1, len(walkers))
        repeat = rng.integers(self.shortest, self.longest + 1) * self.repeat_scale
        self.repeat_scale **= _REPEAT_SCALE_DECAY
        return actions, max(round(repeat), 1) if self.longest > 1 else 1


def create_default_policy(space: Any, correlated: bool = False) -> Policy:
    """Return the uniform policy for a `Discrete` or a `Box`, or `Correlated` for a `Box`."""
    match get_action_type(space):
        case ActionType.DISCRETE:
            return Discrete(int(space.n), int(space.start))
        case ActionType.VECTOR:
            policy_type = Correlated if correlated else Continuous
            return policy_type(space.low, space.high, get_integer_mask(space))
    raise InputError(f"There is no default policy for the action space {space!r}: pass policy=.")


def _collapse_to_scalar(values: Array) -> Array | float:
    """Return equal values as a scalar, which NumPy broadcasts several times faster than a row."""
    return float(values.flat[0]) if (values == values.flat[0]).all() else values
