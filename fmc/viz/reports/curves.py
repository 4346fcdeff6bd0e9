"""The curve plots that several reports share."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fmc.utils.types import Array
from fmc.viz.charts import BLUE, Chart, ChartData, Mark


class Series(NamedTuple):
    """The values of one curve, with its legend entry and color."""

    label: str
    color: str
    values: Array


def plot_series(
    title: str, x_label: str, y_label: str, series: Iterable[Series], first_x: int = 0
) -> Any:
    """Return a HoloViews plot of each series over consecutive integers from `first_x`."""
    marks = []
    data: ChartData = []
    for label, color, values in series:
        marks.append(Mark("curve", {"color": color}, label))
        data.append((first_x + np.arange(len(values)), values))
    return Chart(title, x_label, y_label, marks).plot(data, padding=(0, 0.05), toolbar=None)


def plot_step_function(
    title: str, x_label: str, y_label: str, x: Array, y: Array, **options: Any
) -> Any:
    """Return a HoloViews plot in which `y[i]` applies from `x[i]` to `x[i + 1]`."""
    mark = Mark("curve", {"color": BLUE, "interpolation": "steps-post"})
    chart = Chart(title, x_label, y_label, [mark], options)
    return chart.plot([(x, y)], padding=0.03, toolbar="above")
