"""A planned episode: its actions, and everything that plain Gymnasium needs to replay them."""

import json
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, fields
from functools import cache
from importlib.metadata import version
from numbers import Real
from typing import Any, NamedTuple, Self

import gymnasium
import numpy as np

from fmc.envs import registry
from fmc.envs.gymnasium.api_check import validate_api
from fmc.envs.gymnasium.replay import replay_actions
from fmc.envs.spaces import make_object_array
from fmc.storage.archive import read_archive, write_archive
from fmc.storage.migrations import Contents
from fmc.storage.serialization import decode_from_arrays, encode_as_arrays, validate_keys
from fmc.utils.types import Array, PathLike
from fmc.utils.validation import InputError

FORMAT_VERSION = 2
CHECKPOINT_FORMAT = "plan checkpoint"
CHECKPOINT_VERSION = 2
_SCORE_RELATIVE_TOLERANCE = 1e-7
_SCORE_ABSOLUTE_TOLERANCE = 1e-6
_STORED_TYPES: dict[str, Any] = {
    "score": int | float,
    "simulated": int,
    "env_id": str | None,
    "env_kwargs": dict,
    "seed": int | None,
    "versions": dict,
    "algorithm": str | None,
}


class ReplayError(InputError):
    """The actions of an episode do not earn its score."""


class Moment(NamedTuple):
    """The state of a replay after its reset, or after a step.

    Attributes:
        env: The environment, which can be rendered.
        observation: The latest observation.
        score: The points so far.
    """

    env: gymnasium.Env[Any, Any]
    observation: Any
    score: float


@cache
def _get_simulator_versions() -> dict[str, str]:
    return {name: version(name) for name in ("ale-py", "gymnasium")}


@dataclass(eq=False)
class Episode:
    """The result of `plan`.

    Attributes:
        score: The points earned, corrected for any rollover of a game's score counter.
        actions: One action for each `env.step`.
        simulated: The simulator steps of the search.
        env_id: The Gymnasium id, or None if `gymnasium.make` would not rebuild the environment.
        env_kwargs: The arguments for `gymnasium.make`.
        seed: The seed for `env.reset`.
        interrupted: Whether Ctrl-C ended the search.
        stochastic: Whether the environment is random, so that the actions hold only for `seed`.
        faults: The simulated moves with a NaN reward or unstable physics. Each counted as a death.
        versions: The versions of the simulator packages.
        unfinished: Whether the actions stop short of both the episode's end and the horizon.
        algorithm: The algorithm that `plan` ran, or None if it is not recorded.
    """

    score: float
    actions: Array = field(repr=False)
    simulated: int
    env_id: str | None = None
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    seed: int | None = None
    interrupted: bool = False
    stochastic: bool = False
    faults: int = 0
    versions: dict[str, str] = field(
        default_factory=lambda: dict(_get_simulator_versions()), repr=False
    )
    unfinished: bool = False
    algorithm: str | None = None

    def replay(
        self, env: gymnasium.Env[Any, Any] | None = None, **make_kwargs: Any
    ) -> Generator[Moment]:
        """Play the actions in `env`, or in an environment made from the id and `make_kwargs`.

        Yields:
            A `Moment` after the reset, and after each action.

        Raises:
            InputError: If there is neither `env` nor an id, an action is invalid, or the
                environment ends the episode early.
        """
        if env is not None:
            validate_api("env", env)
            if not isinstance(env, gymnasium.Env):
                raise InputError(f"env must be a Gymnasium environment, not {env!r:.100}.")
            if make_kwargs:
                raise InputError(f"{', '.join(make_kwargs)} cannot be applied to a given env.")
        return self._generate_moments(env, make_kwargs)

    def _generate_moments(
        self, env: gymnasium.Env[Any, Any] | None, make_kwargs: dict[str, Any]
    ) -> Generator[Moment]:
        with self._make_env(make_kwargs) if env is None else nullcontext(env) as env:
            steps = replay_actions(env, self.seed, self._validate_actions(env))
            for step_count, (observation, score, done) in enumerate(steps):
                yield Moment(env, observation, score)
                if done and step_count < len(self.actions):
                    raise self._make_error(
                        f"ended after {step_count} of {len(self.actions)} actions"
                    )

    def verify(self, env: gymnasium.Env[Any, Any] | None = None) -> None:
        """Replay the actions, as `replay` does.

        Raises:
            InputError: If they do not earn the score, or as for `replay`.
        """
        for moment in self.replay(**self.light_options()) if env is None else self.replay(env):
            score = moment.score
        self.confirm(score)

    def light_options(self) -> dict[str, Any]:
        """Return the options for a `replay` that observes Atari's RAM and renders no screens."""
        return {"obs_type": "ram"} if registry.is_atari(self._resolve_id()) else {}

    def confirm(self, replayed_score: float) -> None:
        """Raise `InputError` unless `replayed_score` equals the score, up to rounding."""
        if not isinstance(replayed_score, Real):
            raise InputError(f"replayed_score must be a number, not {replayed_score!r:.100}.")
        if not np.isclose(
            replayed_score, self.score, _SCORE_RELATIVE_TOLERANCE, _SCORE_ABSOLUTE_TOLERANCE
        ):
            raise self._make_error(f"scored {replayed_score:,g}, not {self.score:,g}")

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the episode to a file.

        Raises:
            InputError: If `path` exists and `overwrite` is false, or as for `contents`.
        """
        write_archive(path, "episode", FORMAT_VERSION, *self.contents(), overwrite)

    def contents(self) -> Contents:
        """Return the header and the arrays that `save` stores.

        Raises:
            InputError: If `env_kwargs` or the actions are not plain data.
        """
        try:
            header = json.loads(json.dumps(self.header()))
        except TypeError as error:
            raise InputError(f"Cannot save this episode's env_kwargs: {error}.") from None
        if self.actions.dtype == object:
            return header, encode_as_arrays(list(self.actions), "actions")
        return header, {"actions": self.actions}

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Return a stored episode, or the best one in a checkpoint of `plan`.

        Raises:
            InputError: If the file is missing, damaged, or in another or a newer format.
        """
        other_versions = {CHECKPOINT_FORMAT: CHECKPOINT_VERSION}
        with read_archive(path, "episode", FORMAT_VERSION, other_versions) as (header, arrays):
            return cls.from_contents(header.get("episode", header), arrays)

    @classmethod
    def from_contents(cls, header: dict[str, Any], arrays: dict[str, Array]) -> Self:
        """Return the episode whose `contents()` are `header` and `arrays`."""
        if "actions" in arrays:
            actions = arrays["actions"]
        else:
            actions = make_object_array(decode_from_arrays(arrays, "actions"))
        validate_keys([*header, "actions"], [f.name for f in fields(cls)], "the episode")
        episode = cls(actions=actions, **header)
        for name, kind in _STORED_TYPES.items():
            if not isinstance(header[name], kind):
                raise TypeError(f"its {name} is {header[name]!r}")
        if actions.ndim == 0 or actions.dtype.kind not in "biufO":
            raise TypeError("its actions are not a list of numbers")
        if episode.seed is not None and episode.seed < 0:
            raise ValueError(f"its seed is {episode.seed}")
        return episode

    def header(self) -> dict[str, Any]:
        """Return every attribute but the actions."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "actions"}

    def _validate_actions(self, env: gymnasium.Env[Any, Any]) -> Iterator[Any]:
        for step, action in enumerate(self.actions, 1):
            if not env.action_space.contains(action):
                raise ReplayError(f"Action {action} of step {step} is not in {self.env_id}.")
            yield action

    def _resolve_id(self) -> str:
        if self.env_id is None:
            raise InputError(
                "This episode's environment has no Gymnasium id. Pass it as env=, or register it."
            )
        try:
            return registry.resolve_id(self.env_id)  # never `module:Env`, which would import
        except InputError as error:
            raise InputError(
                f"{error} If it is your own, first import the module that registers it (--module)."
            ) from None

    def _make_env(self, make_kwargs: dict[str, Any]) -> gymnasium.Env[Any, Any]:
        return registry.make_env(self._resolve_id(), self.env_kwargs | make_kwargs)

    def _make_error(self, description: str) -> ReplayError:
        installed = _get_simulator_versions()
        changes = [
            f"{name} {stored}, now {installed[name]}"
            for name, stored in self.versions.items()
            if installed.get(name, stored) != stored
        ]
        hint = f" It was planned with {'; '.join(changes)}." if changes else ""
        return ReplayError(f"The replay {description}.{hint}")
