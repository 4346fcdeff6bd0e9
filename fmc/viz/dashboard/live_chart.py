"""A Bokeh figure whose data is updated in place."""

from typing import Any

import holoviews as hv
import numpy as np
from bokeh import models

from fmc.utils.types import Array
from fmc.viz.charts import Chart, ChartData, Mark, MarkData, escape_math

_COLUMN_NAMES = {
    "curve": ("x", "y"),
    "points": ("x", "y"),
    "segments": ("x0", "y0", "x1", "y1"),
    "bars": ("left", "bottom", "right", "top"),
}
_MIN_WIDTH = 150
_X_TICK_COUNT = 4
_RANGE_PADDING = 0.08


class LiveChart:
    """A chart that HoloViews renders once, and whose Bokeh data sources are then written directly.

    Writing to the sources is many times faster than rendering with HoloViews again.

    Attributes:
        figure: The Bokeh figure.
    """

    def __init__(self, chart: Chart, data: ChartData, height: int) -> None:
        self._displayed_data: dict[int, MarkData] = {}
        figure = hv.render(chart.plot(data, responsive=True, toolbar=None), backend="bokeh")
        background = chart.marks[0]
        figure.update(
            sizing_mode="stretch_width",
            height=height,
            min_height=height,
            min_width=_MIN_WIDTH,
            aspect_ratio=None,
            match_aspect=background.kind == "rgb",
        )
        figure.toolbar.tools = []
        figure.xaxis.ticker.desired_num_ticks = _X_TICK_COUNT
        figure.axis.axis_label_text_font_style = "normal"
        # HoloViews fixes the axis and color ranges at those of the first data.
        if "xlim" not in chart.options:
            figure.x_range = _create_automatic_range(figure, background)
        if "ylim" not in chart.options:
            figure.y_range = _create_automatic_range(figure, background)
        if "clim" not in background.style:
            for color_mapper in figure.select(models.ContinuousColorMapper):
                color_mapper.update(low=None, high=None)
        self.figure = figure

    def update(self, chart: Chart, data: ChartData) -> None:
        """Display the title and labels of `chart`, and the marks whose data is a new object."""
        self.figure.title.text = chart.title
        self.figure.xaxis.axis_label = escape_math(chart.x_label)
        self.figure.yaxis.axis_label = escape_math(chart.y_label)
        for index, (mark, mark_data) in enumerate(zip(chart.marks, data, strict=True)):
            if mark_data is not self._displayed_data.get(index):
                self._displayed_data[index] = mark_data
                self.figure.renderers[index].data_source.data = _build_columns(mark, mark_data)


def _create_automatic_range(figure: Any, background: Mark) -> Any:
    """Return a range that follows the background image, or all marks if there is no image."""
    if background.is_raster:
        return models.DataRange1d(range_padding=0, renderers=figure.renderers[:1])
    return models.DataRange1d(range_padding=_RANGE_PADDING, renderers=[])


def _build_columns(mark: Mark, data: MarkData) -> dict[str, Any]:
    """Return the columns of the Bokeh data source that HoloViews creates for `mark`."""
    if not mark.is_raster:
        columns = zip(_COLUMN_NAMES[mark.kind], data, strict=True)
        return {name: np.array(column, float) for name, column in columns}
    pixels, (left, bottom, right, top) = data
    return {
        "image": [_pack_rgba(pixels) if mark.kind == "rgb" else np.array(pixels, float)],
        "x": [left],
        "y": [bottom],
        "dw": [right - left],
        "dh": [top - bottom],
    }


def _pack_rgba(pixels: Array) -> Array:
    """Convert `(height, width, 3)` bytes to `(height, width)` opaque 32-bit RGBA values."""
    rgba = np.full((*pixels.shape[:2], 4), 255, np.uint8)
    rgba[..., :3] = pixels
    return rgba.view(np.uint32)[..., 0]
