"""Migrations of the mixture format."""

from typing import Any

from fmc.storage.migrations import Contents, episode
from fmc.utils.types import Array


def migrate_version_1(header: dict[str, Any], arrays: dict[str, Array]) -> Contents:
    """Convert each member, whose arrays are named `<index>/<key>`, to episode format 2."""
    episode_headers = []
    migrated_arrays = dict(arrays)
    for index, old_header in enumerate(header["episodes"]):
        # Of a member's arrays, only structured actions changed their encoding.
        name = f"{index}/actions_json"
        old_arrays = {"actions_json": arrays[name]} if name in arrays else {}
        new_header, new_arrays = episode.migrate_version_1(old_header, old_arrays)
        episode_headers.append(new_header)
        migrated_arrays |= {f"{index}/{key}": array for key, array in new_arrays.items()}
    return header | {"episodes": episode_headers}, migrated_arrays


MIGRATIONS = {1: migrate_version_1}
