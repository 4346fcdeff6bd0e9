"""A critic that predicts a death from RAM before the emulator reports it."""

import numpy as np

from fmc.storage.serialization import DeclaredState
from fmc.tree import Tree
from fmc.utils.data_validation import validate_instance
from fmc.utils.types import Array
from fmc.utils.validation import InputError, validate_positive_int
from fmc.walkers import Walkers

_BYTE_VALUE_COUNT = 256
# The weight of a predicted death is not 0, so that an elite walker can disprove the prediction.
PREDICTED_DEATH_WEIGHT = 1e-4
SINGLE_INDICATOR_WEIGHT = 0.3
_MIN_INDICATORS = 2
_MAX_DEATHS_PER_STEP = 3
_NEW_VALUE_DECAY = 0.99  # per safe state
_NEW_VALUE_PRIOR = 0.2
_MAX_NEW_VALUE_RATE = 0.03  # a byte that takes new values more often is a score or a clock
_WARMUP_DELAYS = 1.25  # at first every value is new


class Omens(DeclaredState):
    """Predicts deaths in games that animate one for seconds, often paying points, before it counts.

    A state is *safe* once a descendant has survived `delay` further steps. A value of a byte is a
    death *indicator* if it occurred within `delay` steps before deaths at different times and in no
    safe state, and safe states rarely show a new value in that byte. This finds a death timer but
    not a score. A walker with one indicator has weight 0.3, and with more, 1e-4.

    Args:
        tree: The swarm's tree.
        start: The start's `(1, bytes)` observation.
        delay: The longest time from a fatal state to the reported death, in steps.

    Attributes:
        predicted_dead: A mask of the walkers of the last call with at least two indicators.
    """

    state_attributes = (
        "delay",
        "predicted_dead",
        "_node_observations",
        "_node_times",
        "_first_safe_times",
        "_first_death_times",
        "_last_death_times",
        "_safe_until",
        "_new_value_counts",
        "_safe_state_count",
    )

    def __init__(self, tree: Tree, start: Array, delay: int) -> None:
        validate_instance("tree", tree, Tree)
        if not (isinstance(start, np.ndarray) and start.ndim == 2 and start.dtype.kind in "iu"):
            raise InputError(f"start must be a (1, bytes) array of integers, not {start!r:.100}.")
        byte_count = start.shape[1]
        self.delay = validate_positive_int("delay", delay)
        self.predicted_dead = np.empty(0, bool)
        self._tree = tree
        self._byte_indices = np.arange(byte_count)
        self._node_observations = start
        self._node_times = np.zeros(1, int)
        self._first_safe_times = np.full((byte_count, _BYTE_VALUE_COUNT), np.inf)
        self._first_death_times = np.full((byte_count, _BYTE_VALUE_COUNT), np.inf)
        self._last_death_times = np.full((byte_count, _BYTE_VALUE_COUNT), -np.inf)
        self._safe_until = 0
        self._new_value_counts = np.zeros(byte_count)
        self._safe_state_count = 0.0

    def __call__(self, walkers: Walkers) -> Array:
        self._record_walkers(walkers)
        max_new_values = _MAX_NEW_VALUE_RATE * (self._safe_state_count + 1)
        stable_bytes = np.flatnonzero(self._new_value_counts + _NEW_VALUE_PRIOR < max_new_values)
        entries = stable_bytes, walkers.observations[:, stable_bytes]
        # Until the search has survived past a death, every later value would appear unsafe.
        cutoff = np.minimum(self._last_death_times[entries] - self.delay / 4, self._safe_until)
        is_never_safe = np.isinf(self._first_safe_times[entries])
        indicator_counts = (is_never_safe & (self._first_death_times[entries] < cutoff)).sum(1)
        self.predicted_dead = indicator_counts >= _MIN_INDICATORS
        weights = np.where(indicator_counts, SINGLE_INDICATOR_WEIGHT, 1.0)
        return np.where(self.predicted_dead, PREDICTED_DEATH_WEIGHT, weights)

    def skip(self, time: int) -> None:
        """Prevent the states up to an accepted death at step `time` from counting as safe."""
        self._safe_until = max(self._safe_until, time + self.delay // 4)

    def forget(self, nodes: Array) -> None:
        """Exclude `nodes`, whose observations this critic has not received, from its statistics."""
        self._resize_node_arrays()
        self._node_times[nodes] = np.iinfo(int).min

    def _resize_node_arrays(self) -> None:
        node_count = len(self._tree.parents)
        if len(self._node_times) < node_count:
            shape = (node_count, len(self._byte_indices))
            self._node_observations = np.resize(self._node_observations, shape)
            self._node_times = np.resize(self._node_times, node_count)

    def _record_walkers(self, walkers: Walkers) -> None:
        self._resize_node_arrays()
        self._node_observations[walkers.nodes] = walkers.observations
        self._node_times[walkers.nodes] = walkers.times
        for node in walkers.nodes[walkers.dead][:_MAX_DEATHS_PER_STEP]:
            time = self._node_times[node]
            preceding_nodes = self._get_path_after(node, time - self.delay)[:-1]
            entries = self._byte_indices, self._node_observations[preceding_nodes]
            self._first_death_times[entries] = np.minimum(self._first_death_times[entries], time)
            self._last_death_times[entries] = np.maximum(self._last_death_times[entries], time)
        best = np.where(walkers.dead, -np.inf, walkers.scores).argmax()
        safe_until = int(walkers.times[best]) - self.delay
        if not walkers.dead[best] and safe_until > self._safe_until + self.delay // 6:
            self._mark_safe(walkers.nodes[best], safe_until)

    def _mark_safe(self, leaf: int, safe_until: int) -> None:
        for node in self._get_path_after(leaf, self._safe_until):
            time = self._node_times[node]
            if time > safe_until:
                break
            entries = self._byte_indices, self._node_observations[node]
            first_safe_times = self._first_safe_times[entries]
            if time > _WARMUP_DELAYS * self.delay:
                self._new_value_counts = _NEW_VALUE_DECAY * self._new_value_counts
                self._new_value_counts[first_safe_times > time - self.delay / 2] += 1
                self._safe_state_count = _NEW_VALUE_DECAY * self._safe_state_count + 1
            self._first_safe_times[entries] = np.minimum(first_safe_times, time)
        self._safe_until = safe_until

    def _get_path_after(self, node: int, time: int) -> list[int]:
        """Return the nodes after step `time` on the path to `node`, the earliest first."""
        nodes = []
        while node >= 0 and self._node_times[node] > time:
            nodes.append(node)
            node = self._tree.parents[node]
        return nodes[::-1]
