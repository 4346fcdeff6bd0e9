"""The monitor of a swarm that minimizes a function."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from bokeh.palettes import interp_palette

from fmc.optimize.landscape import Landscape, make_transition
from fmc.optimize.moves import Gaussian
from fmc.optimize.objective import Objective
from fmc.optimize.search_space import SearchSpace
from fmc.scores import relativize
from fmc.swarm import Swarm
from fmc.utils.types import Array, Seed
from fmc.viz.charts import Chart, ChartData, Mark, MarkData
from fmc.viz.dashboard.metrics import Units
from fmc.viz.dashboard.monitor import Monitor
from fmc.walkers import Walkers

BACKGROUNDS = ("objective", "distance", "virtual reward", "critic", "density")

_WALKER_COUNT = 128
_STEP_LENGTH = 0.03
"""The root mean square length of a step, where each variable spans 1."""
_MIN_RESOLUTION = 6
_MAX_RESOLUTION = 128
_SLICE_TIME_BUDGET_SECONDS = 0.2
"""The resolution is chosen so that evaluating a slice takes about this long."""
_FAST_EVALUATION_SECONDS = 1e-3
"""A vectorized objective that is faster per point always gets the maximum resolution."""
_SLICE_UPDATE_INTERVAL_SECONDS = 2
_MAX_REFERENCE_WALKERS = 128
_DENSITY_BANDWIDTH = 0.04
_DENSITY_DECIMALS = 4  # Histogram equalization would otherwise amplify negligible densities.
_BACKGROUND_MARK = Mark(
    "image",
    {
        "cmap": list(interp_palette(["#000000", "#54546f", "#a7c7c7", "#ffffff"], 256)),
        "cnorm": "eq_hist",
        "alpha": 0.85,
        "colorbar": True,
        "colorbar_opts": {"width": 10},
        "clabel": " ",
    },
)


class _Slice(NamedTuple):
    """The objective on a grid over two coordinates, with the others at `fixed_coordinates`."""

    axes: tuple[int, ...]
    fixed_coordinates: Array
    creation_time: float
    points: Array
    values: Array
    image: MarkData


class FunctionMonitor(Monitor):
    """Runs the basic FMC cycle with fixed Gaussian steps, not the portfolio of `minimize`.

    With more than two variables, the background is a slice through the best point.

    Attributes:
        space: Converts between the function's variables and the walkers' scaled coordinates.
        background: The quantity that is drawn behind the walkers, one of `BACKGROUNDS`.
    """

    units = Units(score_name="value", cost_name="evaluations", score_sign=-1)

    def __init__(
        self,
        fun: Callable[[Array], Any],
        bounds: Any,
        vectorized: bool = False,
        labels: Sequence[str] | None = None,
        rng: Seed = None,
    ) -> None:
        self.space = SearchSpace(bounds)
        self.background = BACKGROUNDS[0]
        self._objective = Objective(fun, vectorized=vectorized)
        self._landscape = Landscape(self.space, self._evaluate_batch)
        self._slice: _Slice | None = None
        policy = Gaussian(_STEP_LENGTH / self.space.dim**0.5, adaptive=False)
        swarm = Swarm(self._landscape, _WALKER_COUNT, policy=policy, cumulative=False, rng=rng)
        start_time = monotonic()
        initial_population = self._landscape.evaluate_points(
            self.space.sample(_WALKER_COUNT, swarm.rng)
        )
        evaluation_seconds = (monotonic() - start_time) / _WALKER_COUNT
        self._resolution = choose_resolution(evaluation_seconds, vectorized)
        swarm.inject(initial_population, force=True)
        super().__init__(swarm, labels)

    def compute_coordinates(self, observations: Array) -> Array:
        """Convert scaled coordinates to the values of the variables that are not fixed."""
        return self.space.decode(observations)[:, self.space.free_mask]

    def set_background(self, name: str) -> None:
        """Draw one of `BACKGROUNDS` behind the walkers."""
        self.background = name

    def inject_at(self, x: float, y: float) -> None:
        """Replace the worst walker with one at chart coordinates `(x, y)` of the current slice."""
        left, bottom, right, top = self._get_plot_bounds()
        x_fractions = np.array([(x - left) / (right - left)])
        y_fractions = np.array([(y - bottom) / (top - bottom)])
        point = self._create_slice_points(x_fractions, y_fractions)
        self.swarm.inject(self._landscape.evaluate_points(point), force=True)

    def _evaluate_batch(self, xs: Array) -> Array:
        if self._objective.vectorized:
            return self._objective(xs)[0]
        return np.array([self._objective(x)[0] for x in xs])

    def _create_default_labels(self) -> list[str]:
        return [f"x{index}" for index in np.flatnonzero(self.space.free_mask)]

    def _step_search(self) -> bool:
        # Step even if all walkers are dead, because they can still reach finite values.
        self.swarm.step()
        return True

    def _create_state_charts(self) -> dict[str, Chart]:
        chart = super()._create_state_charts()["walkers"]
        title = f"Walkers over the {self.background}"
        return {"walkers": replace(chart, title=title, marks=[_BACKGROUND_MARK, *chart.marks])}

    def _compute_state_data(self) -> dict[str, ChartData]:
        objective_slice = self._get_slice()
        if self.background == "objective":
            image = objective_slice.image  # A live chart does not send the same object again.
        else:
            image = self._create_image(self._compute_background(objective_slice))
        return {"walkers": [image, *super()._compute_state_data()["walkers"]]}

    def _get_plot_bounds(self) -> tuple[float, ...]:
        """Return the left, bottom, right and top edge of the background."""
        corners = self.compute_coordinates(np.array(self._landscape.action_space))
        return tuple(corners[:, self.axes].ravel().tolist())

    def _create_slice_points(self, x_fractions: Array, y_fractions: Array) -> Array:
        """Return copies of the best point, moved to fractions of the range of the two axes."""
        low, high = self._landscape.action_space
        points = self.swarm.best.states.repeat(len(x_fractions), axis=0)
        # The horizontal axis is assigned last, so that it prevails if both show one coordinate.
        for index, fractions in ((self.axes[1], y_fractions), (self.axes[0], x_fractions)):
            points[:, index] = low[index] + fractions * (high[index] - low[index])
        return points

    def _create_image(self, values: Array) -> MarkData:
        pixels = np.where(np.isfinite(values), values, np.nan)
        return pixels.reshape(self._resolution, self._resolution), self._get_plot_bounds()

    def _get_slice(self) -> _Slice:
        """Return the cached slice, or evaluate a new one if the axes or the best point changed."""
        axes = tuple(self.axes)
        fixed_coordinates = np.delete(self.swarm.best.states[0], self.axes)
        now = monotonic()
        cached = self._slice
        if cached is not None and cached.axes == axes:
            is_recent = now - cached.creation_time <= _SLICE_UPDATE_INTERVAL_SECONDS
            if is_recent or np.array_equal(cached.fixed_coordinates, fixed_coordinates):
                return cached
        pixel_indices = np.indices((self._resolution, self._resolution)).reshape(2, -1)
        y_fractions, x_fractions = (pixel_indices + 0.5) / self._resolution
        points = self._create_slice_points(x_fractions, y_fractions)
        values = self._evaluate_batch(self.space.decode(points))
        image = self._create_image(values)
        self._slice = _Slice(axes, fixed_coordinates, now, points, values, image)
        return self._slice

    def _compute_background(self, objective_slice: _Slice) -> Array:
        """Return the value of `background` that a walker would have at each point of the slice."""
        swarm = self.swarm
        points = objective_slice.points
        references = swarm.walkers.observations[:: 1 + len(swarm.walkers) // _MAX_REFERENCE_WALKERS]
        if self.background == "density":  # A Gaussian kernel density estimate, not normalized.
            squares = _compute_squared_distances(points[:, self.axes], references[:, self.axes])
            kernel_values = np.exp(-squares / (2 * _DENSITY_BANDWIDTH**2))
            return kernel_values.mean(axis=1).round(_DENSITY_DECIMALS)
        if self.background == "critic":
            return self._compute_critic_weights(objective_slice)
        distances = np.sqrt(_compute_squared_distances(points, references)).mean(axis=1)
        if self.background == "distance":
            return distances
        reward_scores = relativize(-objective_slice.values) ** swarm.reward_exponent
        distance_scores = relativize(distances) ** swarm.distance_exponent
        return reward_scores * distance_scores * self._compute_critic_weights(objective_slice)

    def _compute_critic_weights(self, objective_slice: _Slice) -> Array:
        if self.swarm.critic is None:
            return np.ones(len(objective_slice.points))
        critic = deepcopy(self.swarm.critic)  # A call updates the critic's state.
        return critic(Walkers.at(make_transition(objective_slice.points, objective_slice.values)))


def choose_resolution(evaluation_seconds: float, vectorized: bool) -> int:
    """Return the pixels per side of the background, given the time to evaluate one point."""
    is_fast_batch = vectorized and evaluation_seconds < _FAST_EVALUATION_SECONDS
    if is_fast_batch or evaluation_seconds * _MAX_RESOLUTION**2 <= _SLICE_TIME_BUDGET_SECONDS:
        return _MAX_RESOLUTION
    return max(int(np.sqrt(_SLICE_TIME_BUDGET_SECONDS / evaluation_seconds)), _MIN_RESOLUTION)


def _compute_squared_distances(points: Array, references: Array) -> Array:
    """Return `(points, references)` squared Euclidean distances, with one matrix product."""
    squared_norms = (points**2).sum(axis=1, keepdims=True)
    return np.abs(squared_norms - 2 * points @ references.T + (references**2).sum(axis=1))
