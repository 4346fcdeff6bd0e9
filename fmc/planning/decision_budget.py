"""The budget of each decision of a `Planner`, in simulator steps or in seconds."""

from time import monotonic

from fmc.budget import SimulationBudget
from fmc.planning.controllers.protocol import MAX_DECISION_BUDGET
from fmc.utils.validation import validate_positive_int, validate_positive_number

DEFAULT_DECISION_BUDGET = 500
_INITIAL_STEP_RATE = 5000.0  # per second
_STEP_RATE_UPDATE_RATE = 0.5
_STEP_RATE_MARGIN = 0.9
_MIN_MEASURED_BUDGET_FRACTION = 0.25  # a shorter decision measures mostly overhead
_MIN_MEASURED_SECONDS = 1e-9
_MIN_TIMED_BUDGET = 8
_DEADLINE_MARGIN = 0.95


class DecisionBudgets:
    """Creates a budget for each decision, and sums what the decisions spend.

    With `seconds`, the limit follows a moving average of the measured steps per second.

    Attributes:
        max_steps: The upper bound of every limit.
        totals: The steps and faults of all recorded decisions.

    Raises:
        InputError: If `budget` or `seconds` is invalid.
    """

    def __init__(self, budget: int | None, seconds: float | None) -> None:
        if seconds is not None:
            seconds = validate_positive_number("seconds", seconds)
        if budget is None:
            budget = DEFAULT_DECISION_BUDGET if seconds is None else MAX_DECISION_BUDGET
        self.max_steps = validate_positive_int("budget", budget, MAX_DECISION_BUDGET)
        self.totals = SimulationBudget()
        self._seconds: float | None = seconds
        self._step_rate = _INITIAL_STEP_RATE

    def create_budget(self) -> SimulationBudget:
        """Return the budget of a decision that starts now."""
        if self._seconds is None:
            return SimulationBudget(self.max_steps)
        limit = min(self.max_steps, max(self._step_rate * self._seconds, _MIN_TIMED_BUDGET))
        return SimulationBudget(int(limit), monotonic() + _DEADLINE_MARGIN * self._seconds)

    def record_decision(self, budget: SimulationBudget, seconds: float) -> None:
        """Record a decision that was charged to `budget` and lasted `seconds`."""
        self.totals.charge_steps(budget.spent, budget.faults)
        if budget.spent > _MIN_MEASURED_BUDGET_FRACTION * budget.limit:
            step_rate = _STEP_RATE_MARGIN * budget.spent / max(seconds, _MIN_MEASURED_SECONDS)
            self._step_rate += _STEP_RATE_UPDATE_RATE * (step_rate - self._step_rate)
