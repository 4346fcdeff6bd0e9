"""The kind of rewards that the search has met, and the best result that follows from it."""

import numpy as np

from fmc.storage.serialization import DeclaredState
from fmc.walkers import Walkers

_MAX_RARE_LOSS_RATE = 0.15  # more frequent losses are running costs, and are not retried


class ScoreTrend(DeclaredState):
    """Tracks whether the best score of the population has ever fallen or risen.

    Attributes:
        loss_count: The steps on which it fell.
        has_gained: Whether it has ever risen without ending the episode.
    """

    state_attributes = ("loss_count", "has_gained")

    def __init__(self) -> None:
        self.loss_count = 0
        self.has_gained = False

    @property
    def has_only_costs(self) -> bool:
        return self.loss_count > 0 and not self.has_gained

    def record_step(self, previous_best: float, moved: Walkers, cycle: int) -> tuple[bool, bool]:
        """Return whether this step is a gain, and whether it is an unusual loss."""
        is_loss = bool(moved.scores.max() < previous_best)
        is_gain = bool(moved.scores[moved.running].max(initial=-np.inf) > previous_best)
        if is_loss:
            self.loss_count += 1
        self.has_gained |= is_gain
        return is_gain, is_loss and self.loss_count < _MAX_RARE_LOSS_RATE * cycle

    def is_dominated(self, moved: Walkers, finished: Walkers | None) -> bool:
        """Return whether every step costs, and all running walkers are behind a finished one."""
        if not self.has_only_costs or finished is None or not moved.running.any():
            return False
        return bool(moved.scores[moved.running].max() < finished.scores[0] <= 0)

    def choose_result(self, leader: Walkers, best: Walkers, finished: Walkers | None) -> Walkers:
        """Return the best of three batches of one: the current leader, the best ever, and finished.

        Where points can be lost, a shorter path may only appear better because it has not lost
        them yet, so it is not eligible.
        """
        if finished is None:
            candidates = [leader] if self.loss_count else [leader, best]
        else:
            min_time = finished.times[0] if self.loss_count else -1
            candidates = [finished, *(w for w in (leader, best) if w.times[0] > min_time)]
        return max(candidates, key=lambda walker: walker.scores[0])
