"""The archive of Go-Explore (Ecoffet et al., 2021): the best walker found in each cell."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fmc import kernels
from fmc.memory import Memory
from fmc.storage.serialization import DeclaredState
from fmc.utils.types import Array
from fmc.utils.validation import InputError
from fmc.walkers import Walkers

type Cells = Callable[[Array], Any]
"""Maps `(batch, features)` observations to `(batch, k)` numbers, which are rounded down.

Equal rows are one cell. A row with a NaN belongs to no cell, and its state is not archived.
"""

MAX_CELLS = 20_000  # 25 MB of Atari states
# After this many samples a later walker may replace a cell's, whose state may be fatal.
_MAX_PROTECTED_SAMPLES = 8
_SAMPLING_EXPONENT = -1.5  # heavy-tailed, because the best score may lie in a dead end


class CellArchive(DeclaredState):
    """Holds the highest-scoring, and then the earliest, walker of each cell.

    Attributes:
        cells: The cell function.
        memory: Holds the walkers under the key `"cells"`, so that the swarm keeps their paths.
        visit_counts: The visits to each cell since its score last rose.
    """

    state_attributes = ("cells", "memory", "visit_counts", "_keys", "_sample_counts")

    def __init__(self, cells: Cells, start: Walkers) -> None:
        if not callable(cells):
            raise InputError(f"cells must be a function, not {cells!r:.100}.")
        self.cells = cells
        self.compute_cell_rows(start.observations.repeat(2, axis=0))  # to report errors early
        self.memory = Memory()
        self.clear_cells()

    @property
    def walkers(self) -> Walkers | None:
        return self.memory.get("cells")

    def clear_cells(self) -> None:
        self.memory.clear()
        self.visit_counts: Array = np.empty(0)
        self._keys = np.empty(0, np.int64)
        self._sample_counts = np.empty(0)

    def add_walkers(self, walkers: Walkers) -> Array:
        """Count a visit by each walker, and return a mask of those that were archived."""
        rows = self.compute_cell_rows(walkers.observations)
        indices = np.flatnonzero(~np.isnan(rows).any(axis=1))
        archived_mask = np.zeros(len(walkers), bool)
        if len(indices):
            old_count = len(self._keys)
            self._keys = np.append(self._keys, kernels.hash_rows(rows[indices]))
            self.visit_counts = np.append(self.visit_counts, np.ones(len(indices)))
            self._sample_counts = np.append(self._sample_counts, np.zeros(len(indices)))
            kept = self._merge_cells(Walkers.join([*self.memory.values(), walkers.take(indices)]))
            archived_mask[indices[kept[kept >= old_count] - old_count]] = True
        return archived_mask

    def recompute_cells(self) -> None:
        """Group the archived walkers again, after a change of the cell function."""
        if self.walkers is not None:
            self._keys = kernels.hash_rows(self.compute_cell_rows(self.walkers.observations))
            self._merge_cells(self.walkers)

    def sample_walkers(self, count: int, rng: np.random.Generator) -> Walkers:
        """Sample cells with weight (rank of the score × visits)^−1.5, and count it as a visit."""
        walkers = self.memory["cells"]
        _, ranks = np.unique(-walkers.scores, return_inverse=True)
        weights = ((1 + ranks) * self.visit_counts) ** _SAMPLING_EXPONENT
        indices = rng.choice(len(weights), count, p=weights / weights.sum())
        np.add.at(self.visit_counts, indices, 1)
        np.add.at(self._sample_counts, indices, 1)
        return walkers.take(indices)

    def compute_cell_rows(self, observations: Array) -> Array:
        """Return the `(batch, k)` rounded result of the cell function."""
        result = self.cells(observations)
        try:
            rows = np.array(result, float)
        except TypeError, ValueError:
            raise InputError(f"cells must return numbers, not {result!r:.100}.") from None
        if rows.ndim not in (1, 2) or len(rows) != len(observations):
            raise InputError(
                f"For {len(observations)} observations, cells returned shape {rows.shape}, "
                "not one row for each."
            )
        return np.floor(rows.reshape(len(rows), -1)) + 0.0  # −0.0 and 0.0 would hash differently

    def _merge_cells(self, walkers: Walkers) -> Array:
        """Keep one of `walkers` for each key, and return their indices."""
        is_replaceable = self._sample_counts >= _MAX_PROTECTED_SAMPLES
        order = np.lexsort((walkers.times, is_replaceable, -walkers.scores, self._keys))
        keys = self._keys[order]
        scores = walkers.scores[order]
        is_first = np.append(True, keys[1:] != keys[:-1])
        kept = order[is_first]
        cell_indices = is_first.cumsum() - 1
        # A higher score resets the visits of its cell, so that the gain spreads to its neighbors.
        has_best_score = scores == scores[is_first][cell_indices]
        self.visit_counts = np.bincount(
            cell_indices, np.where(has_best_score, self.visit_counts[order], 0)
        )
        if len(kept) > MAX_CELLS:
            best = np.sort(np.lexsort((self.visit_counts, -walkers.scores[kept]))[:MAX_CELLS])
            kept = kept[best]
            self.visit_counts = self.visit_counts[best]
        self._keys = self._keys[kept]
        self._sample_counts = self._sample_counts[kept]
        self.memory["cells"] = walkers.take(kept)
        return kept
