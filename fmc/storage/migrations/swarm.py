"""Migrations of the swarm format. A plan checkpoint embeds the same contents for each island."""

from typing import Any

from fmc.storage.migrations import Contents
from fmc.storage.migrations.components import (
    ComponentMigration,
    extract_tree,
    tag_dict,
    tag_object,
)
from fmc.storage.serialization import UNCHANGED, validate_keys
from fmc.utils.types import Array

_ATARI_STATE_FIELDS = ("snapshot", "pending_actions", "raw_score")


def migrate_version_1(header: dict[str, Any], arrays: dict[str, Array]) -> Contents:
    """Version 2 stores declared state under fixed keys, in place of the attribute graph."""
    migration = ComponentMigration(arrays["block"])
    state = tag_object(migrate_swarm(header["owner"], migration))
    return migrate_summary(header, state), {"block": migration.get_block()}


def migrate_swarm(stored: Any, migration: ComponentMigration) -> dict[str, Any]:
    """Return the version 2 attributes of a version 1 swarm."""
    attributes = stored["object"]
    attributes.setdefault("trusting", False)  # absent from the earliest files, as is the mark
    if attributes["tree"] == UNCHANGED:
        attributes["tree"] = extract_tree(stored)
    attributes["tree"]["object"].setdefault("mark", UNCHANGED)
    return migration.migrate_value(stored)["object"]


def migrate_summary(header: dict[str, Any], state: Any) -> dict[str, Any]:
    """Return the version 2 header around `state`, the migrated swarm or search."""
    validate_keys(header, ("owner", "states", "memories", "parts", "state_format"), "the swarm")
    encoded_states = header["states"]["list"]
    if str(header["state_format"]).startswith("ale-py"):
        encoded_states = [
            tag_dict(dict(zip(_ATARI_STATE_FIELDS, item["tuple"], strict=True)))
            for item in encoded_states
        ]
    return {
        "state": state,
        "encoded_states": {"list": encoded_states},
        "memory_count": header["memories"],
        "parts": header["parts"] | {"selection": "FmcCloning"},
        "state_format": header["state_format"],
    }


MIGRATIONS = {1: migrate_version_1}
