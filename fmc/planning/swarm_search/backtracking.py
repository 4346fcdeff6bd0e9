"""Where the search continues after all walkers have died, lost points, or ended the episode."""

from typing import NamedTuple

import numpy as np

from fmc.memory import Memory
from fmc.planning.swarm_search.population_size import PopulationSizeSchedule
from fmc.planning.swarm_search.snapshot_history import FAILURE_RADIUS_MOVES, SnapshotHistory
from fmc.storage.serialization import DeclaredState
from fmc.tree import Tree
from fmc.walkers import Walkers

# The budget for retrying one failure before it is accepted, in moves of the whole swarm.
_DEATH_RETRY_MOVES = 30.0
_MAX_LOSS_RETRY_MOVES = 60.0
_MIN_LOSS_RETRY_MOVES = 2
_REPEAT_SCALES = (None, 0.3, 1.0, 0.3, 1.5, 0.5)  # by the number of earlier failures near this step
_MAX_GAME_OVERS = 7  # after this many, a game over is taken to be the game's natural end
_REDUCED_REWARD_EXPONENT_SCALE = 0.3


class Recovery(NamedTuple):
    """The decision after a failure.

    Attributes:
        walkers: The population to restart from.
        is_retry: Whether the search will attempt the same steps again.
        repeat_scale: A new multiplier for the action repeats, if any.
        accepted_death_time: The step of the death that the search continues from, if any.
    """

    walkers: Walkers
    is_retry: bool = False
    repeat_scale: float | None = None
    accepted_death_time: int | None = None


class BacktrackingPolicy(DeclaredState):
    """Retries a failure from earlier populations, and accepts it when its retry budget is spent.

    Attributes:
        history: The earlier populations.
        candidates: The best `"finished"` walker, and the best `"fallback"` at the current failure.
        reward_exponent_scale: Multiplier of `reward_exponent`: 0.3 after a repeated failure near
            one step, where a reward may be what leads to the failure, and otherwise 1.
    """

    state_attributes = (
        "history",
        "candidates",
        "reward_exponent_scale",
        "_failure_time",
        "_simulated_at_failure",
        "_loss_retry_moves",
        "_game_over_count",
        "_best_final_score",
    )

    def __init__(
        self, tree: Tree, schedule: PopulationSizeSchedule, action_repeat: int, is_enabled: bool
    ) -> None:
        self.history = SnapshotHistory(tree, action_repeat)
        self.candidates = Memory()
        self.reward_exponent_scale = 1.0
        self._schedule = schedule
        self._action_repeat = action_repeat
        self._is_enabled = is_enabled
        self._failure_time: int | None = None
        self._simulated_at_failure = 0
        self._loss_retry_moves = _MAX_LOSS_RETRY_MOVES
        self._game_over_count = 0  # since the best one
        self._best_final_score = -np.inf

    @property
    def finished(self) -> Walkers | None:
        """The best walker whose episode has ended."""
        return self.candidates.get("finished")

    @property
    def retries_losses(self) -> bool:
        """Whether a loss of points by all walkers counts as a failure."""
        return self._loss_retry_moves > _MIN_LOSS_RETRY_MOVES and self._schedule.has_budget_slack

    def record_finished(self, walkers: Walkers) -> None:
        self._keep_best("finished", walkers)

    def record_progress(self, time: int) -> None:
        """Record that viable walkers have reached step `time`, which may be past the failure."""
        radius = FAILURE_RADIUS_MOVES * self._action_repeat
        if self._failure_time is not None and time > self._failure_time + radius:
            self.history.record_success()
            self._loss_retry_moves = min(2 * self._loss_retry_moves, _MAX_LOSS_RETRY_MOVES)
            self.clear_failure()

    def handle_failure(self, moved: Walkers, start: Walkers, simulated: int) -> Recovery:
        """Decide how to continue after the step that led to `moved`."""
        time = int(moved.times.max())
        revivable_mask = ~moved.done & (moved.scores > -np.inf)
        if revivable_mask.any():
            self._keep_best("fallback", moved.where(revivable_mask))
        fallback = self.candidates.get("fallback")
        if not self._is_enabled:
            self.clear_failure()
            return Recovery(start if fallback is None else fallback)
        if self._failure_time is None:
            self._simulated_at_failure = simulated
        self._failure_time = max(self._failure_time or 0, time)
        failure_count = self.history.count_failures_near(time)
        is_loss = moved.running.any()
        if self._detect_final_end(moved, failure_count):
            self.clear_failure()
            end_time = int(self.candidates["finished"].times[0]) if is_loss else time
            return self.retry_ending(end_time, start, simulated)
        retry_moves = self._loss_retry_moves if is_loss else _DEATH_RETRY_MOVES
        retry_cost = simulated - self._simulated_at_failure
        if fallback and retry_cost > retry_moves * self._schedule.move_cost:
            return self._accept_failure(fallback)
        self._schedule.has_backtracked = True
        if failure_count:
            self.reward_exponent_scale = _REDUCED_REWARD_EXPONENT_SCALE
        return Recovery(
            self.history.pop_retry_walkers(moved, start),
            is_retry=True,
            repeat_scale=_REPEAT_SCALES[failure_count % len(_REPEAT_SCALES)],
        )

    def retry_ending(self, end_time: int, start: Walkers, simulated: int) -> Recovery:
        """Spend the remaining budget on playing the steps before `end_time` again."""
        self._game_over_count = 0
        start_time = self._schedule.schedule_retry(simulated, end_time)
        return Recovery(self.history.pop_walkers_before(start_time, start))

    def clear_failure(self) -> None:
        self._failure_time = None
        self.reward_exponent_scale = 1.0
        self.candidates.pop("fallback", None)

    def _accept_failure(self, fallback: Walkers) -> Recovery:
        time = int(fallback.times[0])
        self._loss_retry_moves /= 2
        self.history.accept_failure(time)
        self.clear_failure()
        return Recovery(fallback, accepted_death_time=time if fallback.dead[0] else None)

    def _keep_best(self, key: str, walkers: Walkers) -> None:
        """Keep the highest score. Ties go to a living walker, and then to the earliest."""
        if key in self.candidates:
            walkers = Walkers.join([self.candidates[key], walkers])
        order = np.lexsort((walkers.times, walkers.dead, -walkers.scores))
        self.candidates[key] = walkers.take(order[:1])

    def _detect_final_end(self, moved: Walkers, failure_count: int) -> bool:
        """Return whether the episode's end is unavoidable, or delaying it has gained nothing."""
        if (moved.done & ~moved.dead).any():
            return True
        if self.finished is None:
            return False
        best_score = float(self.finished.scores[0])
        is_game_over = bool(moved.done.all())
        is_later_and_worse = (
            moved.times.max() > self.finished.times[0] and moved.scores.max() < best_score
        )
        if is_game_over or is_later_and_worse:
            has_improved = best_score > self._best_final_score
            self._game_over_count = 0 if has_improved else self._game_over_count + 1
            self._best_final_score = best_score
        if is_game_over and failure_count >= _MAX_GAME_OVERS:
            return True
        return self._game_over_count >= _MAX_GAME_OVERS
