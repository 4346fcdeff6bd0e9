"""The checkpoint of `plan`: the whole search, and its best episode so far."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fmc.planning.episode import CHECKPOINT_FORMAT, CHECKPOINT_VERSION, Episode
from fmc.planning.episode_search import EpisodeSearch
from fmc.planning.options import EngineOptions
from fmc.planning.swarm_search.cell_archive import Cells
from fmc.spec import EnvironmentSpec
from fmc.storage.archive import read_archive, translate_read_errors, write_archive
from fmc.storage.checkpoint import (
    Checkpoint,
    WriteRateLimiter,
    compute_checksum,
    compute_file_digest,
    contains_path,
    get_component_name,
    get_generator_state,
    is_file_unchanged,
)
from fmc.storage.migrations import Contents
from fmc.storage.serialization import Encoder, validate_keys
from fmc.swarm_state import CheckpointMismatchError, get_supplied_objects
from fmc.utils.validation import InputError

_MIN_WRITE_INTERVAL_SECONDS = 0.5
_HEADER_KEYS = ("problem", "outputs", "episode", "searches")
# This key is optional: it exists once a command has written an output.
_DIGESTS_KEY = "output_digests"


class PlanCheckpoint:
    """Reads and writes the file of `checkpoint`, whose lock the caller holds.

    If the call has no seed (`is_seeded` is false), `rng` is set to the stored one.
    """

    def __init__(self, checkpoint: Checkpoint, rng: np.random.Generator, is_seeded: bool) -> None:
        self._checkpoint = checkpoint
        self._rate_limiter = WriteRateLimiter(_MIN_WRITE_INTERVAL_SECONDS)
        self._stored: Contents | None = None
        self._output_digests: dict[str, str] = {}
        if checkpoint.path.exists():
            with read_archive(checkpoint.path, CHECKPOINT_FORMAT, CHECKPOINT_VERSION) as contents:
                header, _ = contents
                self._output_digests = header.pop(_DIGESTS_KEY, {})
                validate_keys(header, _HEADER_KEYS, "the checkpoint")
                if not is_seeded:
                    rng.bit_generator.state = header["problem"]["rng"]
            self._stored = contents
        self._initial_rng_state = get_generator_state(rng)
        self._problem: dict[str, Any] = {}

    @property
    def is_due(self) -> bool:
        return self._rate_limiter.is_due

    def set_problem(
        self,
        environment: Any,
        spec: EnvironmentSpec,
        options: EngineOptions,
        cells: Cells | None,
        settings: Mapping[str, Any],
        algorithm: str,
    ) -> None:
        """Describe the call. Refuse a file of another call, and parts that cannot be stored."""
        parts = options.get_parts() | {"cells": cells}
        for name, part in parts.items():
            encoder = Encoder(get_supplied_objects(environment, spec))
            encoder.encode(part, f"the {name} {get_component_name(part)}")
        source = getattr(environment, "source", None)  # a `Gym`, perhaps wrapped
        self._problem = {
            "environment": spec.env_id or type(getattr(source, "unwrapped", environment)).__name__,
            "env_kwargs": repr(sorted(spec.env_kwargs.items())),
            **settings,
            "n_walkers": options.n_walkers,
            "reward_exponent": np.array(options.reward_exponent).tolist(),
            "distance_exponent": np.array(options.distance_exponent).tolist(),
            **{name: get_component_name(part) for name, part in parts.items()},
            "algorithm": algorithm,
            "rng": self._initial_rng_state,
            "start": compute_checksum(environment.reset().observations),
        }
        if self._stored is not None:
            header, _ = self._stored
            with translate_read_errors(self._checkpoint.path, CHECKPOINT_FORMAT):
                validate_keys(header["problem"], self._problem, "the problem")
                self._checkpoint.check_problem(header["problem"], self._problem)

    def restore_search(self, search: EpisodeSearch) -> None:
        """Load the stored state, if there is one, into a newly built `search`."""
        if self._stored is None:
            return
        header, arrays = self._stored
        with translate_read_errors(self._checkpoint.path, CHECKPOINT_FORMAT):
            states = [(state, arrays[f"search_{i}"]) for i, state in enumerate(header["searches"])]
            try:
                search.unpack_states(states)
            except CheckpointMismatchError as error:
                versions = ", ".join(map(" ".join, header["episode"]["versions"].items()))
                raise self._checkpoint.make_mismatch_error(
                    f"{error} (it was written with {versions}; Episode.load opens its best episode)"
                ) from None
        self._stored = None

    def save(self, search: EpisodeSearch, get_best_episode: Callable[[], Episode]) -> None:
        with self._rate_limiter.measure_write():
            episode_header, arrays = get_best_episode().contents()
            states = search.pack_states()
            header = {
                "problem": self._problem,
                "outputs": self._checkpoint.outputs,
                "episode": episode_header,
                "searches": [state for state, _ in states],
            }
            if self._output_digests:
                header[_DIGESTS_KEY] = self._output_digests
            arrays |= {f"search_{i}": block for i, (_, block) in enumerate(states)}
            with self._checkpoint.guard_write() as path:
                write_archive(path, CHECKPOINT_FORMAT, CHECKPOINT_VERSION, header, arrays, True)


class OutputRecord:
    """The files that a command has written, as the checkpoint `checkpoint_path` records them.

    A file belongs to the run only while it has the contents that the run wrote. With no
    checkpoint, no file does.

    Attributes:
        paths: The absolute paths of the outputs that the run last chose, the episode's first.
    """

    def __init__(self, checkpoint_path: Path | None) -> None:
        self._checkpoint = None if checkpoint_path is None else Checkpoint(checkpoint_path)
        self.paths: list[str] = []
        self._digests: dict[str, str] = {}
        if self._checkpoint is None or not self._checkpoint.path.exists():
            return
        with read_archive(self._checkpoint.path, CHECKPOINT_FORMAT, CHECKPOINT_VERSION) as contents:
            header, arrays = contents
            self.paths = [str(path) for path in header["outputs"]]
            self._digests = dict(header.get(_DIGESTS_KEY, {}))
            episode = Episode.from_contents(header["episode"], arrays)
        # An episode has no digest if the run was killed just after saving it, or wrote version 1.
        for path in map(Path, self.paths[:1]):
            if not self.is_owned(path) and _contains_episode(path, episode):
                self.add_file(path)

    def is_owned(self, path: Path) -> bool:
        """Return whether `path` is a file that this run wrote, and that has not changed since."""
        return is_file_unchanged(path, self._digests)

    def add_file(self, path: Path, planned_path: Path | None = None) -> None:
        """Record that the run has written `path`, in place of `planned_path` if that is given."""
        if self._checkpoint is None:
            return
        resolved_path = str(path.resolve())
        self._digests[resolved_path] = compute_file_digest(path)
        checkpoint = self._checkpoint
        with checkpoint.guard_write(), checkpoint.acquire_lock():
            with read_archive(checkpoint.path, CHECKPOINT_FORMAT, CHECKPOINT_VERSION) as contents:
                header, arrays = contents
                header[_DIGESTS_KEY] = self._digests
                header["outputs"] = [
                    resolved_path if contains_path(planned_path, [output]) else output
                    for output in header["outputs"]
                ]
            write_archive(
                checkpoint.path, CHECKPOINT_FORMAT, CHECKPOINT_VERSION, header, arrays, True
            )


def _contains_episode(path: Path, episode: Episode) -> bool:
    """Return whether the file `path` holds the same search result as `episode`."""
    with suppress(InputError):
        stored = Episode.load(path)
        names = ("env_id", "env_kwargs", "seed", "score", "simulated")
        stored_header, stored_arrays = stored.contents()
        header, arrays = episode.contents()
        return all(stored_header[name] == header[name] for name in names) and all(
            np.array_equal(stored_arrays.get(name, ()), array) for name, array in arrays.items()
        )
    return False
