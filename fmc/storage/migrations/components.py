"""The version 1 to 2 conversion of the built-in parts that swarms and plan checkpoints contain.

Version 1 stored each object's attributes without its class name, and a built-in part may be nested
anywhere in a user's object. A part is therefore recognized by its set of attribute names.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fmc.storage.serialization import SUBCLASS_PREFIX, UNCHANGED, Decoder, Encoder, validate_keys
from fmc.utils.types import Array

type KeyMap = Mapping[str, str | None]
"""The new key for each old one. None marks a reference, or a value that the call determines."""

TREE_KEYS: KeyMap = {
    "parents": "parents",
    "steps": "steps",
    "actions": "actions",
    "_free": "free_nodes",
    "_held": None,
}
_BEHAVIOR_NOVELTY_KEYS: KeyMap = {
    "description": "description",
    "exponent": "exponent",
    "archive": "archive",
    "_grows": "updates_archive",
}
_RENAMED_PARTS: dict[str, KeyMap] = {
    "Tree": TREE_KEYS,
    "Swarm": {
        "_reward_exponent": "reward_exponent",
        "_best": "best",
        "simulated": "spent",
        "faults": "faults",
        "_reward_exponents": None,
        "environment": None,
        "trusting": None,
        "_clock": None,
    },
    "Branching": {
        "tree": None,
        "n": "n",
        "start": "start",
        "inertia": "repeat_probability",
        "habit": "history_probability",
    },
    "Continuous": {
        "low": "low",
        "high": "high",
        "whole": "integer_mask",
        "_width": "width",
        "_offset": "offset",
    },
    "Repeated": {
        "policy": "policy",
        "shortest": "shortest",
        "longest": "longest",
        "shared": "shared",
        "tempo": "repeat_scale",
    },
    "Novelty": {"decay": "decay", "visits": "visits", "_low": "low", "_high": "high"},
    "Omens": {
        "delay": "delay",
        "doomed": "predicted_dead",
        "_tree": None,
        "_columns": None,
        "_observations": "node_observations",
        "_times": "node_times",
        "_safe_since": "first_safe_times",
        "_first_death": "first_death_times",
        "_last_death": "last_death_times",
        "_safe_until": "safe_until",
        "_surprises": "new_value_counts",
        "_safe_states": "safe_state_count",
    },
    "RamStatistics": {
        "pairs": "pair_count",
        "steered": "controlled_counts",
        "changed": "change_counts",
        "nudged": "small_change_counts",
        "restless": "volatile_mask",
        "values": "observed_values",
        "_lately": "recent_change_rates",
        "_after": "last_ram_by_action",
        "_unforeseen": "mirror_error_counts",
    },
    "AutomaticCells": {
        "_influence": None,
        "lasting": "persistent_bytes",
        "position": "position_bytes",
    },
    # The first match applies, so the variant with more attributes comes first.
    "BehaviorNovelty with a tally": {**_BEHAVIOR_NOVELTY_KEYS, "tally": None},
    "BehaviorNovelty": _BEHAVIOR_NOVELTY_KEYS,
    "TrustRegion": {
        "space": "space",
        "limit": "limit",
        "tally": None,
        "_course": "reference_points",
    },
}
_BEHAVIOR_SPACE_KEYS = {"components", "_rng", "_mixture"}
_BACKGROUND_MODEL_FIELDS = ("center", "scale", "weights", "means", "variances")
_VISIT_TABLE_KEYS = {"_keys", "_counts", "_size", "_unit"}
_EMPTY_VISIT_KEY = np.iinfo(np.int64).min
_SELECTION_FIELDS = (
    "distances",
    "weights",
    "reward_scores",
    "distance_scores",
    "virtual_rewards",
    "clone_probs",
    "sources",
    "companions",
    "rivals",
)


def rename_keys(stored: Any, key_map: KeyMap) -> dict[str, Any]:
    """Return the attributes of a tagged object under their new keys. All must be in `key_map`."""
    attributes = stored["object"]
    validate_keys(attributes, key_map, "a version 1 object")
    return {new: attributes[old] for old, new in key_map.items() if new is not None}


def tag_object(attributes: dict[str, Any]) -> dict[str, Any]:
    return {"object": attributes}


def tag_dict(items: dict[str, Any]) -> dict[str, Any]:
    return {"dict": [[key, value] for key, value in items.items()]}


class ComponentMigration:
    """Converts the parts within tagged JSON. New arrays are appended to a copy of `block`."""

    def __init__(self, block: Array) -> None:
        self._decoder = Decoder(block)
        self._encoder = Encoder(initial_block=block.tobytes())

    def get_block(self) -> Array:
        return self._encoder.get_block()

    def migrate_value(self, stored: Any) -> Any:
        match stored:
            case list():
                return [self.migrate_value(item) for item in stored]
            case {"object": attributes}:
                migrated = {key: self.migrate_value(item) for key, item in attributes.items()}
                return tag_object(self._migrate_attributes(migrated))
            case {"record": {"dict": items}}:
                return {"record": tag_dict(_migrate_walkers(dict(items)))}
            case dict():
                return {tag: self.migrate_value(content) for tag, content in stored.items()}
        return stored

    def _migrate_attributes(self, attributes: dict[str, Any]) -> dict[str, Any]:
        if attributes.keys() == _VISIT_TABLE_KEYS:
            return self._migrate_visit_table(attributes)
        if attributes.keys() >= _BEHAVIOR_SPACE_KEYS:
            return _migrate_behavior_space(attributes)
        for name, key_map in _RENAMED_PARTS.items():
            if key_map.keys() <= attributes.keys():  # a user's subclass has further attributes
                collisions = {key: SUBCLASS_PREFIX + key for key in key_map.values() if key}
                new_keys = {**collisions, **key_map}
                renamed = {new_keys.get(key, key): item for key, item in attributes.items()}
                migrated = {key: item for key, item in renamed.items() if key is not None}
                return _regroup_swarm(migrated) if name == "Swarm" else migrated
        return attributes

    def _migrate_visit_table(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """Version 1 stored the slots of the hash table, and version 2 stores its entries."""
        keys = self._decoder.decode(attributes["_keys"])
        counts = self._decoder.decode(attributes["_counts"])
        occupied = keys != _EMPTY_VISIT_KEY
        return {
            "keys": self._encoder.encode(keys[occupied], "keys"),
            "scaled_counts": self._encoder.encode(counts[occupied], "counts"),
            "increment": attributes["_unit"],
            "capacity": len(keys),
        }


def _regroup_swarm(swarm: dict[str, Any]) -> dict[str, Any]:
    swarm["best_batch"], swarm["best_index"] = swarm.pop("best")["tuple"]
    swarm["budget"] = tag_object({"spent": swarm.pop("spent"), "faults": swarm.pop("faults")})
    swarm["selection"] = UNCHANGED
    return swarm


def _migrate_behavior_space(attributes: dict[str, Any]) -> dict[str, Any]:
    """Version 1 stored the arrays of the mixture by position, and version 2 stores them by name."""
    match attributes["_mixture"]:
        case None:
            mixture = None
        case {"tuple": arrays} if len(arrays) == len(_BACKGROUND_MODEL_FIELDS):
            mixture = tag_dict(dict(zip(_BACKGROUND_MODEL_FIELDS, arrays, strict=True)))
        case _:  # a user's object with the same attribute names
            return attributes
    migrated = attributes | {"rng": attributes["_rng"], "mixture": mixture}
    return {key: item for key, item in migrated.items() if key not in ("_rng", "_mixture")}


def _migrate_walkers(columns: dict[str, Any]) -> dict[str, Any]:
    columns = {"origin": 0, "states": None} | columns  # the earliest files have no origin
    columns["state_indices"] = columns.pop("numbers", None)
    if columns["selection"] is not None:
        # Version 1 did not record the rule, and its earliest files lack the last two fields.
        selection: dict[str, Any] = {"companions": None, "rivals": None, "rule": "unknown"}
        selection.update(zip(_SELECTION_FIELDS, columns["selection"]["tuple"], strict=False))
        columns["selection"] = tag_dict(selection)
    return columns


def extract_tree(stored: Any) -> Any:
    """Remove and return the first tree within `stored`, or return None if there is none.

    A shared object is stored where it is first reached. In the earliest files that is a policy.
    """
    if not isinstance(stored, dict | list):
        return None
    for key, item in stored.items() if isinstance(stored, dict) else enumerate(stored):
        if isinstance(item, dict) and TREE_KEYS.keys() <= set(item.get("object", ())):
            stored[key] = UNCHANGED
            return item
        if (tree := extract_tree(item)) is not None:
            return tree
    return None
