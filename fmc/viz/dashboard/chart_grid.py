"""The rows of live charts on a dashboard page."""

from collections.abc import Callable
from typing import Any

import panel as pn
from bokeh import events

from fmc.viz.dashboard.live_chart import LiveChart
from fmc.viz.dashboard.runner import Frame

_MIDDLE_ROW = ("ram", "best", "shares", "efficiency")
_BOTTOM_ROW = ("rewards", "distances", "virtual_rewards", "phases")
_SMALL_CHARTS = _MIDDLE_ROW + _BOTTOM_ROW
_ROW_HEIGHTS = (400, 200, 185)
_SMALL_CHART_UPDATE_PERIOD = 3


class ChartGrid:
    """Three rows of charts, built one per update so that the top row appears first.

    Args:
        on_click: Called with the name of a chart in the top row and the data coordinates of a
            click on it.

    Attributes:
        view: The Panel layout.
        row_count: The number of rows that have been built for the current search.
    """

    def __init__(self, on_click: Callable[[str, float, float], None]) -> None:
        self.view = pn.Column(sizing_mode="stretch_both")
        self.row_count = 0
        self._on_click = on_click
        self._charts: dict[str, LiveChart] = {}

    @property
    def is_complete(self) -> bool:
        """Whether all rows have been built."""
        return self.row_count == len(_ROW_HEIGHTS)

    def reset(self) -> None:
        """Start again with the top row. The old rows stay visible until it is built."""
        self.row_count = 0
        self._charts = {}

    def add_row(self, frame: Frame) -> None:
        """Build the next row from the charts of `frame`."""
        top_row = [name for name in frame.charts if name not in _SMALL_CHARTS]
        names = (top_row, _MIDDLE_ROW, _BOTTOM_ROW)[self.row_count]
        height = _ROW_HEIGHTS[self.row_count]
        sizing_mode = "stretch_both" if self.row_count == 0 else "stretch_width"
        row = pn.Row(sizing_mode=sizing_mode, min_height=height)
        for name in filter(frame.charts.__contains__, names):
            chart = LiveChart(frame.charts[name], frame.data[name], height)
            chart.figure.update(name=name, sizing_mode=sizing_mode)
            if name in top_row:
                chart.figure.on_event(events.Tap, self._handle_tap)
            self._charts[name] = chart
            row.append(pn.pane.Bokeh(chart.figure, margin=4))
        self.view.objects = [*self.view.objects[: self.row_count], row]
        self.row_count += 1

    def update(self, frame: Frame, frame_number: int, is_playing: bool) -> None:
        """Draw `frame`.

        A small chart takes the browser as long to draw as a large one, so the small charts are
        updated in round-robin order while the search is playing.
        """
        for index, (name, chart) in enumerate(self._charts.items()):
            is_due = (index + frame_number) % _SMALL_CHART_UPDATE_PERIOD == 0
            if is_due or not is_playing or name not in _SMALL_CHARTS:
                chart.update(frame.charts[name], frame.data[name])

    def _handle_tap(self, event: Any) -> None:
        self._on_click(event.model.name, event.x, event.y)
