"""The environments of a collection, and their default horizon and budget."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.wrappers import AddRenderObservation

from fmc.envs import registry
from fmc.envs.gymnasium.layers import get_remaining_steps, has_atari_emulator
from fmc.learn.datasets.trajectories import Env
from fmc.planning.plan import DEFAULT_BUDGET, DEFAULT_HORIZON, STANDARD_FRAMES
from fmc.planning.swarm_search.population_size import DEFAULT_POPULATION_SIZE
from fmc.utils.validation import InputError, validate_positive_int

_ATARI_KWARGS = {"frameskip": 4, "repeat_action_probability": 0.0}


class EnvironmentPair(NamedTuple):
    """Two environments with equal dynamics. Only `recording` renders pixel observations."""

    planning: Env
    recording: Env


def create_environments(
    env: str | Env, observations: str | None, env_kwargs: Mapping[str, Any]
) -> EnvironmentPair:
    """Return the environments for the arguments of `collect` with the same names."""
    if isinstance(env, gymnasium.Env):
        if observations or env_kwargs:
            raise InputError(
                "observations and env_kwargs apply only when env is an id. An environment "
                "instance is recorded unchanged."
            )
        return EnvironmentPair(env, env)
    if not isinstance(env, str):
        raise InputError(f"env must be a Gymnasium environment or an id, not {env!r:.100}.")

    env_id = registry.import_and_resolve_id(env)
    is_atari = registry.is_atari(env_id)
    supported_types = ("ram", "vector", "pixels") if is_atari else ("vector", "pixels")
    observation_type = (observations or "vector").lower()
    if observation_type not in supported_types:
        raise InputError(
            f"observations must be {' or '.join(supported_types)} for {env_id}, "
            f"not {observations!r}."
        )
    create_pair = _create_atari_pair if is_atari else _create_gymnasium_pair
    return create_pair(env_id, dict(env_kwargs), record_pixels=observation_type == "pixels")


def resolve_limits(env: Env, horizon: int | None, budget: int | None) -> tuple[int, int]:
    """Return `horizon`, capped at the time limit of `env`, and `budget`, with defaults applied."""
    simulator: Any = env.unwrapped
    is_atari = has_atari_emulator(simulator)
    time_limit = get_remaining_steps(env, from_reset=True)
    if horizon is not None:
        horizon = validate_positive_int("horizon", horizon)
        horizon = min(horizon, time_limit or horizon)
    elif time_limit:
        horizon = time_limit
    elif is_atari:
        horizon = int(STANDARD_FRAMES // np.max(simulator._frameskip))
    else:
        horizon = DEFAULT_HORIZON
    if budget is None:
        budget = DEFAULT_POPULATION_SIZE * horizon if is_atari else DEFAULT_BUDGET
    return horizon, validate_positive_int("budget", budget)


def _create_atari_pair(env_id: str, kwargs: dict[str, Any], record_pixels: bool) -> EnvironmentPair:
    kwargs = _ATARI_KWARGS | {"obs_type": "rgb" if record_pixels else "ram"} | kwargs
    planning_env = registry.make_env(env_id, kwargs | {"obs_type": "ram"})
    if kwargs["obs_type"] == "ram":
        return EnvironmentPair(planning_env, planning_env)
    return EnvironmentPair(planning_env, registry.make_env(env_id, kwargs))


def _create_gymnasium_pair(
    env_id: str, kwargs: dict[str, Any], record_pixels: bool
) -> EnvironmentPair:
    planning_env = registry.make_env(env_id, kwargs)
    if not record_pixels:
        return EnvironmentPair(planning_env, planning_env)
    rendering_env = registry.make_env(env_id, kwargs | {"render_mode": "rgb_array"})
    recording_env: Any = AddRenderObservation(rendering_env)
    # Before Gymnasium 1.4, the wrapper saves keyword arguments that its constructor rejects.
    recording_env._saved_kwargs = {}
    return EnvironmentPair(planning_env, recording_env)
