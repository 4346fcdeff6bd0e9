"""Writing of Minari datasets, one complete episode at a time."""

import shutil
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
from gymnasium import spaces

from fmc.learn.datasets.file_locks import get_hdf5_path, is_lock_error, retry_call
from fmc.learn.datasets.trajectories import Env, Trajectory
from fmc.learn.datasets.validation import resolve_dataset_directory, validate_observation_size
from fmc.learn.optional_dependencies import require_learn_extra
from fmc.storage.archive import write_atomically
from fmc.utils.validation import InputError

with require_learn_extra():
    # Minari imports h5py and PIL at its first write, which is after an episode has been planned.
    import h5py
    import minari
    import PIL  # noqa: F401
    from minari.data_collector import EpisodeBuffer
    from minari.serialization import serialize_space
    from minari.storage import get_dataset_path

_READER_TIMEOUT = 0.5  # the seconds to wait for readers before the file is copied


class DatasetWriter:
    """Appends episodes to a dataset that the first call of `add_episode` creates.

    The constructor validates the id, the spaces and the episode size, and writes nothing.
    """

    def __init__(
        self, dataset_id: str, env: Env, horizon: int, description: str, overwrite: bool
    ) -> None:
        self.path = resolve_dataset_directory(dataset_id)
        self._dataset_id = dataset_id
        self._env = env
        self._description = description
        self._overwrite = overwrite
        self._dataset: minari.MinariDataset | None = None
        self._validate_destination()
        try:
            serialize_space(env.observation_space)
            serialize_space(env.action_space)
        except NotImplementedError as error:
            raise InputError(f"Minari cannot store the spaces of env: {error}") from None
        validate_observation_size(env.observation_space, horizon, "horizon")

    def add_episode(self, trajectory: Trajectory) -> None:
        """Write `trajectory` to disk as the next episode."""
        actions, observations, rewards, terminations, truncations = zip(
            *trajectory.steps, strict=True
        )
        episode = EpisodeBuffer(
            seed=trajectory.seed,
            observations=_stack_samples(
                self._env.observation_space, (trajectory.initial_observation, *observations)
            ),
            actions=_stack_samples(self._env.action_space, actions),
            rewards=list(rewards),
            terminations=list(terminations),
            truncations=list(truncations),
        )
        if self._dataset is None:
            create_dataset = partial(self._create_dataset, episode)
            self._dataset = retry_call(create_dataset, is_lock_error, _READER_TIMEOUT)
        else:
            self._append_episode(partial(self._dataset.update_dataset_from_buffer, [episode]))

    def _append_episode(self, write_episode: Callable[[], None]) -> None:
        """Call `write_episode`, which modifies nothing if a reader holds the lock of the file."""
        while True:
            try:
                return retry_call(write_episode, is_lock_error, _READER_TIMEOUT)
            except OSError as error:
                if not is_lock_error(error):
                    raise
            _detach_readers(get_hdf5_path(self.path))

    def _create_dataset(self, first_episode: EpisodeBuffer) -> minari.MinariDataset:
        self._validate_destination()  # another process may have created it since the constructor
        with _replace_with_rollback(self.path), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`.*` is set to None")  # optional author and link
            return minari.create_dataset_from_buffers(
                self._dataset_id,
                [first_episode],
                self._env,
                algorithm_name="fmc",
                description=self._description,
                jpeg_encoding=False,  # lossy pixels would not match a replay
            )

    def _validate_destination(self) -> None:
        is_replaceable = self._overwrite and (self.path / "data").is_dir()
        if self.path.exists() and not is_replaceable:
            raise InputError(
                f"{self._dataset_id} already exists, at {self.path}. Choose another id, or replace "
                "it with --overwrite (overwrite=True in Python)."
            )


def _detach_readers(path: Path) -> None:
    """Replace the HDF5 file `path` with an unlocked copy. Its readers keep the original open.

    The file is unchanged if another process is writing to it (`BlockingIOError`), or on Windows,
    which does not replace an open file (`PermissionError`). The caller then continues to wait.
    """
    with (
        suppress(BlockingIOError, PermissionError),
        write_atomically(path, overwrite=True) as temporary,
        h5py.File(path),
    ):
        shutil.copy(path, temporary)


@contextmanager
def _replace_with_rollback(directory: Path) -> Iterator[None]:
    """Move `directory` to a backup, which is restored if the body raises and deleted otherwise."""
    backup = Path(mkdtemp(prefix=".", dir=get_dataset_path()), directory.name)
    if directory.exists():
        shutil.move(directory, backup)
    try:
        yield
    except BaseException:
        shutil.rmtree(directory, ignore_errors=True)
        if backup.exists():
            shutil.move(backup, directory)
        backup.parent.rmdir()
        raise
    shutil.rmtree(backup.parent)


def _stack_samples(space: spaces.Space[Any], samples: Sequence[Any]) -> Any:
    """Stack elements of `space` along a new first axis, keeping the nesting of the space."""
    match space:
        case spaces.Dict():
            return {
                key: _stack_samples(subspace, [sample[key] for sample in samples])
                for key, subspace in space.items()
            }
        case spaces.Tuple():
            return tuple(map(_stack_samples, space, zip(*samples, strict=True), strict=False))
        case spaces.Text():
            return list(samples)
        case _:
            return np.array(samples, space.dtype)
