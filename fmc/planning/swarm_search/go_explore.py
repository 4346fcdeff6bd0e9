"""The exploration phase of Go-Explore (Ecoffet et al., 2021), run when the score stagnates."""

from typing import NamedTuple

import numpy as np

from fmc.budget import SimulationBudget
from fmc.memory import Memory
from fmc.planning.swarm_search.automatic_cells import AutomaticCells
from fmc.planning.swarm_search.cell_archive import CellArchive
from fmc.storage.serialization import DeclaredState
from fmc.utils.types import Array
from fmc.walkers import Walkers

STAGNATION_MOVES = 40
"""The moves of the whole swarm without a gain after which an exploration starts."""
ARCHIVING_MOVES = 8
"""The moves without a gain after which walkers are archived."""
CONTINUE_PROBABILITY = 0.85
"""The probability that an exploring walker continues from a cell that it did not improve."""
_MAX_GAINS_PER_ARCHIVE = 6  # more gains since the last exploration make automatic cells outdated
_REFIT_INTERVAL = 32  # in cycles


class ExplorationEnd(NamedTuple):
    """The walkers with which play resumes, and whether they have a new best score."""

    walkers: Walkers
    has_improved: bool


class ExplorationStep(NamedTuple):
    """The walkers that stop exploring, and the archived walkers that replace them, if any."""

    stopped_mask: Array
    replacements: Walkers | None


class GoExplore(DeclaredState):
    """Alternates play with exploration from rarely visited cells.

    An exploration ends with a new best score, or when its budget is spent. In that case play
    resumes from the suspended population, and the next exploration has twice the budget.

    Args:
        archive: The cells.
        budget: The search's counter, which this class only reads.
        move_cost: The mean cost of one move of the whole swarm.
        has_horizon: Whether the episode has a fixed length.
        rng: The search's generator.

    Attributes:
        memory: The `"suspended"` population during an exploration, and the walkers of the
            `"last_gain"` until they are archived.
    """

    state_attributes = (
        "archive",
        "memory",
        "_exploration_budget",
        "_simulated_at_event",
        "_gain_count",
        "_best_score",
    )

    def __init__(
        self,
        archive: CellArchive,
        budget: SimulationBudget,
        move_cost: float,
        has_horizon: bool,
        rng: np.random.Generator,
    ) -> None:
        self.archive = archive
        self.memory = Memory()
        self._budget = budget
        self._move_cost = move_cost
        self._has_horizon = has_horizon
        self._rng = rng
        self._exploration_budget = STAGNATION_MOVES * move_cost
        self._simulated_at_event = 0  # the last gain or change of phase
        self._gain_count = _MAX_GAINS_PER_ARCHIVE
        self._best_score = -np.inf

    @property
    def suspended(self) -> Walkers | None:
        """The population that will resume play, while an exploration is running."""
        return self.memory.get("suspended")

    def record_play(self, viable: Walkers, has_gained: bool, cycle: int) -> bool:
        """Record a step of play, and return whether the score has stagnated."""
        if has_gained:
            self._simulated_at_event = self._budget.spent
            self.memory["last_gain"] = viable
            self._gain_count += 1
            is_outdated = self._gain_count > _MAX_GAINS_PER_ARCHIVE
            if is_outdated and isinstance(self.archive.cells, AutomaticCells):
                self.archive.clear_cells()
        stagnant_moves = (self._budget.spent - self._simulated_at_event) / self._move_cost
        if stagnant_moves > ARCHIVING_MOVES:
            if last_gain := self.memory.pop("last_gain", None):
                self._archive_walkers(last_gain, cycle)
            self._archive_walkers(viable, cycle)
        # With a horizon, play gets as much budget as exploration: time alone may bring a reward.
        max_moves = (
            self._exploration_budget / self._move_cost if self._has_horizon else STAGNATION_MOVES
        )
        return stagnant_moves > max_moves and self.archive.walkers is not None

    def start_exploration(self, population: Walkers, size: int) -> Walkers:
        """Suspend `population`, and return `size` walkers from the archive."""
        self.memory["suspended"] = population
        self._simulated_at_event = self._budget.spent
        self._gain_count = 0
        self._best_score = max(self._best_score, float(population.scores.max()))
        return self._sample_pairs(size)

    def continue_exploration(
        self, moved: Walkers, is_affordable: bool, cycle: int
    ) -> ExplorationStep | ExplorationEnd:
        """Archive the walkers after an exploring move, and decide which continue."""
        continuing_mask = moved.running
        if continuing_mask.any():
            archived_mask = self._archive_walkers(moved.where(continuing_mask), cycle)
            best = moved.take([int(np.where(continuing_mask, moved.scores, -np.inf).argmax())])
            if best.scores[0] > self._best_score:
                self._best_score = float(best.scores[0])
                min_budget = STAGNATION_MOVES * self._move_cost
                self._exploration_budget = max(self._exploration_budget / 2, min_budget)
                return self._end_exploration(best, has_improved=True)
            sampled_mask = self._rng.random(len(archived_mask)) < CONTINUE_PROBABILITY
            continuing_mask[continuing_mask] = archived_mask | sampled_mask
        spent = self._budget.spent - self._simulated_at_event
        if spent > self._exploration_budget or not is_affordable:
            self._exploration_budget *= 2
            return self._end_exploration(self.memory["suspended"], has_improved=False)
        stopped_count = np.count_nonzero(~continuing_mask)
        replacements = self._sample_pairs(int(stopped_count)) if stopped_count else None
        return ExplorationStep(~continuing_mask, replacements)

    def _end_exploration(self, walkers: Walkers, has_improved: bool) -> ExplorationEnd:
        self.memory.clear()
        self._simulated_at_event = self._budget.spent
        return ExplorationEnd(walkers, has_improved)

    def _sample_pairs(self, count: int) -> Walkers:
        """Return each sampled walker twice, because `RamStatistics` learns from siblings."""
        return self.archive.sample_walkers((count + 1) // 2, self._rng).take(np.arange(count) // 2)

    def _archive_walkers(self, walkers: Walkers, cycle: int) -> Array:
        cells = self.archive.cells
        is_refit_due = self.archive.walkers is None or cycle % _REFIT_INTERVAL == 0
        if isinstance(cells, AutomaticCells) and is_refit_due:
            cells.select_bytes()
            self.archive.recompute_cells()
        return self.archive.add_walkers(walkers)
