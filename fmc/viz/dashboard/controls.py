"""The widgets that change a running search."""

import html
from collections.abc import Callable
from typing import Any

import numpy as np
import panel as pn

from fmc.viz.dashboard.function_monitor import BACKGROUNDS, FunctionMonitor
from fmc.viz.dashboard.monitor import Monitor, PathPlayback
from fmc.viz.dashboard.runner import Runner

CONTROL_WIDTH = 250
_WALKER_COUNTS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1000, 2000, 5000, 10_000, 100_000)
_MAX_EXPONENT = 4
_HELP_TEXT_STYLE = {"color": "#56606a", "font-size": "11.5px", "line-height": "1.25"}


def add_help_text(widget: Any, text: str) -> Any:
    """Return a column with `widget` above one line of help."""
    # The parts of a DiscreteSlider have margins of their own.
    margin = (4, 5, 0, 5) if isinstance(widget, pn.widgets.DiscreteSlider) else (8, 10, 0, 10)
    widget.param.update(width=CONTROL_WIDTH, margin=margin)
    help_pane = pn.pane.HTML(
        html.escape(text), styles=_HELP_TEXT_STYLE, width=CONTROL_WIDTH, margin=(2, 10)
    )
    return pn.Column(widget, help_pane)


def create_controls(runner: Runner, monitor: Monitor) -> list[Any]:
    """Return the controls that apply to `monitor`. Each submits its changes to `runner`."""

    def create_control(widget: Any, text: str, apply_value: Callable[[Any, Any], object]) -> Any:
        def submit_value(event: Any) -> None:
            runner.submit_command(lambda monitor: apply_value(monitor, event.new))

        widget.param.watch(submit_value, "value")
        return add_help_text(widget, text)

    controls = [
        create_control(
            _create_exponent_slider("Reward exponent α", monitor.swarm.reward_exponent),
            "Higher values increase exploitation.",
            lambda monitor, value: monitor.set_reward_exponent(value),
        ),
        create_control(
            _create_exponent_slider("Distance exponent β", monitor.swarm.distance_exponent),
            "Higher values increase exploration.",
            lambda monitor, value: monitor.set_distance_exponent(value),
        ),
        create_control(
            _create_walker_count_slider(monitor),
            "The population size.",
            lambda monitor, walker_count: monitor.resize(walker_count),
        ),
        create_control(
            pn.widgets.Select(label="Critic", options=list(monitor.critic_factories)),
            "An exploration bonus for rarely visited states.",
            lambda monitor, name: monitor.set_critic(name),
        ),
    ]
    if isinstance(monitor, FunctionMonitor):
        controls.append(
            create_control(
                pn.widgets.Select(label="Background", options=list(BACKGROUNDS)),
                "Click the plot to inject a walker at that point.",
                lambda monitor, name: monitor.set_background(name),
            )
        )
    if "walkers" in monitor.charts and len(monitor.labels) > 2:
        controls += [
            create_control(
                _create_axis_selector("X axis", monitor, 0),
                "The coordinate on the horizontal axis.",
                lambda monitor, coordinate: monitor.set_axis(0, coordinate),
            ),
            create_control(
                _create_axis_selector("Y axis", monitor, 1),
                "The coordinate on the vertical axis.",
                lambda monitor, coordinate: monitor.set_axis(1, coordinate),
            ),
        ]
    if isinstance(monitor, PathPlayback):
        inject_button = pn.widgets.Button(
            label="Inject selected state",
            on_click=lambda _: runner.submit_command(lambda monitor: monitor.inject_selected()),
        )
        controls += [
            create_control(
                pn.widgets.IntSlider(label="Position on the best path, %", end=100, value=100),
                "Selects an earlier state, as does a click on the ancestry.",
                lambda monitor, percent: monitor.seek_best_path(percent / 100),
            ),
            add_help_text(inject_button, "Adds the selected state to the swarm."),
        ]
    return controls


def _create_exponent_slider(label: str, exponent: Any) -> Any:
    value = float(np.ravel(exponent)[0])  # There may be one reward exponent for each objective.
    return pn.widgets.FloatSlider(label=label, end=max(_MAX_EXPONENT, value), step=0.1, value=value)


def _create_walker_count_slider(monitor: Monitor) -> Any:
    current_count = len(monitor.swarm.walkers)
    counts = {current_count, *(count for count in _WALKER_COUNTS if count <= monitor.max_walkers)}
    return pn.widgets.DiscreteSlider(label="Walkers", options=sorted(counts), value=current_count)


def _create_axis_selector(label: str, monitor: Monitor, axis: int) -> Any:
    # The index makes the options unique even if two coordinates have the same label.
    options = {f"{index}: {name}": index for index, name in enumerate(monitor.labels)}
    return pn.widgets.Select(label=label, options=options, value=monitor.axes[axis])
