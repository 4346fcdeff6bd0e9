"""What the checkpoints of `plan` and `minimize` share: locking, problem identity, rate limiting."""

import hashlib
import json
import warnings
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any, Self

import numpy as np

from fmc.storage.archive import check_writable, expand_path
from fmc.utils.types import PathLike
from fmc.utils.validation import InputError

INTERVAL_FACTOR = 100
"""The interval before the next write, as a multiple of the last write's duration."""
_TEMPORARY_PREFIX = f".{'[0-9a-f]' * 8}."  # the pattern of `write_atomically`
_BIT_GENERATORS = (
    np.random.PCG64,
    np.random.PCG64DXSM,
    np.random.MT19937,
    np.random.Philox,
    np.random.SFC64,
)


class Checkpoint:
    """The file in which a run stores its progress.

    Args:
        path: The checkpoint file.
        outputs: Other files that the run writes.
    """

    def __init__(self, path: PathLike, outputs: Iterable[PathLike | None] = ()) -> None:
        self.path = expand_path("checkpoint", path)
        self.outputs = [_resolve_path(output) for output in outputs if output is not None]
        if contains_path(path, self.outputs):
            raise InputError(f"{path} cannot be both the checkpoint and an output.")

    @classmethod
    def with_outputs(
        cls, checkpoint: PathLike | Checkpoint, outputs: Iterable[PathLike | None] = ()
    ) -> Self:
        """Return a `Checkpoint` for a path or for another `Checkpoint`, with `outputs` added."""
        if isinstance(checkpoint, Checkpoint):
            return cls(checkpoint.path, [*checkpoint.outputs, *outputs])
        return cls(checkpoint, outputs)

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Exclude other runs. The operating system releases the lock if the process is killed."""
        from filelock import FileLock, Timeout

        check_writable(self.path, overwrite=True)
        self.path = self.path.resolve()
        lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"{self.path} is in use by another run.") from None
        try:
            for temporary in self.path.parent.glob(f"{_TEMPORARY_PREFIX}*"):
                if temporary.name.split(".", 2)[2] == self.path.name:  # left by a killed write
                    temporary.unlink()
            yield
        finally:
            with suppress(OSError):
                Path(lock.lock_file).unlink()
            lock.release()

    def check_problem(self, stored: Mapping[str, Any], problem: Mapping[str, Any]) -> None:
        """Raise `InputError` for the first entry of `problem` that differs in `stored`."""
        for name, value in json.loads(json.dumps(problem)).items():
            stored_value = stored.get(name)
            if stored_value != value:
                is_opaque = name == "rng" or str(value).startswith("#")
                detail = "differs" if is_opaque else f"was {stored_value!r}, not {value!r}"
                raise self.make_mismatch_error(f"its {name} {detail}")

    def make_mismatch_error(self, reason: str) -> InputError:
        """Return the error for a file that a call with other arguments wrote."""
        return InputError(
            f"{self.path} is the checkpoint of another problem: {reason}. Repeat the call that "
            "wrote it, or name another file."
        )

    @contextmanager
    def guard_write(self) -> Iterator[Path]:
        """Yield the path, and turn a failed write into a warning so that the run continues."""
        try:
            yield self.path
        except (OSError, InputError) as error:
            warnings.warn(
                f"Cannot update {self.path}, which keeps its earlier state: {error}", stacklevel=1
            )


class WriteRateLimiter:
    """Rate limiter that keeps checkpoint writes below 1% of wall time."""

    def __init__(self, min_interval: float = 0.0) -> None:
        self._min_interval = min_interval
        self._next_write_time = 0.0

    @property
    def is_due(self) -> bool:
        return monotonic() >= self._next_write_time

    @contextmanager
    def measure_write(self) -> Iterator[None]:
        """Time the enclosed write, and schedule the next one."""
        start_time = monotonic()
        try:
            yield
        finally:
            end_time = monotonic()
            interval = max(INTERVAL_FACTOR * (end_time - start_time), self._min_interval)
            self._next_write_time = end_time + interval


def contains_path(path: PathLike | None, outputs: Iterable[str]) -> bool:
    """Return whether `path` resolves to one of the absolute paths in `outputs`."""
    return path is not None and _resolve_path(path) in outputs


def compute_file_digest(path: Path) -> str:
    """Return the SHA-256 of a file's contents, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_file_unchanged(path: Path, digests: Mapping[str, str]) -> bool:
    """Return whether `path` has the digest that `digests` holds for its absolute path."""
    digest = digests.get(_resolve_path(path))
    return digest is not None and path.is_file() and compute_file_digest(path) == digest


def compute_checksum(*arrays: Any) -> str:
    """Return the CRC-32 of the arrays' bytes, as `#` and eight hexadecimal digits."""
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(array).tobytes(), checksum)
    return f"#{checksum:08x}"


def get_component_name(component: Any) -> str | None:
    """Return the name of a function, or of an object's class."""
    return None if component is None else getattr(component, "__name__", type(component).__name__)


def get_generator_state(rng: np.random.Generator) -> Any:
    """Return the state of `rng` as JSON data."""
    return json.loads(json.dumps(rng.bit_generator.state, default=np.ndarray.tolist))


def create_generator(state: Mapping[str, Any]) -> np.random.Generator:
    """Return a generator in a state that `get_generator_state` returned."""
    types = {kind.__name__: kind for kind in _BIT_GENERATORS}
    bit_generator: Any = types[state["bit_generator"]](0)
    bit_generator.state = state
    return np.random.Generator(bit_generator)


def _resolve_path(path: PathLike) -> str:
    return str(expand_path("an output", path).resolve())
