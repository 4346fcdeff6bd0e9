"""Resolves informal environment names to Gymnasium ids, and creates the environments."""

import difflib
import re
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, parse_env_id

from fmc.utils.user_modules import load_module
from fmc.utils.validation import InputError

_MAX_FRAMESKIP = 10_000
_PACKAGES_BY_ENTRY_POINT = {
    ".mujoco.": "mujoco imageio",
    ".box2d.": "box2d-py (its build needs SWIG)",
}
_LISTED_ENTRY_POINTS = (
    "gymnasium.envs.classic_control",
    "gymnasium.envs.toy_text",
    "gymnasium.envs.box2d",
    "gymnasium.envs.mujoco",
)
_MAX_CLOSE_MATCHES = 6
_MIN_SIMILARITY = 0.5
_MIN_SUBSTRING_LENGTH = 3
_MAX_SUGGESTIONS = 4


def import_and_resolve_id(name: str) -> str:
    """Resolve a name as `resolve_id` does, after importing a `module:` or `file.py:` prefix."""
    source, _, name = name.rpartition(":")
    if source:
        load_module(source)
    return resolve_id(name)


def resolve_id(name: str) -> str:
    """Return the registered id for `MsPacman`, `ms_pacman`, `Ms. Pac-Man` or `ALE/MsPacman-v5`.

    Raises:
        InputError: If no id matches. The message suggests similar ids.
    """
    if name not in gymnasium.registry:
        load_atari()
    if name in gymnasium.registry:
        return name
    ids_by_name = {
        _normalize_name(alias): spec.id
        for spec in _list_specs_by_priority()
        for alias in (spec.name, f"{spec.namespace}{spec.name}")
    }
    ids_by_versioned_name = {_normalize_name(env_id): env_id for env_id in gymnasium.registry}
    env_id = (ids_by_versioned_name | ids_by_name).get(_normalize_name(name))
    if env_id is None:
        suggestions = _suggest_ids(name, ids_by_name)
        hint = f" Nearest: {', '.join(suggestions)}." if suggestions else ""
        raise InputError(f"Unknown game or environment {name!r}.{hint}")
    return env_id


def get_short_name(env_id: str) -> str:
    """Return an id without its namespace and version."""
    return env_id.split("/")[-1].rsplit("-v", 1)[0]


def is_atari(env_id: str) -> bool:
    """Return whether a registered id is an ale-py game."""
    return gymnasium.spec(env_id).entry_point == "ale_py.env:AtariEnv"


def make_env(env_id: str, env_kwargs: Mapping[str, Any]) -> gymnasium.Env[Any, Any]:
    """Call `gymnasium.make` for a registered id.

    Raises:
        InputError: If a dependency is missing, or the environment rejects `env_kwargs`.
    """
    if is_atari(env_id):
        load_atari()
        frameskip = env_kwargs.get("frameskip", 1)
        if np.max(frameskip) > _MAX_FRAMESKIP:
            raise InputError(f"frameskip can be at most {_MAX_FRAMESKIP:,}, not {frameskip}.")
    try:
        return gymnasium.make(env_id, **env_kwargs)
    except (gymnasium.error.DependencyNotInstalled, ModuleNotFoundError) as error:
        entry_point = str(gymnasium.spec(env_id).entry_point)
        for fragment, packages in _PACKAGES_BY_ENTRY_POINT.items():
            if fragment in entry_point:
                raise InputError(f"{env_id} needs: pip install {packages}") from None
        raise InputError(str(error)) from None
    except (TypeError, RuntimeError, OSError, AssertionError, gymnasium.error.Error) as error:
        if "unexpected keyword argument 'render_mode'" in str(error):
            raise InputError(f"{env_id} does not render: it takes no render_mode.") from None
        raise InputError(f"Cannot make {env_id} with {dict(env_kwargs)}: {error}") from error


def list_ids() -> list[str]:
    """Return the latest id of each environment in Gymnasium, and then those of the Atari games."""
    specs = _list_specs_by_priority()
    names = {spec.name for spec in specs if str(spec.entry_point).startswith(_LISTED_ENTRY_POINTS)}
    ids_by_name = {spec.name: spec.id for spec in specs}
    gymnasium_ids = [ids_by_name[name] for name in sorted(names)]
    return gymnasium_ids + [f"ALE/{game}-v5" for game in list_games()]


def list_games() -> list[str]:
    """Return the names of the single-player Atari games."""
    load_atari()
    return sorted(
        parse_env_id(env_id)[1] for env_id in gymnasium.registry if env_id.startswith("ALE/")
    )


def load_atari() -> None:
    """Import ale-py, which registers its games, and suppress its startup banner."""
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _list_specs_by_priority() -> list[EnvSpec]:
    """Sort the registry so that ports such as phys2d/CartPole, and old versions, come first."""
    return sorted(
        gymnasium.registry.values(),
        key=lambda spec: (spec.namespace in (None, "ALE"), spec.version or 0),
    )


def _suggest_ids(name: str, ids_by_name: Mapping[str, str]) -> list[str]:
    stem = _normalize_name(re.sub(r"^.*/|-v\d+$", "", name))
    matches = difflib.get_close_matches(stem, ids_by_name, _MAX_CLOSE_MATCHES, _MIN_SIMILARITY)
    if len(stem) >= _MIN_SUBSTRING_LENGTH:
        matches += [candidate for candidate in ids_by_name if stem in candidate]
    unique_ids = dict.fromkeys(ids_by_name[match] for match in matches)
    return [env_id for env_id in unique_ids if "NoFrameskip" not in env_id][:_MAX_SUGGESTIONS]
