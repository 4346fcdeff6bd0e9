"""The base monitor, which steps any swarm and computes the data of its charts."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, ClassVar, Protocol, runtime_checkable

from fmc.critics import Basins, Novelty
from fmc.protocols import Critic
from fmc.swarm import Swarm
from fmc.utils.data_validation import validate_count
from fmc.utils.types import Array
from fmc.utils.validation import InputError
from fmc.viz.charts import BLUE, ORANGE, PINK, Chart, ChartData, Mark
from fmc.viz.dashboard.ancestry import ANCESTRY_CHART, compute_tree_layout
from fmc.viz.dashboard.metrics import Metrics, Units
from fmc.viz.dashboard.selection_summary import summarize_selection

MAX_PLOTTED_WALKERS = 1000
MAX_PLOTTED_REPLACEMENTS = 100
_WALKER_MARKS = [
    Mark("segments", {"color": ORANGE, "line_alpha": 0.8}, "clone"),
    Mark("points", {"color": PINK, "size": 6, "marker": "x"}, "discarded"),
    Mark("points", {"color": BLUE, "line_color": "white", "size": 6}, "walker"),
    Mark("points", {"color": "red", "line_color": "white", "size": 16, "marker": "star"}, "best"),
]


@runtime_checkable
class PathPlayback(Protocol):
    """A monitor that can display an earlier state of the search and inject it."""

    def select_node(self, node: int) -> None:
        """Select the state at a node of the swarm's tree."""

    def seek_best_path(self, fraction: float) -> None:
        """Select the state at `fraction`, from 0 to 1, of the best walker's path."""

    def inject_selected(self) -> None:
        """Replace the worst walker with the selected state."""


class Monitor:
    """Steps a swarm and computes the data of its charts. It is not thread-safe.

    Args:
        swarm: The swarm, which is stepped in place.
        labels: One axis label for each coordinate of an observation.

    Attributes:
        axes: The indices of the coordinates on the horizontal and the vertical axis.
        critic_factories: The critics that `set_critic` accepts. The first is the initial one.
        tree_layout: The layout of the ancestry chart at the last `compute_chart_data`.
    """

    units: ClassVar[Units] = Units()
    min_step_seconds: ClassVar[float] = 0.1
    """The minimum interval between two steps on a live page."""
    min_frame_seconds: ClassVar[float] = 0.05
    """The minimum interval between two frames on a live page."""
    max_walkers: ClassVar[int] = 100_000
    """The upper limit of the page's population slider."""

    def __init__(self, swarm: Swarm, labels: Sequence[str] | None = None) -> None:
        self.swarm = swarm
        default_labels = self._create_default_labels()
        if isinstance(labels, str) or not isinstance(labels, Collection | None):
            raise InputError(f"labels must be a list of names, not {labels!r:.100}.")
        self.labels = default_labels if labels is None else [str(label) for label in labels]
        if len(self.labels) != len(default_labels):
            raise InputError(
                f"labels has {len(self.labels)} entries, but there are {len(default_labels)} "
                "coordinates."
            )
        self.axes = [0, min(1, len(self.labels) - 1)]
        self.critic_factories = self._create_critic_factories()
        self.tree_layout = compute_tree_layout(swarm)
        self._metrics = Metrics(swarm, self.units)

    @property
    def charts(self) -> dict[str, Chart]:
        """The available charts, by name."""
        return self._create_state_charts() | {"ancestry": ANCESTRY_CHART} | self._metrics.charts

    def run(self, steps: int = 1) -> bool:
        """Take up to `steps` steps. Return False if the search ended before the last."""
        for _ in range(validate_count("steps", steps)):
            if not self._step_search():
                return False
            self._metrics.record_step()
        return True

    def plot(self, name: str) -> Any:
        """Return one of `charts` as a HoloViews object. An unknown name raises `InputError`."""
        if name not in self.charts:
            raise InputError(f"There is no chart {name!r}. Choose from {', '.join(self.charts)}.")
        return self.charts[name].plot(self.compute_chart_data()[name])

    def compute_chart_data(self) -> dict[str, ChartData]:
        """Return the current data of each of `charts`."""
        self.tree_layout = compute_tree_layout(self.swarm)
        ancestry_data = {"ancestry": self.tree_layout.data}
        return self._compute_state_data() | ancestry_data | self._metrics.compute_chart_data()

    def format_status(self) -> str:
        """Return the status line, which names the selection rule of the last step."""
        swarm = self.swarm
        selection = swarm.moved.selection
        rule_name = type(swarm.selection).__name__ if selection is None else selection.rule
        return (
            f"step {swarm.n_steps:,} · {len(swarm.walkers):,} walkers · "
            f"{swarm.simulated:,} {self.units.cost_name} · "
            f"best {self.units.score_name} {self.units.score_sign * swarm.best_score:,.7g} · "
            f"selection: {rule_name}"
        )

    def resize(self, n_walkers: int) -> None:
        """Set the population size."""
        self.swarm.resize(n_walkers)

    def set_reward_exponent(self, exponent: float) -> None:
        """Set α for all objectives."""
        self.swarm.reward_exponent = exponent

    def set_distance_exponent(self, exponent: float) -> None:
        """Set β."""
        self.swarm.distance_exponent = exponent

    def set_critic(self, name: str) -> None:
        """Replace the critic with one from `critic_factories`."""
        self.swarm.critic = self.critic_factories[name]()

    def set_axis(self, axis: int, coordinate: int) -> None:
        """Plot `coordinate` on the horizontal (0) or the vertical (1) axis."""
        self.axes[axis] = coordinate

    def compute_coordinates(self, observations: Array) -> Array:
        """Convert observations to `(batch, len(labels))` coordinates."""
        return observations

    def close(self) -> None:
        """Stop the monitor's worker processes, if it has any."""

    def _create_default_labels(self) -> list[str]:
        return [f"feature {index}" for index in range(self.swarm.spec.feature_count)]

    def _create_critic_factories(self) -> dict[str, Callable[[], Critic | None]]:
        custom_critic = self.swarm.critic
        factories: dict[str, Callable[[], Critic | None]] = {}
        if custom_critic is not None:
            factories["custom"] = lambda: custom_critic
        return factories | {"none": lambda: None, "novelty": Novelty, "basins": Basins}

    def _step_search(self) -> bool:
        """Take one step, unless the search has ended. Return whether it was taken."""
        return next(iter(self.swarm), None) is not None

    def _create_state_charts(self) -> dict[str, Chart]:
        """Return the charts of the walkers' states, which depend on the kind of problem."""
        x_label, y_label = (self.labels[coordinate] for coordinate in self.axes)
        return {"walkers": Chart("Walkers", x_label, y_label, _WALKER_MARKS)}

    def _compute_state_data(self) -> dict[str, ChartData]:
        """Return the data of the charts of `_create_state_charts`."""
        swarm = self.swarm
        summary = summarize_selection(swarm.moved)
        origins, destinations, discarded = (
            self._project_observations(swarm.moved.observations[indices[:MAX_PLOTTED_REPLACEMENTS]])
            for indices in (summary.replaced, summary.replacements, summary.discarded)
        )
        stride = 1 + len(swarm.walkers) // MAX_PLOTTED_WALKERS
        walkers = self._project_observations(swarm.walkers.observations[::stride])
        best = self._project_observations(swarm.best.observations)
        return {"walkers": [(*origins, *destinations), discarded, walkers, best]}

    def _project_observations(self, observations: Array) -> tuple[Array, ...]:
        """Return the horizontal and the vertical coordinates of `observations`."""
        return tuple(self.compute_coordinates(observations)[:, self.axes].T)
