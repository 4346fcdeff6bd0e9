"""Reading of local Minari datasets into flat arrays."""

from contextlib import ExitStack
from functools import partial
from json import JSONDecodeError
from pathlib import Path
from typing import Any

import numpy as np

from fmc.learn.datasets.file_locks import get_hdf5_path, is_lock_error, retry_call
from fmc.learn.datasets.recording import Recording
from fmc.learn.datasets.validation import (
    GIB,
    MAX_EPISODES,
    MAX_OBSERVATION_BYTES,
    resolve_dataset_directory,
    validate_observation_size,
)
from fmc.learn.optional_dependencies import require_learn_extra
from fmc.storage.archive import translate_read_errors
from fmc.utils.types import Array
from fmc.utils.validation import InputError, validate_positive_int

with require_learn_extra():
    import h5py
    import minari
    from minari.dataset.minari_storage import MinariStorage

_MAX_TOTAL_BYTES = 2 * MAX_OBSERVATION_BYTES  # observations, actions, rewards and infos
_MAX_COMPRESSION_RATIO = 2000
_MAX_UNALLOCATED_BYTES = 2**16  # by which an HDF5 array may exceed its storage
_WRITER_TIMEOUT = 60.0  # seconds
_METADATA_TIMEOUT = 0.5  # seconds


def read_dataset(dataset_id: str, episodes: int | None = None) -> Recording:
    """Read a local Minari dataset into memory.

    `Dict` and `Tuple` observations and actions are flattened to one vector per step. While
    `collect` adds to the dataset, the result has the episodes that are complete.

    Args:
        dataset_id: The name and version of the dataset, such as `pong/noisy-v0`.
        episodes: The number of leading episodes to read. Default: all.

    Returns:
        The steps of those episodes. The final observation of each episode is omitted.

    Raises:
        InputError: If the dataset is missing, damaged or contains text, if its observations
            exceed 4 GiB, or if a writer keeps it locked for 60 seconds.
    """
    if episodes is not None:
        episodes = validate_positive_int("episodes", episodes)
    data_directory = resolve_dataset_directory(dataset_id) / "data"
    if not data_directory.is_dir():
        local_ids = ", ".join(minari.list_local_datasets()) or "none"
        raise InputError(f"There is no dataset {dataset_id}. Local datasets: {local_ids}.")

    # Minari truncates and rewrites the metadata file after it has released the HDF5 lock.
    read_recording = partial(
        retry_call,
        partial(_read_recording, dataset_id, data_directory, episodes),
        lambda error: isinstance(error, JSONDecodeError),
        _METADATA_TIMEOUT,
    )
    with translate_read_errors(data_directory, "dataset"):
        try:
            return retry_call(read_recording, is_lock_error, _WRITER_TIMEOUT)
        except OSError as error:
            if not is_lock_error(error):
                raise
            raise InputError(
                f"Cannot read {dataset_id}: a writer has locked it for {_WRITER_TIMEOUT:g} seconds."
            ) from None


def _read_recording(dataset_id: str, data_directory: Path, episodes: int | None) -> Recording:
    metadata = MinariStorage.read_raw_metadata(data_directory)
    _validate_metadata(dataset_id, metadata)
    hdf5_path = get_hdf5_path(data_directory.parent)
    with ExitStack() as stack:
        if metadata["data_format"] == "hdf5":
            stack.enter_context(h5py.File(hdf5_path))  # holds the lock between Minari's reads
        dataset = minari.MinariDataset(data_directory)
        indices = dataset.episode_indices[:episodes]
        lengths = [entry["total_steps"] for entry in dataset.storage.get_episode_metadata(indices)]
        validate_observation_size(dataset.observation_space, sum(lengths), "episodes")
        if metadata["data_format"] == "hdf5":
            _validate_array_sizes(hdf5_path, indices)
        episode_columns = [
            _extract_columns(episode, length)
            for episode, length in zip(dataset.iterate_episodes(indices), lengths, strict=True)
        ]
        observations, actions, rewards = map(np.concatenate, zip(*episode_columns, strict=True))

    return Recording(
        observations,
        actions,
        rewards,
        episodes=np.arange(len(lengths)).repeat(lengths),
        action_space=dataset.action_space,
        env_id=dataset.env_spec.id if dataset.env_spec else None,
    )


def _validate_metadata(dataset_id: str, metadata: dict[str, Any]) -> None:
    if metadata.get("total_episodes") == 0:
        raise InputError(f"{dataset_id} has no complete episode yet: total_episodes is 0.")
    # If a space is missing, Minari obtains it by importing the module that the file names.
    if not {"observation_space", "action_space"} <= metadata.keys():
        raise InputError(f"{dataset_id} does not record its observation and action spaces.")
    validate_positive_int(
        f"total_episodes of {dataset_id}", metadata["total_episodes"], MAX_EPISODES
    )


def _validate_array_sizes(path: Path, episode_indices: Array) -> None:
    """Bound the memory that Minari allocates: an HDF5 array can declare any shape."""
    byte_counts = []

    def validate_item(name: str, item: Any) -> None:
        if not isinstance(item, h5py.Dataset):
            return
        byte_counts.append(item.nbytes)
        max_ratio = _MAX_COMPRESSION_RATIO if item.compression else 1
        if item.nbytes > _MAX_UNALLOCATED_BYTES + max_ratio * item.id.get_storage_size():
            raise ValueError(f"{name} declares {item.nbytes:,} bytes, more than the file stores")

    with h5py.File(path) as file:
        for index in episode_indices:
            file[f"episode_{index}"].visititems(validate_item)
    if sum(byte_counts) > _MAX_TOTAL_BYTES:
        raise InputError(
            f"The arrays of {path} take {sum(byte_counts) / GIB:,.1f} GiB, and the limit is "
            f"{_MAX_TOTAL_BYTES // GIB} GiB. Reduce episodes."
        )


def _extract_columns(episode: minari.EpisodeData, length: int) -> tuple[Array, Array, Array]:
    """Return the observations, actions and rewards of `episode`, each with `length` rows."""
    observations = _flatten_nested(episode.observations)[:-1]
    columns = (observations, _flatten_nested(episode.actions), episode.rewards)
    if any(len(column) != length for column in columns):
        raise ValueError(f"the arrays of episode {episode.id} do not all have {length} steps")
    return columns


def _flatten_nested(values: Any) -> Array:
    """Concatenate a dict or tuple of arrays along the feature axis. An array keeps its shape."""
    if isinstance(values, np.ndarray):
        return values
    if isinstance(values, list):
        raise InputError("The dataset contains text, and read_dataset supports only numbers.")
    arrays = map(_flatten_nested, values.values() if isinstance(values, dict) else values)
    return np.hstack([array.reshape(len(array), -1) for array in arrays])
