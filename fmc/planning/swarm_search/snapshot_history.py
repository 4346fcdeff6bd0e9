"""Earlier populations to backtrack to, with an exponential backoff on repeated failures."""

import numpy as np

from fmc.memory import Memory
from fmc.storage.serialization import DeclaredState
from fmc.tree import Tree
from fmc.utils.types import Array
from fmc.walkers import Walkers

FAILURE_RADIUS_MOVES = 6
"""Failures within this many moves of each other count as the same failure."""
_MAX_SNAPSHOT_SIZE = 32
# A snapshot is dropped when its age exceeds this many times the gap that it leaves.
_AGE_TO_GAP_RATIO = 6
_MAX_FAILURE_TIMES = 200
_BACKOFF_FACTOR = 1.6
_MAX_BACKOFF_EXPONENT = 50
_INITIAL_BACKOFF_MOVES = 3.0
_MIN_BACKOFF_MOVES = 1.5
_MAX_BASE_BACKOFF_MOVES = 12
_BACKOFF_SHRINKAGE = 0.9
_STALE_BRANCH_MOVES = 20


def get_reachable_mask(tree: Tree, start: Walkers, walkers: Walkers) -> Array:
    """Return which of `walkers` descend from `start`, which advances in closed loop."""
    return tree.find_roots(walkers.nodes) == start.nodes[0]


class SnapshotHistory(DeclaredState):
    """Keeps recent populations densely and older ones sparsely.

    Attributes:
        snapshots: The populations, keyed by their step and in ascending order.
    """

    state_attributes = ("snapshots", "_failure_times", "_base_backoff", "_last_backoff")

    def __init__(self, tree: Tree, action_repeat: int) -> None:
        self.snapshots = Memory()
        self._tree = tree
        self._action_repeat = action_repeat
        self._failure_times: list[int] = []
        self._base_backoff = _INITIAL_BACKOFF_MOVES * action_repeat
        self._last_backoff = 0.0

    def add_snapshot(self, walkers: Walkers) -> None:
        """Record the best of `walkers`, and drop the snapshots from their step on."""
        if len(walkers) > _MAX_SNAPSHOT_SIZE:
            walkers = walkers.take(np.argsort(-walkers.scores, kind="stable")[:_MAX_SNAPSHOT_SIZE])
        time = int(walkers.times.max())
        self._drop_snapshots_after(time - 1)
        self.snapshots[time] = walkers
        times: list[int] = list(self.snapshots)  # type: ignore[arg-type]
        for before, middle, after in zip(times, times[1:], times[2:], strict=False):
            if _AGE_TO_GAP_RATIO * (after - before) < time - after:
                del self.snapshots[middle]
                break

    def count_failures_near(self, time: int) -> int:
        radius = FAILURE_RADIUS_MOVES * self._action_repeat
        return sum(1 for failure_time in self._failure_times if abs(time - failure_time) < radius)

    def pop_retry_walkers(self, failed: Walkers, start: Walkers) -> Walkers:
        """Record a failure, and return a population that is earlier the more often it recurs."""
        time = int(failed.times.max())
        exponent = min(self.count_failures_near(time), _MAX_BACKOFF_EXPONENT)
        self._last_backoff = self._base_backoff * _BACKOFF_FACTOR**exponent
        self._failure_times = [*self._failure_times[-_MAX_FAILURE_TIMES:], time]
        walkers = self._pop_snapshot(time - self._last_backoff, start)
        # The ancestors of the failed walkers may already be in a fatal state.
        untried_mask = ~self._tree.get_ancestor_mask(failed.nodes)[walkers.nodes]
        return walkers.where(untried_mask) if untried_mask.any() else walkers

    def pop_walkers_before(self, time: float, start: Walkers) -> Walkers:
        """Clear the failures, and return the last population up to step `time`."""
        self._failure_times.clear()
        return self._pop_snapshot(time, start)

    def record_success(self) -> None:
        """Move the base backoff toward, and slightly below, the backoff that succeeded."""
        backoff = _BACKOFF_SHRINKAGE * (self._base_backoff**2 * self._last_backoff) ** (1 / 3)
        backoff = max(backoff, _MIN_BACKOFF_MOVES * self._action_repeat)
        self._base_backoff = min(backoff, _MAX_BASE_BACKOFF_MOVES * self._action_repeat)

    def accept_failure(self, time: int) -> None:
        """Prepare to continue from a failure at `time`, which may lie on an older branch."""
        self._failure_times.clear()
        self._drop_snapshots_after(time - _STALE_BRANCH_MOVES * self._action_repeat)

    def switch_branch(self, walker: Walkers, archived: Walkers) -> None:
        """Replace the snapshots with the ancestors of `walker` among them and among `archived`."""
        known = Walkers.join([*self.snapshots.values(), archived])
        ancestors = known.where(self._tree.get_ancestor_mask(walker.nodes)[known.nodes])
        self._failure_times.clear()
        self.snapshots.clear()
        for index in np.argsort(ancestors.times):
            self.add_snapshot(ancestors.take([index]))

    def _drop_snapshots_after(self, time: float) -> None:
        while self.snapshots and next(reversed(self.snapshots)) > time:  # type: ignore[operator]
            self.snapshots.popitem()

    def _pop_snapshot(self, time: float, start: Walkers) -> Walkers:
        self._drop_snapshots_after(time)
        while self.snapshots:
            _, walkers = self.snapshots.popitem()
            reachable_mask = get_reachable_mask(self._tree, start, walkers)
            if reachable_mask.any():
                return walkers.where(reachable_mask)
        self._failure_times.clear()
        return start
