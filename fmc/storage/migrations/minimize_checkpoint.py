"""Migrations of the `fmc minimize checkpoint` format.

The file is a journal. Its contents are the header and one byte array for each record, in order.
The first byte of a record is its type.
"""

from typing import Any

import numpy as np

from fmc.storage.migrations import Contents
from fmc.storage.point_keys import compute_point_keys
from fmc.utils.types import Array


def migrate_version_1(header: dict[str, Any], records: dict[str, Array]) -> Contents:
    """Merge the value records (V) and the point records (P) into evaluation records (E).

    A V record holds keys and then values. A P record holds rows of `x` and its value, for only the
    best evaluations of a V record. The other evaluations keep `has_point` false.
    """
    # The earliest version 1 files lack these keys.
    new_header = {"outputs": [], "warm_rows": None, "objective": None, **header}
    new_header["problem"] = {"maximize": None, "critic": None, "distance": None} | header["problem"]
    variable_count = header["problem"]["variables"]
    points_by_key: dict[int, Array] = {}
    new_records = {}
    for name, record in records.items():
        body = record[1:].tobytes()
        match chr(record[0]):
            case "P":
                xs = np.frombuffer(body, "<f8").reshape(-1, variable_count + 1)[:, :-1]
                points_by_key.update(zip(compute_point_keys(xs).tolist(), xs, strict=True))
            case "V":
                new_records[name] = _build_evaluation_record(body, points_by_key)
            case _:
                new_records[name] = record
    return new_header, new_records


def _build_evaluation_record(keys_and_values: bytes, points_by_key: dict[int, Array]) -> Array:
    keys = np.frombuffer(keys_and_values, "<u8").reshape(2, -1)[0].tolist()
    has_point = bytes(key in points_by_key for key in keys)
    points = np.array([points_by_key[key] for key in keys if key in points_by_key], "<f8")
    count = len(keys).to_bytes(8, "little")
    return np.frombuffer(b"E" + count + keys_and_values + has_point + points.tobytes(), np.uint8)


MIGRATIONS = {1: migrate_version_1}
