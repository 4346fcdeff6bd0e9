"""The points that `Optimizer.ask` has returned, and the matching of told points to them."""

from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from fmc.optimize.search_space import SearchSpace
from fmc.optimize.solver_task import EvaluationRequest
from fmc.utils.types import Array
from fmc.utils.validation import InputError

MATCH_TOLERANCE = 1e-4
"""A told point this close to a pending one, in scaled coordinates, is that point after rounding."""
INTEGER_TOLERANCE = 1e-6
INITIAL_NEIGHBOR_COUNT = 2
NEIGHBOR_COUNT_GROWTH = 4
REBUILD_COST_FACTOR = 4
"""The k-d tree is rebuilt after this many extra comparisons for each pending point."""
# A pending point expires after TIMEOUT_EVALUATIONS later values, plus TIMEOUT_BATCHES batches.
TIMEOUT_EVALUATIONS = 20
TIMEOUT_BATCHES = 8


class _PendingPoint(NamedTuple):
    request: EvaluationRequest
    told_count: int  # when it was asked for


class _Entry(NamedTuple):
    """The requests for one `x`, oldest first. Of equally near entries, the lowest `order` wins."""

    order: int
    key: bytes
    pending_points: list[_PendingPoint]


class PendingPoints:
    """Finds the request of a told point, by its exact value or as its nearest neighbor.

    The k-d tree is built only once a rounded point is told. Entries that were added since are
    compared one by one and removed ones are skipped, until that has cost as much as a new tree.
    """

    def __init__(self, space: SearchSpace) -> None:
        self._space = space
        self._entries: dict[bytes, _Entry] = {}
        self._orders = count()
        self._tree: KDTree | None = None
        self._tree_entries: list[_Entry] = []
        self._recent_entries: list[_Entry] = []
        self._extra_cost = 0

    def __len__(self) -> int:
        return len(self._entries)

    def add_request(self, x: Array, request: EvaluationRequest, told_count: int) -> None:
        """Record that `x` was asked for when `told_count` values had been told."""
        key = x.tobytes()
        if key not in self._entries:
            self._entries[key] = _Entry(next(self._orders), key, [])
            if self._tree is not None:
                self._recent_entries.append(self._entries[key])
                self._add_extra_cost(1)
        self._entries[key].pending_points.append(_PendingPoint(request, told_count))

    def pop_exact_request(self, x: Array) -> EvaluationRequest | None:
        """Remove and return the oldest request for `x`, if there is one."""
        entry = self._entries.get(x.tobytes())
        return None if entry is None else self._pop_request(entry)

    def pop_nearest_request(self, x: Array) -> EvaluationRequest | None:
        """Remove and return the request that `x` is a rounded copy of, if there is one."""
        if not self._entries or not self._space.is_valid(x):
            return None
        if self._tree is None:
            self._tree_entries = list(self._entries.values())
            self._tree = KDTree(self._encode_entries(self._tree_entries))
        point = self._space.encode(x) / self._space.start_scales
        matches, neighbor_count = self._query_tree(self._tree, point)
        if self._recent_entries:
            distances = np.abs(self._encode_entries(self._recent_entries) - point).max(axis=1)
            matches += _select_matches(distances.tolist(), self._recent_entries)
        self._add_extra_cost(neighbor_count - INITIAL_NEIGHBOR_COUNT + len(self._recent_entries))
        return self._pop_request(min(matches)[1]) if matches else None

    def pop_expired_request(self, told_count: int, batch_size: int) -> EvaluationRequest | None:
        """Remove and return the oldest request, if many later values have been told."""
        if not self._entries:
            return None
        entry = next(iter(self._entries.values()))
        timeout = TIMEOUT_EVALUATIONS + TIMEOUT_BATCHES * max(batch_size, len(self._entries))
        is_expired = told_count - entry.pending_points[0].told_count >= timeout
        return self._pop_request(entry) if is_expired else None

    def _query_tree(self, tree: KDTree, point: Array) -> tuple[list[tuple[float, _Entry]], int]:
        """Return matches that include all of the nearest ones, and the neighbors examined."""
        neighbor_count = INITIAL_NEIGHBOR_COUNT
        while True:
            distances, indices = tree.query(
                point, neighbor_count, p=np.inf, distance_upper_bound=MATCH_TOLERANCE
            )
            entries = [self._tree_entries[index] for index in indices.tolist() if index < tree.n]
            matches = _select_matches(distances.tolist(), entries)
            if len(entries) < neighbor_count or (matches and matches[0][0] < distances[-1]):
                return matches, neighbor_count
            neighbor_count *= NEIGHBOR_COUNT_GROWTH

    def _encode_entries(self, entries: list[_Entry]) -> Array:
        xs = np.frombuffer(b"".join(entry.key for entry in entries)).reshape(len(entries), -1)
        return self._space.encode(xs) / self._space.start_scales

    def _add_extra_cost(self, comparison_count: int) -> None:
        self._extra_cost += comparison_count
        if self._extra_cost > REBUILD_COST_FACTOR * len(self._entries):
            self._tree = None
            self._tree_entries = []
            self._recent_entries = []
            self._extra_cost = 0

    def _pop_request(self, entry: _Entry) -> EvaluationRequest:
        request = entry.pending_points.pop(0).request
        if not entry.pending_points:
            del self._entries[entry.key]
        return request


def _select_matches(distances: list[float], entries: list[_Entry]) -> list[tuple[float, _Entry]]:
    return [
        (distance, entry)
        for distance, entry in zip(distances, entries, strict=False)
        if distance < MATCH_TOLERANCE and entry.pending_points
    ]


def correct_rounding(space: SearchSpace, xs: Array) -> Array:
    """Return `(n, variables)` points, with those that rounding has made invalid moved back.

    Raises:
        InputError: If a variable is farther from its bounds or from an integer, or is not finite.
    """
    if space.is_valid(xs).all() and np.isfinite(xs).all():
        return xs
    valid_xs = np.clip(
        np.where(space.integrality, np.rint(xs) + 0.0, xs), space.x_low, space.x_high
    )
    magnitudes = np.abs(valid_xs)
    linear_scales = np.minimum(np.maximum(magnitudes, 1), space.x_high - space.x_low)
    scales = np.where(space.free_mask & ~space.log_scale, linear_scales, magnitudes)
    tolerances = np.where(space.integrality, INTEGER_TOLERANCE, MATCH_TOLERANCE * scales)
    with np.errstate(invalid="ignore"):
        invalid_mask = ~(np.abs(xs - valid_xs) <= tolerances)
    if invalid_mask.any():
        row, column = np.argwhere(invalid_mask)[0]
        kind = "an integer" if space.integrality[column] else "a finite number"
        raise InputError(
            f"points[{row}, {column}] must be {kind} within the bounds ({space.x_low[column]:g}, "
            f"{space.x_high[column]:g}), not {float(xs[row, column])!r}. No value was recorded."
        )
    return valid_xs
