"""The number of walkers that the remaining budget can afford."""

from fmc.storage.serialization import DeclaredState

DEFAULT_POPULATION_SIZE = 30
"""The default number of simulated steps for each played step."""
MAX_POPULATION_SIZE = 20_000

_COST_DECAY = 0.998  # per step, of the running sums of planned and actual cost
_COST_PRIOR_MOVES = 20.0
_MIN_COST_CORRECTION = 0.5
_MAX_COST_CORRECTION = 2
_MIN_MOVES_FOR_CORRECTION = 30  # nearer to the end, the budget is spent as it stands
_MIN_MOVES_FOR_FLOOR = 10
_BACKTRACKING_SIZE_FLOOR = 0.4  # of the nominal size: a smaller swarm would only die again
_RETRY_SIZE_FACTOR = 1.1
# Resizing sorts the population, so a large one changes its size in coarse increments.
_COARSE_SIZE_THRESHOLD = 2000
_COARSE_SIZE_INCREMENT = 200
_MIN_EXPLORATION_SIZE = 8
_MAX_EXPLORATION_SIZE = 128


class PopulationSizeSchedule(DeclaredState):
    """Sizes the swarm so that the budget runs out when the episode ends.

    Args:
        budget: The simulator steps of the whole search.
        horizon: The length of the episode, if it is known.
        fixed_size: The user's `n_walkers`, which only the end of the budget reduces.
        action_repeat: The mean length of a move, in steps.
        restores_by_replay: Whether each move also pays for a replay from the start.

    Attributes:
        nominal_size: The size at which a search with no backtracking would spend the budget.
        target_size: The size that the remaining budget affords, as last computed.
        move_cost: The mean cost of one move of the whole swarm.
        has_backtracked: Whether the search has had to return to an earlier population.
        has_budget_slack: Whether the remaining budget affords at least half the nominal size.
    """

    state_attributes = (
        "target_size",
        "has_backtracked",
        "has_budget_slack",
        "_end_time",
        "_longest_repeat",
        "_furthest_time",
        "_planned_cost",
        "_actual_cost",
    )

    def __init__(
        self,
        budget: int,
        horizon: int | None,
        fixed_size: int | None,
        action_repeat: int,
        restores_by_replay: bool = False,
    ) -> None:
        self.budget = budget
        self.fixed_size = fixed_size
        self.nominal_size = fixed_size or (budget / horizon if horizon else DEFAULT_POPULATION_SIZE)
        self.move_cost = action_repeat * self.nominal_size
        self.target_size = 0.0
        self.has_backtracked = False
        self.has_budget_slack = True
        self._horizon = horizon
        self._end_time = horizon
        self._replays_per_step = 1 / action_repeat if restores_by_replay else 0
        self._longest_repeat = 2 * action_repeat
        self._furthest_time = 0
        self._planned_cost = _COST_PRIOR_MOVES * self.move_cost
        self._actual_cost = self._planned_cost

    def compute_size(
        self, remaining: int, time: int, max_useful_size: int | None, must_finish: bool
    ) -> int:
        """Return the population size for the move from step `time`, and update `target_size`.

        With `must_finish`, enough of the `remaining` budget is reserved for one walker to reach
        the end.
        """
        if self._end_time is None or time >= self._end_time:
            self._end_time = self._horizon
        cost_to_end = self._estimate_cost_to_end(time)
        target = remaining / cost_to_end if cost_to_end else self.nominal_size
        self.has_budget_slack = target > self.nominal_size / 2
        if not self._replays_per_step:
            # Backtracking costs more than planned, and a reduced population costs less.
            if cost_to_end > _MIN_MOVES_FOR_CORRECTION * self._longest_repeat:
                correction = self._planned_cost / self._actual_cost
                target *= min(max(correction, _MIN_COST_CORRECTION), _MAX_COST_CORRECTION)
            if self.has_backtracked and cost_to_end > _MIN_MOVES_FOR_FLOOR * self._longest_repeat:
                target = max(target, _BACKTRACKING_SIZE_FLOOR * self.nominal_size)
        self.target_size = target
        size = self.fixed_size or _round_size(min(target + 0.5, max_useful_size or target + 1))
        move_length = min(self._longest_repeat, cost_to_end or remaining)
        if must_finish:
            affordable_size = (remaining - cost_to_end) // move_length + 1
        else:
            affordable_size = remaining // move_length
        return max(1, min(size, affordable_size, remaining))

    def compute_constant_size(self) -> int:
        """Return the largest size at which the budget lasts from the start to the horizon."""
        if self._horizon is None:
            return min(DEFAULT_POPULATION_SIZE, self.budget)
        return max(1, min(self.budget // self._estimate_cost_to_end(0), MAX_POPULATION_SIZE))

    @property
    def available_size(self) -> float:
        """`target_size`, limited by the user's fixed size."""
        return min(self.target_size, self.fixed_size or self.target_size)

    @property
    def exploration_size(self) -> int:
        size = min(max(self.nominal_size, _MIN_EXPLORATION_SIZE), _MAX_EXPLORATION_SIZE)
        return self.fixed_size or int(size) // 2 * 2

    def record_move(self, cost: int, time: int, repeat: int) -> None:
        """Record a move that cost `cost` steps, lasted `repeat` steps and ended at step `time`."""
        progress = max(time - self._furthest_time, 0)
        self._actual_cost = _COST_DECAY * self._actual_cost + cost
        self._planned_cost = _COST_DECAY * self._planned_cost + self.target_size * progress
        self._furthest_time = max(self._furthest_time, time)
        self._longest_repeat = max(self._longest_repeat, repeat)

    def set_time(self, time: int) -> None:
        """Record that the population has moved to step `time` by other means than playing."""
        self._furthest_time = time

    def schedule_retry(self, simulated: int, end_time: int) -> float:
        """Return the step from which the remaining budget can play again up to `end_time`."""
        self._end_time = end_time
        duration = (self.budget - simulated) / (_RETRY_SIZE_FACTOR * self.nominal_size)
        start_time = max(end_time - duration, 0)
        self._furthest_time = int(start_time)
        return start_time

    def _estimate_cost_to_end(self, time: int) -> int:
        """Return the cost of one walker from step `time` to the end, or 0 if there is no end."""
        step_count = max(self._end_time - time, 1) if self._end_time else 0
        return int(step_count * (1 + self._replays_per_step * (time + step_count / 2)))


def _round_size(target: float) -> int:
    size = int(min(target, MAX_POPULATION_SIZE))
    if size > 2:
        size += size % 2  # an even size splits evenly between two workers
    if size > _COARSE_SIZE_THRESHOLD:
        size -= size % _COARSE_SIZE_INCREMENT
    return size
