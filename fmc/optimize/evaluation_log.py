"""The record of evaluations that the checkpoint of `minimize` and an `Optimizer` file store."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fmc.storage.point_keys import compute_point_keys
from fmc.utils.types import Array
from fmc.utils.validation import InputError

_COUNT_BYTES = 8


class LogEntry(NamedTuple):
    """One evaluation. `x` is None only if a version 1 file identified it by its key alone."""

    key: int
    value: float
    x: Array | None


class EvaluationLog:
    """An append-only sequence of evaluations, stored by column."""

    def __init__(self, variable_count: int) -> None:
        self.variable_count = variable_count
        self._keys = array("Q")
        self._values = array("d")
        self._has_point = array("B")
        self._points = array("d")

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[LogEntry]:
        xs = iter(self.get_points())
        for key, value, has_point in zip(self._keys, self._values, self._has_point, strict=True):
            yield LogEntry(key, value, next(xs) if has_point else None)

    def append_batch(self, xs: Array, values: Array) -> None:
        """Append `(batch, variables)` float points and their `(batch,)` float values."""
        self._keys.frombytes(compute_point_keys(xs).tobytes())
        self._values.frombytes(values.tobytes())
        self._has_point.frombytes(b"\x01" * len(values))
        self._points.frombytes(xs.tobytes())

    def append_entry(self, entry: LogEntry) -> None:
        """Append one evaluation, with or without its point."""
        self._keys.append(entry.key)
        self._values.append(entry.value)
        self._has_point.append(entry.x is not None)
        if entry.x is not None:
            self._points.frombytes(entry.x.tobytes())

    def append_arrays(self, arrays: Mapping[str, Array]) -> None:
        """Append the columns that `export_arrays` returned.

        Raises:
            ValueError: If their shapes are inconsistent.
        """
        has_point = arrays["has_point"].astype(bool)
        if not (
            arrays["keys"].shape == arrays["values"].shape == (len(has_point),) == has_point.shape
            and arrays["points"].shape == (np.count_nonzero(has_point), self.variable_count)
        ):
            raise ValueError("the shapes of keys, values, has_point and points are inconsistent")
        self._keys.frombytes(arrays["keys"].astype(np.uint64).tobytes())
        self._values.frombytes(arrays["values"].astype(float).tobytes())
        self._has_point.frombytes(has_point.tobytes())
        self._points.frombytes(arrays["points"].astype(float).tobytes())

    def append_bytes(self, data: bytes) -> None:
        """Append the evaluations that `export_bytes` returned."""
        count = int.from_bytes(data[:_COUNT_BYTES], "little")
        offset = _COUNT_BYTES
        arrays: dict[str, Array] = {}
        for name, dtype in (("keys", "<u8"), ("values", "<f8"), ("has_point", "u1")):
            arrays[name] = np.frombuffer(data, dtype, count, offset)
            offset += arrays[name].nbytes
        arrays["points"] = np.frombuffer(data[offset:], "<f8").reshape(-1, self.variable_count)
        self.append_arrays(arrays)

    def export_arrays(self) -> dict[str, Array]:
        """Return copies of the columns. `points` has a row for each true `has_point`."""
        return {
            "keys": np.array(self._keys, "<u8"),
            "values": np.array(self._values, "<f8"),
            "has_point": np.array(self._has_point, bool),
            "points": self.get_points().astype("<f8", copy=False),
        }

    def export_bytes(self) -> bytes:
        """Return the number of evaluations and then each column, in little-endian order."""
        columns = [column.tobytes() for column in self.export_arrays().values()]
        return b"".join([len(self).to_bytes(_COUNT_BYTES, "little"), *columns])

    def get_points(self) -> Array:
        """Return a copy of the stored points: `(count, variables)`."""
        return np.array(self._points).reshape(-1, self.variable_count)

    def get_point_values(self) -> Array:
        """Return the values of the rows of `get_points`."""
        return np.array(self._values)[np.array(self._has_point, bool)]

    def count_failures(self) -> int:
        """Return the number of values that are not finite."""
        return int(np.count_nonzero(~np.isfinite(np.array(self._values))))

    def find_resampled_point(self) -> tuple[Array, float] | None:
        """Return the point with the most finite values and their mean, if any point has two."""
        samples: defaultdict[int, list[float]] = defaultdict(list)
        points = {}
        for key, value, x in self:
            if x is not None:
                points[key] = x
            if np.isfinite(value):
                samples[key].append(value)
        # Of equally sampled points, the latest is the most advanced.
        key = max(reversed(points), key=lambda key: len(samples[key]), default=0)
        return (points[key], float(np.mean(samples[key]))) if len(samples[key]) > 1 else None


class EvaluationCache:
    """Serves each value of a stored log once, to a search that is repeating itself.

    Attributes:
        unreplayed_count: The stored evaluations that have been neither served nor drained.
    """

    def __init__(self, log: EvaluationLog) -> None:
        self.unreplayed_count = len(log)
        self._log = log
        columns = log.export_arrays()
        self._values = columns["values"].tolist()
        self._has_point = columns["has_point"].tolist()
        self._recovered_points: dict[int, Array] = {}
        # A noisy objective has several values for one key.
        self._indices_by_key: dict[int, list[int]] = {}
        for index, key in enumerate(columns["keys"].tolist()):
            self._indices_by_key.setdefault(key, []).append(index)

    def __bool__(self) -> bool:
        return bool(self._indices_by_key)

    def fill_values(self, xs: Array, values: Array, finished_mask: Array) -> None:
        """Set `values` and `finished_mask` in the rows for which a value is stored."""
        for row, key in enumerate(compute_point_keys(xs).tolist()):
            indices = self._indices_by_key.get(key)
            if indices is None:
                continue
            index = indices.pop(0)
            if not indices:
                del self._indices_by_key[key]
            if not self._has_point[index]:
                self._recovered_points[key] = xs[row].copy()
            values[row] = self._values[index]
            finished_mask[row] = True
            if self.unreplayed_count:
                self.unreplayed_count -= 1

    def iterate_entries(self) -> Iterator[LogEntry]:
        """Yield the stored evaluations, with any missing point that the search has requested."""
        for key, value, x in self._log:
            yield LogEntry(key, value, self._recovered_points.get(key) if x is None else x)

    def drain_unreplayed(self, limit: float, keep_serving: bool) -> EvaluationLog:
        """End the replay, and return up to `limit` evaluations that were not served, in order.

        With `keep_serving`, `fill_values` still serves them, so that none is computed again.
        """
        indices = sorted(index for indices in self._indices_by_key.values() for index in indices)
        entries = list(self.iterate_entries())
        log = EvaluationLog(self._log.variable_count)
        for index in indices[: int(min(limit, len(indices)))]:
            log.append_entry(entries[index])
        self.unreplayed_count = 0
        if not keep_serving:
            self._indices_by_key.clear()
        return log


def parse_evaluations(points: Any, values: Any, variable_count: int) -> tuple[Array, Array]:
    """Convert a user's evaluations to `(n, variable_count)` points and `(n,)` values.

    Raises:
        InputError: If they are not numbers, or their shapes do not match.
    """
    try:
        xs = np.array(points, float, ndmin=1)
        values = np.array(values, float).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(f"Points and values must be arrays of numbers: {error}") from None
    is_unambiguous = len(values) <= 1 or variable_count == 1
    if xs.ndim == 1 and xs.size == variable_count * len(values) and is_unambiguous:
        xs = xs.reshape(-1, variable_count)
    if xs.shape != (len(values), variable_count):
        raise InputError(
            f"These values need points of shape ({len(values)}, {variable_count}), not {xs.shape}."
        )
    return xs, values
