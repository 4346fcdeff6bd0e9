"""The report of `fmc adapt`."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np

from fmc.learn.meta_rl.adaptation import Adaptation
from fmc.utils.types import Array, PathLike
from fmc.viz.charts import BLUE, GRAY, GREEN, ORANGE, PINK, Chart, ChartData, Mark
from fmc.viz.reports.curves import Series, plot_series
from fmc.viz.reports.document import Table, write_report

_COLORS = (GRAY, BLUE, ORANGE, GREEN, PINK)
_MAX_PLOTTED_TASKS = 3
_MAX_PLOTTED_LATENTS = 8
_MAX_TITLE_PARAMETERS = 3
_HEADER = ("Tasks", "Trials", "First return", "Last return", "Last success rate")


def write_adaptation_report(
    title: str, results: Mapping[str, Adaptation], path: PathLike, overwrite: bool = False
) -> None:
    """Write the return, success rate and posterior by episode, and example trajectories.

    Args:
        title: The heading of the page.
        results: The result of `adapt` for each task set, which must include `held_out`.
        path: The HTML file.
        overwrite: Whether to replace an existing file.
    """
    rows = []
    returns = {}
    success_rates = {}
    variances = {}
    for name, result in results.items():
        label = name.replace("_", " ")
        returns[label] = result.returns
        success_rates[label] = result.success
        variances[label] = result.variances.sum(axis=3).mean(axis=(0, 1))
        rows.append(
            [
                label,
                str(result.scores[..., 0].size),
                f"{result.returns[0]:.2f}",
                f"{result.returns[-1]:.2f}",
                f"{result.success[-1]:.0%}",
            ]
        )
    held_out = results["held_out"]
    latent_means = held_out.means[0, 0].T[:_MAX_PLOTTED_LATENTS]
    means = {f"z{number}": mean for number, mean in enumerate(latent_means, 1)}
    task_count = min(_MAX_PLOTTED_TASKS, len(held_out.tasks))
    plots = [
        _plot_by_episode("Return", "mean return", returns),
        _plot_by_episode("Success rate", "fraction of trials", success_rates),
        _plot_by_episode("Posterior variance", "sum over latent variables", variances),
        _plot_by_episode("Posterior mean on held-out task 1", "mean", means),
        *(_plot_paths(held_out, task_index) for task_index in range(task_count)),
    ]
    write_report(path, overwrite, title, [Table(_HEADER, rows)], plots)


def _plot_by_episode(title: str, y_label: str, curves: Mapping[str, Array]) -> Any:
    series = map(Series, curves, cycle(_COLORS), curves.values(), strict=False)
    return plot_series(title, "episode", y_label, series, first_x=1)


def _plot_paths(result: Adaptation, task_index: int) -> Any:
    """Plot one task's paths: in the plane if tasks and states are 2D, otherwise over time."""
    paths = result.paths[task_index]
    marks = [Mark("curve", {"color": GRAY, "line_width": 1}, "earlier") for _ in paths[:-1]]
    marks.append(Mark("curve", {"color": BLUE, "line_width": 3}, "last"))
    parameters = ", ".join(
        f"{value:.2f}" for value in result.tasks[task_index, :_MAX_TITLE_PARAMETERS]
    )
    title = f"Paths on held-out task {task_index + 1}: {parameters}"
    data: ChartData
    if result.tasks.shape[1] == paths[0].shape[1] == 2:
        marks.append(Mark("points", {"color": GRAY, "size": 4}))
        marks.append(Mark("points", {"color": ORANGE, "size": 12}, "goal"))
        data = [tuple(points.T) for points in (*paths, result.tasks, result.tasks[[task_index]])]
        chart = Chart(title, "x", "y", marks)
    else:
        data = [(np.arange(len(states)), states[:, -1]) for states in paths]
        chart = Chart(title, "step", "last state variable", marks)
    return chart.plot(data, width=365, height=270, padding=0.06, toolbar=None)
