"""The layers of a Gymnasium environment: the unwrapped simulator, and the wrappers around it."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import cloudpickle
import gymnasium
from gymnasium import wrappers
from gymnasium.utils import EzPickle

from fmc.envs.global_random import draw_seed
from fmc.envs.gymnasium.settings import apply_settings, get_settings
from fmc.envs.registry import load_atari


class Recorded(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Records the seed and the actions, so that a `Planner` can restore the state by replay.

    Args:
        env: The environment to wrap, before its reset.

    Attributes:
        reset_kwargs: The seed and options of the latest reset; None before the first.
        history: The actions since that reset.
    """

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self.reset_kwargs: dict[str, Any] | None = None
        self.history: list[Any] = []

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Reset the environment and clear the history. A missing seed is drawn from `np_random`."""
        if seed is None:
            seed = draw_seed(self.np_random)
        self.reset_kwargs = {"seed": seed, "options": options}
        self.history = []
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        """Record `action`, and step the environment."""
        self.history.append(deepcopy(action))
        return super().step(action)


# These only validate, record, render or reset. The search's steps must not reach them.
_PASSIVE_WRAPPERS = (
    Recorded,
    wrappers.Autoreset,
    wrappers.HumanRendering,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
)
_FRAME_SKIP_WRAPPER_NAMES = ("AtariPreprocessing", "MaxAndSkipObservation", "RepeatAction")


def get_all_layers(env: Any) -> list[Any]:
    """Return the unwrapped environment, and then each wrapper from the innermost."""
    return [*get_all_layers(env.env), env] if isinstance(env, gymnasium.Wrapper) else [env]


def is_passive_wrapper(layer: Any) -> bool:
    """Return whether `layer` is a wrapper with no effect on the transitions of an episode."""
    return isinstance(layer, _PASSIVE_WRAPPERS)


def get_stateful_layers(env: Any) -> list[Any]:
    """Return the layers that affect transitions, from the unwrapped environment outward."""
    return [layer for layer in get_all_layers(env) if not is_passive_wrapper(layer)]


def has_atari_emulator(core: Any) -> bool:
    """Return whether an unwrapped environment runs on ale-py."""
    return hasattr(core, "ale")


def get_remaining_steps(env: Any, from_reset: bool) -> int | None:
    """Return the number of steps until the nearest time limit, or None if there is none.

    A limit inside a frame-skipping wrapper counts other steps, and is ignored.

    Args:
        env: A Gymnasium environment.
        from_reset: Whether to count from a reset, instead of from the current step.
    """
    remaining_steps = []
    for layer in reversed(get_stateful_layers(env)):
        if isinstance(layer, wrappers.TimeLimit):
            elapsed_steps = 0 if from_reset else layer._elapsed_steps or 0
            remaining_steps.append(layer._max_episode_steps - elapsed_steps)
        if any(base.__name__ in _FRAME_SKIP_WRAPPER_NAMES for base in type(layer).__mro__):
            break
    return min(remaining_steps, default=None)


@dataclass
class PicklableEnv:
    """Pickles every layer of `env`, with the changes to its simulator that `EzPickle` omits."""

    env: Any

    def __reduce__(self) -> tuple[Any, ...]:
        core = self.env.unwrapped
        settings = get_settings(core) if isinstance(core, EzPickle) else {}
        return _unpickle_env, (cloudpickle.dumps(self.env), settings, has_atari_emulator(core))


def _unpickle_env(pickled_env: bytes, settings: dict[str, Any], is_atari: bool) -> PicklableEnv:
    if is_atari:
        load_atari()
    env = cloudpickle.loads(pickled_env)
    apply_settings(env.unwrapped, settings)
    return PicklableEnv(env)
