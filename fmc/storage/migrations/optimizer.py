"""Migrations of the `fmc optimizer` format."""

from typing import Any

import numpy as np

from fmc.storage.migrations import Contents
from fmc.utils.types import Array


def migrate_version_1(header: dict[str, Any], arrays: dict[str, Array]) -> Contents:
    """Add the critic, the distance and the summary, which version 1 did not have.

    The checksums in `problem` are dropped, because the file holds the arrays that they describe.
    Evaluations that version 1 identified only by a key keep `has_point` false.
    """
    problem = header["problem"]
    options = {name: problem[name] for name in ("constraints", "noisy", "moves", "without")}
    new_header = {
        "problem": options | {"critic": None, "distance": None},
        "rng": header["rng"],
        "batch_size": header["batch_size"],
        "summary": None,
    }
    new_arrays = {"x0": np.empty(0)} | arrays
    new_arrays["has_point"] = new_arrays.pop("spelled")
    return new_header, new_arrays


MIGRATIONS = {1: migrate_version_1}
