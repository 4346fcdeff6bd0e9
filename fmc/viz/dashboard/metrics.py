"""The charts that every swarm has: time series, histograms and the time per phase."""

from collections import deque
from typing import NamedTuple

import numpy as np

from fmc.swarm import PHASES, Swarm
from fmc.utils.types import Array
from fmc.viz.charts import BLUE, GREEN, ORANGE, PINK, Chart, ChartData, Mark
from fmc.viz.dashboard.selection_summary import summarize_selection

HISTORY_LENGTH = 150
MAX_BEST_SCORE_POINTS = 300
_TIMING_WINDOW = 20
_BAR_HALF_HEIGHT = 0.35
_BIN_COUNT = 20
_MAX_MAGNITUDE = 1e300  # The range of larger values can overflow.
_MIN_RELATIVE_RANGE = 1e-9
_RANGE_PADDING = 0.5
_RELATIVE_RANGE_PADDING = 1e-3


class Units(NamedTuple):
    """How a search's progress is displayed.

    Attributes:
        score_name: The name of the optimized quantity.
        cost_name: The name of what `swarm.simulated` counts.
        score_sign: −1 if the displayed quantity is the negated score, which is minimized.
    """

    score_name: str = "score"
    cost_name: str = "steps simulated"
    score_sign: int = 1


class _StepRecord(NamedTuple):
    step: int
    alive_fraction: float
    cloned_fraction: float
    discarded_fraction: float
    efficiency: float


class Metrics:
    """Records a swarm's statistics in bounded memory.

    Attributes:
        charts: The charts for which `compute_chart_data` returns data, by name.
    """

    def __init__(self, swarm: Swarm, units: Units) -> None:
        self.charts = _create_charts(units)
        self._swarm = swarm
        self._score_sign = units.score_sign
        self._best_scores: list[tuple[int, float]] = []
        self._best_score_stride = 1
        self._history: deque[_StepRecord] = deque(maxlen=HISTORY_LENGTH)
        self._phase_totals = deque([self._get_phase_totals()], maxlen=_TIMING_WINDOW)

    def record_step(self) -> None:
        """Record the step that the swarm has just taken."""
        swarm = self._swarm
        moved = swarm.moved
        if moved.selection is None:
            return
        summary = summarize_selection(moved)
        self._history.append(
            _StepRecord(
                step=swarm.n_steps,
                alive_fraction=1 - moved.dead.mean(),
                cloned_fraction=summary.cloned_fraction,
                discarded_fraction=len(summary.discarded) / len(moved),
                efficiency=moved.selection.efficiency,
            )
        )
        self._phase_totals.append(self._get_phase_totals())
        if swarm.n_steps % self._best_score_stride == 0:
            self._best_scores.append((swarm.simulated, swarm.best_score))
            if len(self._best_scores) > MAX_BEST_SCORE_POINTS:  # Downsample by a factor of 2.
                del self._best_scores[1::2]
                self._best_score_stride *= 2

    def compute_chart_data(self) -> dict[str, ChartData]:
        """Return the data of each of `charts`."""
        swarm = self._swarm
        selection = swarm.moved.selection
        costs, best_scores = np.array([*self._best_scores, (swarm.simulated, swarm.best_score)]).T
        best_values = np.where(np.isfinite(best_scores), self._score_sign * best_scores, np.nan)
        history = np.reshape(self._history, (-1, len(_StepRecord._fields)))
        steps, alive, cloned, discarded, efficiencies = history.T
        virtual_rewards = np.empty(0) if selection is None else selection.virtual_rewards
        return {
            "best": [(costs, best_values)],
            "shares": [(steps, alive), (steps, cloned), (steps, discarded)],
            "efficiency": [(steps, efficiencies)],
            "rewards": compute_histogram(swarm.moved.scores),
            "distances": compute_histogram(swarm.moved.distances),
            "virtual_rewards": compute_histogram(virtual_rewards),
            "phases": self._compute_phase_bars(),
        }

    def _get_phase_totals(self) -> list[float]:
        return [self._swarm.seconds[phase] for phase in PHASES]

    def _compute_phase_bars(self) -> ChartData:
        step_count = max(len(self._phase_totals) - 1, 1)
        seconds = np.subtract(self._phase_totals[-1], self._phase_totals[0]) / step_count
        rows = np.arange(len(PHASES))[::-1]
        left_edges = np.zeros(len(PHASES))
        return [(left_edges, rows - _BAR_HALF_HEIGHT, 1000 * seconds, rows + _BAR_HALF_HEIGHT)]


def compute_histogram(values: Array) -> ChartData:
    """Return the bars of a histogram of the finite `values`, which may be empty or all equal."""
    values = values[np.abs(values) < _MAX_MAGNITUDE]
    low = values.min() if len(values) else 0.0
    high = values.max() if len(values) else 1.0
    if high - low <= _MIN_RELATIVE_RANGE * abs(high):
        padding = max(_RANGE_PADDING, _RELATIVE_RANGE_PADDING * abs(high))
        low -= padding
        high += padding
    counts, edges = np.histogram(values, _BIN_COUNT, (low, high))
    return [(edges[:-1], np.zeros(_BIN_COUNT), edges[1:], counts)]


def _create_charts(units: Units) -> dict[str, Chart]:
    def create_curve(color: str, label: str = "") -> Mark:
        return Mark("curve", {"color": color, "line_width": 2}, label)

    def create_histogram(name: str, color: str) -> Chart:
        bars = Mark("bars", {"color": color, "line_color": "white", "line_width": 0.5})
        return Chart(name.capitalize(), name, "walkers", [bars])

    fraction_curves = [
        create_curve(GREEN, "alive"),
        create_curve(ORANGE, "cloned"),
        Mark("curve", {"color": PINK, "line_width": 1}, "discarded"),
    ]
    phase_bars = Mark("bars", {"color": BLUE, "line_alpha": 0})
    phase_axis = {"yticks": list(enumerate(PHASES[::-1])), "ylim": (-0.6, len(PHASES) - 0.4)}
    return {
        "best": Chart(
            f"Best {units.score_name}", units.cost_name, units.score_name, [create_curve(BLUE)]
        ),
        "shares": Chart("Selection", "step", "fraction", fraction_curves, {"ylim": (-0.03, 1.05)}),
        "efficiency": Chart("Efficiency", "step", "efficiency", [create_curve(BLUE)]),
        "rewards": create_histogram("reward", BLUE),
        "distances": create_histogram("distance", GREEN),
        "virtual_rewards": create_histogram("virtual reward", ORANGE),
        "phases": Chart("Time per phase", "ms per step", "phase", [phase_bars], phase_axis),
    }
