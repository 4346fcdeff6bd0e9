"""The report of `fmc probe`."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fmc.utils.types import PathLike
from fmc.viz.charts import BLUE, GRAY, ORANGE, Chart, ChartData, Mark, escape_math
from fmc.viz.reports.document import KeyValueTable, Table, write_report

if TYPE_CHECKING:  # The module imports PyTorch, which is an extra.
    from fmc.learn.probing.survey import Survey


class _Metric(NamedTuple):
    key: str
    title: str
    y_label: str
    chance_level: float


_METRICS = (
    _Metric("late_auc", "Rally winner prediction: last 20 steps", "AUC", 0.5),
    _Metric("auc", "Rally winner prediction: all steps", "AUC", 0.5),
    _Metric("r2", "Return prediction", "R²", 0.0),
)
_PROBE_COLORS = {"ridge": BLUE, "contrast": ORANGE}
_NETWORK_LINE_DASHES = {"trained": "solid", "untrained": "dashed"}
_MAX_HORIZONTAL_TICK_LABELS = 5


def write_probe_report(name: str, survey: Survey, path: PathLike, overwrite: bool = False) -> None:
    """Write the held-out metrics of each probe, as a table and as curves over the layers.

    Args:
        name: The name of the dataset.
        survey: The result of `probe_layers`.
        path: The HTML file.
        overwrite: Whether to replace an existing file.
    """
    header, *rows = survey.rows()
    summary = {
        "Training steps": f"{survey.training_steps:,}",
        "Held-out steps": f"{survey.held_out_steps:,}",
        "Best layer": survey.best.layer,
    }
    plots = [
        _plot_by_layer(survey, metric) for metric in _METRICS if metric.key in survey.best.quality
    ]
    write_report(path, overwrite, name, [Table(header, rows), KeyValueTable(summary)], plots)


def _plot_by_layer(survey: Survey, metric: _Metric) -> Any:
    """Plot `metric` for each probe and network. Every curve starts at the raw observations."""
    layers = list(dict.fromkeys(result.layer for result in survey.findings))
    marks = []
    data: ChartData = []
    for kind in dict.fromkeys(result.kind for result in survey.findings):
        color = _PROBE_COLORS[kind]
        for network, line_dash in _NETWORK_LINE_DASHES.items():
            values = [
                result.quality[metric.key]
                for result in survey.findings
                if result.kind == kind and result.network in (network, "none")
            ]
            points = (np.arange(len(values)), values)
            marks += [
                Mark("curve", {"color": color, "line_dash": line_dash}, f"{kind}, {network}"),
                Mark("points", {"color": color, "size": 6}),
            ]
            data += [points, points]
    marks.append(Mark("curve", {"color": GRAY, "line_width": 1}))
    data.append(([0, len(layers) - 1], [metric.chance_level, metric.chance_level]))
    options = {
        "xticks": list(enumerate(map(escape_math, layers))),
        "xrotation": 45 if len(layers) > _MAX_HORIZONTAL_TICK_LABELS else 0,
    }
    chart = Chart(metric.title, "layer", metric.y_label, marks, options)
    return chart.plot(data, padding=0.08, toolbar=None)
