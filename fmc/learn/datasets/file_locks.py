"""Handling of HDF5's file lock, which excludes a writer and a reader from each other."""

import time
from collections.abc import Callable
from pathlib import Path

_POLL_INTERVAL = 0.005  # seconds


def get_hdf5_path(dataset_directory: Path) -> Path:
    """Return the file in which Minari stores the episodes of an HDF5 dataset."""
    return dataset_directory / "data" / "main_data.hdf5"


def is_lock_error(error: Exception) -> bool:
    """Return whether h5py raised `error` because the file is open, in this or another process."""
    messages = ("unable to lock file", "file is already open")
    return isinstance(error, OSError) and any(message in str(error) for message in messages)


def retry_call[T](
    function: Callable[[], T], is_transient: Callable[[Exception], bool], timeout: float
) -> T:
    """Return the result of `function`, retrying on transient errors for `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            return function()
        except Exception as error:
            if not is_transient(error) or time.monotonic() >= deadline:
                raise
        time.sleep(_POLL_INTERVAL)
