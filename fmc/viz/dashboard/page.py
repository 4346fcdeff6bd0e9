"""The dashboard page: one search, with its controls and charts."""

import html
from functools import partial
from typing import Any

import panel as pn

from fmc.envs import problems, registry
from fmc.viz.dashboard.chart_grid import ChartGrid
from fmc.viz.dashboard.controls import CONTROL_WIDTH, add_help_text, create_controls
from fmc.viz.dashboard.flow_control import FlowControl
from fmc.viz.dashboard.function_monitor import FunctionMonitor
from fmc.viz.dashboard.monitor import PathPlayback
from fmc.viz.dashboard.runner import Frame, Runner
from fmc.viz.dashboard.targets import Target, copy_target, resolve_name, validate_arguments, watch

_CUSTOM_TARGET_NAME = "Custom"
_STARTING_STATUS = "Starting…"
_POLL_INTERVAL_MS = 20
_CONTROLS_ROW_COUNT = 2
"""The controls are built with this row of charts, so that they do not delay the top row."""


class Page:
    """One search with its controls and charts, for Jupyter or any Panel layout.

    Args:
        target: As for `watch`.
        **options: The other arguments of `watch`. Problems that are chosen later in the page's
            selector receive only `rng`.

    Attributes:
        view: The Panel layout.
        runner: The worker thread of the current search.
    """

    def __init__(self, target: Target, **options: Any) -> None:
        validate_arguments(target, **options)
        self._options = options
        # The first search steps the caller's own swarm, and a reset starts from this copy.
        self._initial_target = copy_target(target)
        self._initial_name = (
            resolve_name(target) if isinstance(target, str) else _CUSTOM_TARGET_NAME
        )
        names = [*problems.NAMES, *registry.list_ids()]
        if self._initial_name not in names:
            names.insert(0, self._initial_name)
        self._selector = pn.widgets.Select(label="Problem", options=names, value=self._initial_name)
        self._selector.param.watch(lambda _: self.reset(), "value")
        self._play_button = _create_button("Pause", color="primary")
        self._play_button.on_click(lambda _: self.runner.set_playing(not self.runner.is_playing))
        self._status = pn.pane.HTML(
            _STARTING_STATUS, css_classes=["status"], height=20, sizing_mode="stretch_width"
        )
        self._message = pn.pane.HTML(
            styles={"color": "#b3261e", "white-space": "pre-wrap"}, visible=False
        )
        self._controls = pn.Column()
        self._grid = ChartGrid(self._handle_click)
        self._flow_control = FlowControl()
        self._displayed_frame: Frame | None = None
        self._timer: Any = None
        self.view = self._create_layout()
        self.runner: Runner = Runner(partial(watch, target, **options))

    def start_updates(self) -> None:
        """Start the timer that draws new frames."""
        self._timer = pn.state.add_periodic_callback(self.update, period=_POLL_INTERVAL_MS)

    def close(self) -> None:
        """Stop the search and the timer."""
        self.runner.close()
        if self._timer is not None and self._timer.running:
            self._timer.stop()

    def reset(self) -> None:
        """Replace the search with a new one on the selected problem."""
        self.runner.close()
        if self._selector.value == self._initial_name:
            create_monitor = partial(watch, copy_target(self._initial_target), **self._options)
        else:
            create_monitor = partial(watch, self._selector.value, rng=self._options.get("rng"))
        # Only a search that the user paused restarts paused, and not one that failed or ended.
        self.runner = Runner(create_monitor, self.runner.is_playing or bool(self.runner.message))
        self._grid.reset()
        self._status.object = _STARTING_STATUS

    def update(self) -> None:
        """Draw the runner's latest frame if the browser is ready, or request a new frame."""
        runner = self.runner
        frame = runner.frame
        monitor = runner.monitor
        self._play_button.label = "Pause" if runner.is_playing else "Play"
        self._message.param.update(object=html.escape(runner.message), visible=bool(runner.message))
        if frame is None or monitor is None:
            return
        is_new = frame is not self._displayed_frame
        if not is_new and self._flow_control.seconds_since_send > monitor.min_frame_seconds:
            runner.is_frame_requested = True
        if not self._flow_control.is_ready or (self._grid.is_complete and not is_new):
            return
        self._displayed_frame = frame
        self._flow_control.start_frame()
        if not self._grid.is_complete:
            self._grid.add_row(frame)
            if self._grid.row_count == _CONTROLS_ROW_COUNT:
                self._controls.objects = create_controls(runner, monitor)
        with pn.io.hold():
            self._grid.update(frame, self._flow_control.frame_number, runner.is_playing)
            self._status.object = html.escape(frame.status)
            self._flow_control.finish_frame()

    def __panel__(self) -> Any:
        return self.view

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        return self.view._repr_mimebundle_(include, exclude)

    def _create_layout(self) -> Any:
        step_button = _create_button("Step", on_click=lambda _: self.runner.request_step())
        reset_button = _create_button("Reset", on_click=lambda _: self.reset())
        buttons = pn.Row(self._play_button, step_button, reset_button)
        sidebar = pn.Column(
            pn.pane.HTML("<b>Fractal Monte Carlo</b>", styles={"font-size": "18px"}),
            add_help_text(self._selector, "A test function or an environment."),
            add_help_text(buttons, "Run or pause, take one step, or restart."),
            self._controls,
            self._flow_control.view,
            width=CONTROL_WIDTH + 25,
        )
        main = pn.Column(self._status, self._message, self._grid.view, sizing_mode="stretch_both")
        return pn.Row(sidebar, main, sizing_mode="stretch_both", min_height=830)

    def _handle_click(self, chart_name: str, x: float, y: float) -> None:
        if self._displayed_frame is None or self._grid.row_count == 0:
            return  # The chart belongs to the search before the last reset.
        match chart_name, self.runner.monitor:
            case "walkers", FunctionMonitor():
                self.runner.submit_command(lambda monitor: monitor.inject_at(x, y))
            case "ancestry", PathPlayback():
                node = self._displayed_frame.tree_layout.find_nearest_node(x, y)
                self.runner.submit_command(lambda monitor: monitor.select_node(node))


def dashboard(target: Target = "Rastrigin", bounds: Any = None, **options: Any) -> Page:
    """Start a live dashboard for a Jupyter notebook. Call `panel.extension()` first.

    Args:
        target: As for `watch`. A `Swarm` is stepped in place until the first reset.
        bounds: As for `watch`.
        **options: The keyword arguments of `watch`.

    Returns:
        The page, which a notebook cell displays. Its `close()` stops the search.

    Raises:
        InputError: If `target` is unknown, or an argument does not apply to it.
    """
    page = Page(target, bounds=bounds, **options)
    page.start_updates()
    return page


def _create_button(label: str, **parameters: Any) -> Any:
    return pn.widgets.Button(label=label, width=78, margin=(0, 6, 0, 0), **parameters)
