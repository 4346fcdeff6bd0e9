"""Transfers a simulator's modified attributes to an instance rebuilt from its constructor.

Gymnasium's `EzPickle` copies and pickles an object as its constructor arguments, which loses every
later change.
"""

from copy import deepcopy
from typing import Any

import numpy as np

_PLAIN_TYPES = (bool, int, float, str, np.ndarray)
_MUJOCO_TYPE_NAMES = ("MjModel", "MjData")


def get_settings(core: Any) -> dict[str, Any]:
    """Return copies of the plain-data attributes of `core`, and its MuJoCo model and data."""
    attributes = vars(core).items()
    plain = {
        name: value for name, value in attributes if name != "render_mode" and _is_plain_data(value)
    }
    mujoco = {
        name: value for name, value in attributes if type(value).__name__ in _MUJOCO_TYPE_NAMES
    }
    return deepcopy(plain) | mujoco


def apply_settings(core: Any, settings: dict[str, Any]) -> None:
    """Set attributes of `core`. Arrays and lists are filled in place, since they may be aliased."""
    attributes = vars(core)
    for name, value in settings.items():
        if _can_overwrite_items(attributes.get(name), value):
            attributes[name][:] = value
        else:
            attributes[name] = value


def _can_overwrite_items(target: Any, value: Any) -> bool:
    if type(target) is type(value) is np.ndarray:
        has_same_layout = target.shape == value.shape and target.dtype == value.dtype
        return has_same_layout and target.flags.writeable and target.ndim > 0
    return type(target) is type(value) is list


def _is_plain_data(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_plain_data, value))
    return type(value) in _PLAIN_TYPES or isinstance(value, np.number)
