"""The report of `fmc compare`."""

from typing import Any

import holoviews as hv
import numpy as np

from fmc.behavior.comparison import Comparison
from fmc.utils.types import Array, PathLike
from fmc.viz.charts import BLUE, DEFAULT_SIZE, GRAY, Chart, Mark
from fmc.viz.reports.document import KeyValueTable, write_report

_MAX_POINT_LABELS = 40
_MAX_TICKS = 12


def write_comparison_report(
    comparison: Comparison, path: PathLike, overwrite: bool = False
) -> None:
    """Write the distance matrix of the runs, its 2D embedding, and the drift between runs.

    Args:
        comparison: The result of `compare_runs`.
        path: The HTML file.
        overwrite: Whether to replace an existing file.
    """
    run_numbers = np.arange(1, len(comparison.names) + 1)
    ticks = run_numbers[:: 1 + len(run_numbers) // _MAX_TICKS].tolist()
    legend = {
        f"Run {number}": name if score is None else f"{name}, score {score:,.10g}"
        for number, name, score in zip(
            run_numbers, comparison.names, comparison.scores, strict=True
        )
    }
    plots = [
        _plot_distance_matrix(comparison.distances, ticks),
        _plot_embedding(comparison.map, np.array(comparison.scores, float), run_numbers),
        _plot_drift(comparison.consecutive, run_numbers, ticks),
    ]
    write_report(path, overwrite, "Behaviors", [KeyValueTable(legend)], plots)


def _plot_distance_matrix(distances: Array, ticks: list[int]) -> Any:
    mark = Mark("image", {"cmap": "Blues", "colorbar": True, "clabel": "distance"})
    chart = Chart("Distances", "run", "run", [mark], {"xticks": ticks, "yticks": ticks})
    upper_edge = len(distances) + 0.5
    return chart.plot([(distances, (0.5, 0.5, upper_edge, upper_edge))])


def _plot_embedding(coordinates: Array, scores: Array, run_numbers: Array) -> Any:
    """Plot the `(runs, 2)` coordinates. `scores` is NaN for a run without a score."""
    title = "Multidimensional scaling"
    style: dict[str, Any]
    if np.isfinite(scores).any():
        title += ", colored by score"
        plot = hv.Points((*coordinates.T, scores), vdims="score")
        style = {"color": "score", "cmap": "Viridis", "colorbar": True}
    else:
        plot = hv.Points(coordinates)
        style = {"color": BLUE}
    plot = plot.opts(backend="bokeh", size=12, clipping_colors={"NaN": GRAY}, **style)
    if len(run_numbers) <= _MAX_POINT_LABELS:
        labels = hv.Labels((*coordinates.T, [f"   {number}" for number in run_numbers]))
        plot *= labels.opts(backend="bokeh", text_align="left", text_font_size="9pt")
    options = {"title": title, "xlabel": "", "ylabel": "", "padding": 0.1, "shared_axes": False}
    return plot.opts(backend="bokeh", **options, **DEFAULT_SIZE)


def _plot_drift(distances: Array, run_numbers: Array, ticks: list[int]) -> Any:
    marks = [Mark("curve", {"color": BLUE}), Mark("points", {"color": BLUE, "size": 6})]
    chart = Chart("Drift", "run", "distance from the previous run", marks, {"xticks": ticks})
    points = (run_numbers[1:], distances)
    return chart.plot([points, points], padding=0.05, ylim=(0, 1.1 * distances.max() or 1))
