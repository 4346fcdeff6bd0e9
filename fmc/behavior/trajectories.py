"""Reading of runs from episode files, NumPy arrays and CSV tables."""

import re
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fmc.storage.archive import is_shape_plausible, translate_read_errors
from fmc.storage.csv_cells import normalize_name
from fmc.storage.csv_reader import read_table
from fmc.utils.types import Array
from fmc.utils.validation import InputError

_REWARD_COLUMNS = ("reward", "rewards")
_NON_FEATURE_COLUMNS = ("step", "timestep", "time", "timestamp", *_REWARD_COLUMNS)


class Trajectory(NamedTuple):
    """One run from a file.

    Attributes:
        states: One row for each step.
        score: The sum of the rewards, if the file has them.
        feature_names: The lowercase names of the columns, if the file has them.
    """

    states: Array
    score: float | None = None
    feature_names: tuple[str, ...] = ()


def read_trajectories(paths: Iterable[Path]) -> dict[str, Trajectory]:
    """Read each file, and return the runs by path, in natural sort order.

    Named columns are reordered to match the first file that has names.

    Raises:
        InputError: If a file cannot be read, or two files have different column names.
    """
    runs = {str(path): _read_trajectory(path) for path in sorted(paths, key=_get_natural_sort_key)}
    named_paths = [path for path, run in runs.items() if run.feature_names]
    for path in named_paths[1:]:
        run = runs[path]
        expected_names = runs[named_paths[0]].feature_names
        if run.feature_names == expected_names:
            continue
        has_duplicates = len(set(expected_names)) < len(expected_names)
        if has_duplicates or sorted(run.feature_names) != sorted(expected_names):
            raise InputError(
                f"{path} has the columns {', '.join(run.feature_names)}, and {named_paths[0]} has "
                f"{', '.join(expected_names)}."
            )
        columns = [run.feature_names.index(name) for name in expected_names]
        runs[path] = Trajectory(run.states[:, columns], run.score, expected_names)
    return runs


def _get_natural_sort_key(path: Path) -> list[int | str]:
    """Return a key under which `step_9` precedes `step_10`."""
    parts = re.split(r"(\d+)", str(path).lower())
    return [int(part) if part.isdecimal() else part for part in parts]


def _read_trajectory(path: Path) -> Trajectory:
    match path.suffix.lower():
        case ".npz":
            return _replay_episode(path)
        case ".npy":
            return _read_array(path)
    return _read_csv(path)


def _read_array(path: Path) -> Trajectory:
    with translate_read_errors(path, "trajectory"):
        # Memory mapping allocates nothing, and fails if the file is shorter than its shape.
        states = np.lib.format.open_memmap(path, "r")
        if not is_shape_plausible(states.shape, states.dtype, path.stat().st_size):
            raise ValueError(f"its shape {states.shape} exceeds the size of the file")
        return Trajectory(np.array(states))


def _read_csv(path: Path) -> Trajectory:
    table = read_table(path, _NON_FEATURE_COLUMNS)
    names = [normalize_name(name) for name in table.names]
    reward_columns = [index for index, name in enumerate(names) if name in _REWARD_COLUMNS]
    if len(reward_columns) > 1:
        raise InputError(f"{path} has {len(reward_columns)} reward columns. Keep one of them.")
    score = float(table.parse_numbers(reward_columns).sum()) if reward_columns else None
    excluded_columns = {index for index, name in enumerate(names) if name in _NON_FEATURE_COLUMNS}
    columns = [
        column
        for column in range(table.width)
        if column not in excluded_columns and not table.is_text_column(column)
    ]
    # Units stay in the names, so that a column in meters does not match one in centimeters.
    feature_names = tuple(table.names[column].lower() for column in columns) if names else ()
    return Trajectory(table.parse_numbers(columns), score, feature_names)


def _replay_episode(path: Path) -> Trajectory:
    # Deferred, so that comparing arrays and tables does not import Gymnasium and the planner.
    from fmc.envs.spaces import create_observation_encoder
    from fmc.planning.episode import Episode

    episode = Episode.load(path)
    observations = []
    try:
        for moment in episode.replay(**episode.light_options()):
            observations.append(deepcopy(moment.observation))  # environments may reuse a buffer
        episode.confirm(moment.score)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    encode_observations = create_observation_encoder(moment.env.observation_space)
    return Trajectory(encode_observations(observations), episode.score)
