"""A typed description of an environment. Only this module probes its optional attributes."""

from dataclasses import dataclass
from enum import Enum, auto
from numbers import Integral
from typing import Any

import numpy as np

from fmc.protocols import Distance, Environment, Policy
from fmc.utils.types import Array
from fmc.walkers import Transition

# With fewer features, a swarm can afford to cover the whole state space.
MIN_HIGH_DIMENSIONAL_FEATURES = 9


class ActionType(Enum):
    DISCRETE = auto()
    """One of `n` integers."""
    VECTOR = auto()
    """Numbers between `low` and `high`, some of which may be integers."""
    POLICY_DEFINED = auto()
    """Values that only a policy can propose, such as the legal moves of a state."""


@dataclass(frozen=True, eq=False)
class EnvironmentSpec:
    """The properties of an environment that algorithms depend on.

    Attributes:
        action_type: The kind of action space.
        action_count: The number of discrete actions, or 0.
        first_action: The lowest discrete action.
        integer_mask: For vector actions, which numbers are integers, if the space declares it.
        observation_dtype: The type of the observations.
        feature_count: The length of an observation.
        observation_bounds: `(2, features)`: the lowest and highest observation, if known.
        objective_count: The number of reward columns that selection weighs.
        tally_count: The number of further reward columns, which hold sums for a critic.
        tabular: Whether the observations are integers that identify a state.
        stochastic: Whether transitions depend on a random generator.
        restores_by_replay: Whether restoring a state replays the episode from its start.
        has_replay_costs: Whether `replay_costs(states)` exists: some restores cost steps.
        has_play: Whether `play(states, plans)` exists, to apply whole action sequences.
        has_state_codec: Whether `encode_state` and `decode_state` exist.
        state_format: The version of the encoded states.
        action_repeat_range: The shortest and the longest repeat for a planner's moves.
        episode_limit: The time limit in steps, if there is one.
        frameskip: Emulator frames per step, for an Atari game.
        env_id: The Gymnasium id, if the environment was built from one.
        env_kwargs: The arguments that go with `env_id`.
        seed: The seed of the reset.
        policy: The environment's default policy, if it has one.
        distance: The environment's default distance, if it has one.
    """

    action_type: ActionType
    action_count: int
    first_action: int
    integer_mask: Array | None
    observation_dtype: np.dtype[Any]
    feature_count: int
    observation_bounds: Array | None
    objective_count: int
    tally_count: int
    tabular: bool
    stochastic: bool
    restores_by_replay: bool
    has_replay_costs: bool
    has_play: bool
    has_state_codec: bool
    state_format: str | None
    action_repeat_range: tuple[int, int]
    episode_limit: int | None
    frameskip: int | None
    env_id: str | None
    env_kwargs: dict[str, Any]
    seed: int | None
    policy: Policy | None
    distance: Distance | None

    @property
    def mean_action_repeat(self) -> int:
        return sum(self.action_repeat_range) // 2

    @property
    def has_countable_actions(self) -> bool:
        """Whether two different walkers can be expected to reach identical states."""
        if self.action_type is not ActionType.VECTOR:
            return True
        return self.integer_mask is not None and bool(self.integer_mask.all())

    @property
    def is_high_dimensional(self) -> bool:
        """Whether the observations are many real numbers, as those of an articulated body are."""
        is_real = self.observation_dtype.kind == "f"
        return is_real and self.feature_count >= MIN_HIGH_DIMENSIONAL_FEATURES


def get_action_type(space: Any) -> ActionType:
    """Classify a Gymnasium `Discrete` or `Box`, or an object with the same attributes."""
    if isinstance(getattr(space, "n", None), Integral):  # that of a `MultiBinary` can be a shape
        return ActionType.DISCRETE
    return ActionType.VECTOR if hasattr(space, "low") else ActionType.POLICY_DEFINED


def get_integer_mask(space: Any) -> Array | None:
    """Return which numbers of a vector action are integers, if `space` declares it."""
    return getattr(space, "integer_mask", None)


def describe_environment(
    environment: Environment, start: Transition | None = None
) -> EnvironmentSpec:
    """Return the spec of `environment`. `start` saves a call of `environment.reset()`."""

    def get_optional(name: str, default: Any = None) -> Any:
        return getattr(environment, name, default)

    _, observations, rewards, *_ = start or environment.reset()
    space = get_optional("action_space")
    action_type = get_action_type(space)
    is_discrete = action_type is ActionType.DISCRETE
    tally_count = get_optional("tallies", 0)
    return EnvironmentSpec(
        action_type=action_type,
        action_count=int(space.n) if is_discrete else 0,
        first_action=int(getattr(space, "start", 0)) if is_discrete else 0,
        integer_mask=get_integer_mask(space),
        observation_dtype=observations.dtype,
        feature_count=observations.size,
        observation_bounds=get_optional("observation_bounds"),
        objective_count=np.size(rewards) - tally_count,
        tally_count=tally_count,
        tabular=get_optional("tabular", observations.dtype.kind != "f"),
        stochastic=get_optional("stochastic", False),
        restores_by_replay=get_optional("replays", False),
        has_replay_costs=get_optional("replay_costs") is not None,
        has_play=get_optional("play") is not None,
        has_state_codec=get_optional("encode_state") is not None,
        state_format=get_optional("state_format"),
        action_repeat_range=get_optional("holds", (1, 1)),
        episode_limit=get_optional("horizon"),
        frameskip=get_optional("frameskip"),
        env_id=get_optional("env_id"),
        env_kwargs=get_optional("env_kwargs", {}),
        seed=get_optional("seed"),
        policy=get_optional("policy"),
        distance=get_optional("distance"),
    )


def count_restore_steps(environment: Any, spec: EnvironmentSpec, states: Array) -> int:
    """Return the simulator steps that it takes to restore all of `states`."""
    return int(environment.replay_costs(states).sum()) if spec.has_replay_costs else 0
