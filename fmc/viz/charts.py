"""Chart specifications, which are independent of the data, and their conversion to HoloViews."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import holoviews as hv
import holoviews.plotting.bokeh  # Importing this module registers the Bokeh backend.

# The first four colors are from the Okabe-Ito palette, which is safe for color-blind readers.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
PINK = "#cc79a7"
GRAY = "#9aa3ab"

type MarkKind = Literal["curve", "points", "segments", "bars", "image", "rgb"]
type MarkData = tuple[Any, ...]
"""The data of one mark.

| Kind | Data |
|---|---|
| `curve`, `points` | `(x, y)` |
| `segments`, `bars` | `(x0, y0, x1, y1)` |
| `image`, `rgb` | `(pixels, (left, bottom, right, top))`, with row 0 at the bottom |
"""
type ChartData = list[MarkData]
"""One `MarkData` for each mark of a chart."""

DEFAULT_SIZE = {"width": 560, "height": 360}
_DEFAULT_OPTIONS = {
    "shared_axes": False,
    "legend_position": "top",
    "legend_padding": 0,
    "legend_opts": {"border_line_alpha": 0, "margin": 0, "spacing": 8, "glyph_width": 14},
    "fontsize": {"title": "10pt", "labels": "9pt", "ticks": "8pt", "legend": "8pt"},
}
_ELEMENT_TYPES = {
    "curve": hv.Curve,
    "points": hv.Points,
    "segments": hv.Segments,
    "bars": hv.Rectangles,
    "image": hv.Image,
    "rgb": hv.RGB,
}
_MATH_DELIMITERS = ("$$", "\\(", "\\[", "<math")


class Mark(NamedTuple):
    """One graphical layer of a chart.

    Attributes:
        kind: The geometry, which determines the layout of its `MarkData`.
        style: HoloViews options of the element.
        label: The legend entry. A mark with an empty label has none.
    """

    kind: MarkKind
    style: dict[str, Any]
    label: str = ""

    @property
    def is_raster(self) -> bool:
        """Whether the data consists of pixels and their bounds."""
        return self.kind in ("image", "rgb")

    def create_element(self, data: MarkData) -> Any:
        """Return the HoloViews element that draws `data`."""
        element_type = _ELEMENT_TYPES[self.kind]
        if self.is_raster:
            pixels, bounds = data
            element = element_type(pixels[::-1], bounds=bounds)
        else:
            element = element_type(data, label=escape_math(self.label))
        return element.opts(backend="bokeh", show_legend=bool(self.label), **self.style)


@dataclass(frozen=True)
class Chart:
    """The appearance of a chart, without its data.

    Attributes:
        title: The text above the chart.
        x_label: The label of the horizontal axis.
        y_label: The label of the vertical axis.
        marks: The layers, from back to front.
        options: HoloViews options of the overlay.
    """

    title: str
    x_label: str
    y_label: str
    marks: list[Mark]
    options: dict[str, Any] = field(default_factory=dict)

    def plot(self, data: ChartData, **options: Any) -> Any:
        """Return a HoloViews overlay of `data`. `options` override those of the chart."""
        elements = [
            mark.create_element(mark_data) for mark, mark_data in zip(self.marks, data, strict=True)
        ]
        defaults = _DEFAULT_OPTIONS | {
            "title": self.title,
            "xlabel": escape_math(self.x_label),
            "ylabel": escape_math(self.y_label),
            "show_legend": any(mark.label for mark in self.marks),
        }
        if not options.get("responsive"):
            defaults |= DEFAULT_SIZE
        return hv.Overlay(elements).opts(backend="bokeh", **(defaults | self.options | options))


def escape_math(text: str) -> str:
    """Insert a zero-width space into each delimiter that Bokeh would parse as TeX or MathML."""
    for delimiter in _MATH_DELIMITERS:
        text = text.replace(delimiter, f"{delimiter[0]}\u200b{delimiter[1:]}")
    return text
