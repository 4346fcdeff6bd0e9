"""Conversions of stored data from one format version to the next.

Each format with more than one version has a module here, named after the format. Its `MIGRATIONS`
maps a version to the function that converts that version's header and arrays to the next version.
Migrations transform data only: they import none of the classes that the data describes.
"""

from importlib import import_module
from typing import Any

from fmc.utils.types import Array

type Contents = tuple[dict[str, Any], dict[str, Array]]
"""The JSON header and the named arrays of a stored file."""


def migrate_contents(kind: str, contents: Contents, version: int, target_version: int) -> Contents:
    """Convert the `contents` of a file of format `kind` from `version` to `target_version`."""
    for source_version in range(version, target_version):
        module = import_module(f"{__name__}.{kind.replace(' ', '_')}")
        contents = module.MIGRATIONS[source_version](*contents)
    return contents
