"""Refuses vector environments and those of the old `gym` API, with instructions."""

import inspect
from annotationlib import Format
from typing import Any, NoReturn, Protocol, runtime_checkable

import gymnasium

from fmc.envs.gymnasium.layers import get_all_layers
from fmc.utils.validation import InputError

_VECTOR_CLASS_NAMES = {"VectorEnv", "VecEnv"}  # in Gymnasium and gym; in Stable-Baselines3


@runtime_checkable
class Steppable(Protocol):
    """An object with the two methods that every kind of environment has."""

    def reset(self) -> Any: ...

    def step(self, *arguments: Any) -> Any: ...


def validate_api(name: str, env: Any) -> None:
    """Raise `InputError` if the argument `name` is a vector environment or has the old API.

    Objects that are not environments of either library pass.
    """
    bases = type(env).__mro__
    if any(base.__name__ in _VECTOR_CLASS_NAMES for base in bases):
        raise InputError(
            f"{name} is a vector environment ({type(env).__name__}), but a search needs a single "
            "one. Pass gymnasium.make(id), or env.envs[0] of a SyncVectorEnv, and use workers= "
            "for parallel steps."
        )
    if isinstance(env, gymnasium.Env):
        for layer in get_all_layers(env):
            if not _accepts_arguments(layer.reset, seed=0):
                raise_old_api_error(layer, "its reset takes no seed")
    elif any(base.__module__.partition(".")[0] == "gym" for base in bases):
        raise_old_api_error(env, "it is a gym.Env")
    elif isinstance(env, Steppable) and not isinstance(env, type):
        takes_batches = _accepts_arguments(env.step, None, None, None)
        if not takes_batches and _accepts_arguments(env.step, None):
            raise_old_api_error(env, "it has step(action) and is not a gymnasium.Env")


def raise_old_api_error(env: Any, reason: str) -> NoReturn:
    """Raise the `InputError` that says how to port `env` to Gymnasium."""
    raise InputError(
        f"{type(env).__name__} follows the old gym API: {reason}. Make it a subclass of "
        "gymnasium.Env with gymnasium.spaces, in which reset(self, seed=None, options=None) calls "
        "super().reset(seed=seed) and returns (observation, info), and step must return "
        "(observation, reward, terminated, truncated, info)."
    )


def _accepts_arguments(function: Any, *arguments: Any, **keywords: Any) -> bool:
    try:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        signature.bind(*arguments, **keywords)
    except ValueError:  # a compiled function may have no signature
        return True
    except TypeError:
        return False
    return True
