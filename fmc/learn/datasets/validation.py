"""The checks on dataset ids and sizes that the reader and the writer share."""

import math
from pathlib import Path
from typing import Any

from gymnasium import spaces

from fmc.learn.optional_dependencies import require_learn_extra
from fmc.utils.validation import InputError

with require_learn_extra():
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.storage import get_dataset_path

GIB = 2**30
MAX_EPISODES = 1_000_000
MAX_OBSERVATION_BYTES = 4 * GIB
"""The limit on observations in memory: one episode when writing, all episodes when reading."""
_POINTER_BYTES = 8  # the size counted for a value without a fixed shape, such as text


def resolve_dataset_directory(dataset_id: str) -> Path:
    """Return the directory of `dataset_id`, or raise `InputError` if the id is malformed."""
    try:
        parse_dataset_id(dataset_id)
    except TypeError, ValueError:
        raise InputError(
            f"dataset_id must be a name and a version, such as pong/noisy-v0, not {dataset_id!r}."
        ) from None
    return get_dataset_path(dataset_id)


def validate_observation_size(space: spaces.Space[Any], step_count: int, parameter: str) -> None:
    """Raise an `InputError` that names `parameter` if `step_count` observations are too large."""
    byte_count = step_count * count_sample_bytes(space)
    if byte_count > MAX_OBSERVATION_BYTES:
        raise InputError(
            f"{step_count:,} observations take {byte_count / GIB:,.1f} GiB, and the limit is "
            f"{MAX_OBSERVATION_BYTES // GIB} GiB. Reduce {parameter}."
        )


def count_sample_bytes(space: spaces.Space[Any]) -> int:
    """Return the size in bytes of one element of `space`."""
    if isinstance(space, spaces.Dict):
        return sum(map(count_sample_bytes, space.values()))
    if isinstance(space, spaces.Tuple):
        return sum(map(count_sample_bytes, space))
    if space.shape is None or space.dtype is None:
        return _POINTER_BYTES
    return math.prod(space.shape) * space.dtype.itemsize
