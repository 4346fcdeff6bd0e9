"""Migrations of the episode format. Mixtures and plan checkpoints embed the same contents."""

import json
from typing import Any

import numpy as np

from fmc.storage.migrations import Contents
from fmc.storage.serialization import encode_as_arrays
from fmc.utils.types import Array

_MAX_ITEM_BYTES = 256


def migrate_version_1(header: dict[str, Any], arrays: dict[str, Array]) -> Contents:
    """Version 2 names the algorithm, and stores structured actions with the common encoder."""
    if "actions_json" in arrays:
        actions = json.loads(arrays["actions_json"].tobytes(), object_hook=_decode_version_1_value)
        arrays = arrays | encode_as_arrays(actions, "actions")
    return {"unfinished": False, "algorithm": None} | header, arrays


def _decode_version_1_value(value: dict[str, Any]) -> Any:
    if "dict" in value:
        return dict(value["dict"])
    if "tuple" in value:
        return tuple(value["tuple"])
    if np.dtype(value["dtype"]).itemsize > _MAX_ITEM_BYTES:
        raise TypeError(f"an action has type {value['dtype']}")
    return np.array(value["array"], value["dtype"])[()]


MIGRATIONS = {1: migrate_version_1}
