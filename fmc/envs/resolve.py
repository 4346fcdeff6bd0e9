"""Conversion of the `env` argument to an `Environment` and its spec."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import TimeLimit

from fmc.envs import registry
from fmc.envs.gymnasium.api_check import validate_api
from fmc.envs.gymnasium.environment import Gym
from fmc.envs.gymnasium.layers import get_remaining_steps, get_stateful_layers
from fmc.protocols import Environment
from fmc.spec import EnvironmentSpec, describe_environment
from fmc.utils.validation import InputError

GYMNASIUM_FRAME_LIMIT = 108_000


def resolve_environment(
    env: Any,
    env_kwargs: Mapping[str, Any] | None,
    rng: np.random.Generator,
    max_steps: int | None = None,
    autofire: bool = False,
) -> tuple[Environment, EnvironmentSpec]:
    """Return `env` as an `Environment`, and its spec.

    Args:
        env: A game's name, a Gymnasium id or environment, or an `Environment`.
        env_kwargs: For `gymnasium.make`, with a name or an id.
        rng: Draws the seed of a Gymnasium reset.
        max_steps: The most steps that may be played, which can lift Atari's frame limit.
        autofire: Add Atari actions that tap the fire button.

    Raises:
        InputError: If `env` is none of these, or `env_kwargs` is given without an id.
    """
    if not isinstance(env_kwargs, Mapping | None):
        raise InputError(f"env_kwargs must be a dict, not {env_kwargs!r:.100}.")
    if not isinstance(env, str):
        if env_kwargs:
            raise InputError(
                "env_kwargs applies only to a Gymnasium id. Pass them to the environment's "
                "constructor instead."
            )
        if isinstance(env, type):
            raise InputError(f"Pass an instance, as in {env.__name__}(), not the class.")
        validate_api("env", env)
    if isinstance(env, str | gymnasium.Env):
        seed = int(rng.integers(2**31))
        env = _adapt_gymnasium(env, dict(env_kwargs or {}), seed, max_steps or 0, autofire)
    elif not (hasattr(env, "step") and hasattr(env, "reset")):
        raise InputError(f"Cannot plan in {env!r:.100}. For a step function, use fmc.Simulator.")
    return env, describe_environment(env)


def find_make_arguments(env: Any) -> tuple[str | None, dict[str, Any]]:
    """Return the id and the arguments with which `gymnasium.make` builds `env`, if it can."""
    spec = env.unwrapped.spec
    is_plain = all(isinstance(layer, TimeLimit) for layer in get_stateful_layers(env)[1:])
    if spec is None or spec.id not in gymnasium.registry or not is_plain:
        return None, {}
    registered = gymnasium.spec(spec.id)
    kwargs = {
        name: value
        for name, value in spec.kwargs.items()
        if name != "render_mode" and repr(registered.kwargs.get(name, ...)) != repr(value)
    }
    limit = get_remaining_steps(env, from_reset=True)
    if limit != registered.max_episode_steps:
        kwargs["max_episode_steps"] = limit or -1
    return spec.id, kwargs


def _adapt_gymnasium(
    env: Any, env_kwargs: dict[str, Any], seed: int, max_steps: int, autofire: bool
) -> Environment:
    """Return the `Atari` adapter for a plain game, and the general `Gym` adapter otherwise."""
    if isinstance(env, str):
        env_id = registry.import_and_resolve_id(env)
        if not registry.is_atari(env_id) or env_kwargs.get("continuous"):
            return Gym(registry.make_env(env_id, env_kwargs), seed)
    elif not hasattr(env.unwrapped, "ale"):
        return Gym(env, seed)
    elif env.unwrapped.ale.getFloat("repeat_action_probability"):
        raise InputError(
            "A plan cannot be replayed with sticky actions. Make the game with "
            "repeat_action_probability=0, or use fmc.Planner."
        )
    else:
        found_id, env_kwargs = find_make_arguments(env)
        if found_id is None or len(get_stateful_layers(env)) > 1 or env_kwargs.get("continuous"):
            return Gym(env, seed)
        env_id = found_id
        env_kwargs = gymnasium.spec(env_id).kwargs | env_kwargs
    from fmc.envs.atari.environment import Atari  # imports ale-py

    if max_steps * np.max(env_kwargs.get("frameskip", 1)) > GYMNASIUM_FRAME_LIMIT:
        env_kwargs.setdefault("max_num_frames_per_episode", 0)
    return Atari(env_id, seed, autofire, **env_kwargs)
