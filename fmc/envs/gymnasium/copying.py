"""Makes the private copy of a Gymnasium environment that a search steps."""

import io
import pickle
import sys
import threading
from copy import deepcopy
from typing import Any

from gymnasium.utils import EzPickle

from fmc.envs.gymnasium.layers import get_all_layers, is_passive_wrapper
from fmc.envs.gymnasium.settings import apply_settings, get_settings

COPY_ERRORS = (TypeError, ValueError, RuntimeError, pickle.PicklingError)
"""The exceptions that copying or pickling an unsupported object raises."""

_LOCK_TYPES = (type(threading.Lock()), type(threading.RLock()))
_RENDERING_MODULES = ("pygame", "gymnasium.envs.mujoco.mujoco_rendering")


class NullResource:
    """Replaces a log file or a lock in a copy. Every operation succeeds and has no effect."""

    closed = False
    name = "<null>"

    def _ignore_call(self, *arguments: Any, **options: Any) -> bool:
        return True

    write = _ignore_call
    writelines = _ignore_call
    flush = _ignore_call
    close = _ignore_call
    acquire = _ignore_call
    release = _ignore_call
    __enter__ = _ignore_call

    def __exit__(self, *exception_info: object) -> None:
        pass


def is_rendering_object(value: Any) -> bool:
    """Return whether `value`, or the first item of a container, belongs to a renderer."""
    if isinstance(value, list | tuple | dict) and value:
        return is_rendering_object(next(iter(value.values() if isinstance(value, dict) else value)))
    return type(value).__module__.startswith(_RENDERING_MODULES)


def copy_env(env: Any) -> Any:
    """Return a copy of `env` without its passive wrappers, renderers, log files and locks.

    Atari and Box2D simulators are rebuilt from their constructor arguments, so their copies need a
    reset.

    Raises:
        Exception: One of `COPY_ERRORS`, if an attribute cannot be copied.
    """
    memo: dict[int, Any] = {}
    outermost_copy = None
    for layer in get_all_layers(env):
        if not is_passive_wrapper(layer):
            outermost_copy = _copy_layer(layer, memo)
        memo[id(layer)] = outermost_copy  # a reference to a passive wrapper bypasses it
    return outermost_copy


def _copy_layer(layer: Any, memo: dict[int, Any]) -> Any:
    attributes = vars(layer)
    for value in attributes.values():
        if _is_output_or_lock(value):
            memo[id(value)] = NullResource()
        elif is_rendering_object(value):
            memo[id(value)] = None
    # MuJoCo environments use EzPickle too, but their model and data support deepcopy.
    if isinstance(layer, EzPickle) and not hasattr(layer, "model"):
        kwargs = dict(layer._ezpickle_kwargs)
        _disable_human_rendering(kwargs)
        copy = type(layer)(*layer._ezpickle_args, **kwargs)
        apply_settings(copy, get_settings(layer))
    else:
        copy = object.__new__(type(layer))
        memo[id(layer)] = copy
        vars(copy).update(deepcopy(attributes, memo))
    _disable_human_rendering(vars(copy))
    return copy


def _is_output_or_lock(value: Any) -> bool:
    if isinstance(value, io.IOBase) and not isinstance(value, io.StringIO | io.BytesIO):
        is_standard_stream = value in (sys.stdout, sys.stderr)
        return value.closed or is_standard_stream or (value.seekable() and not value.readable())
    return isinstance(value, _LOCK_TYPES)


def _disable_human_rendering(options: dict[str, Any]) -> None:
    if options.get("render_mode") == "human":
        options["render_mode"] = None
