"""Rendering of a report to one HTML file, with BokehJS and all videos inlined."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self

import holoviews as hv
import jinja2
from bokeh.embed import components
from bokeh.util.paths import static_path

from fmc.planning.episode import Episode
from fmc.storage.archive import write_atomically
from fmc.utils.types import PathLike
from fmc.viz.video import record_episode

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("fmc.viz.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Table:
    """A table with a header row."""

    template: ClassVar[str] = "table.html"
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class KeyValueTable:
    """A table with one row for each key of `entries`."""

    template: ClassVar[str] = "key_value_table.html"
    entries: Mapping[str, object]


@dataclass(frozen=True)
class Video:
    """An inline video of an episode.

    Attributes:
        mp4_base64: The contents of the MP4 file.
        scores: The score after the reset and after each step, from the same replay.
        width: The display width in pixels, or None for the width of the frames.
    """

    template: ClassVar[str] = "video.html"
    mp4_base64: str
    scores: list[float]
    width: int | None

    @classmethod
    def from_episode(cls, episode: Episode, width: int | None = None) -> Self:
        """Replay and encode `episode`."""
        with TemporaryDirectory() as directory:
            path = Path(directory, "episode.mp4")
            scores = record_episode(episode, path)
            return cls(base64.b64encode(path.read_bytes()).decode(), scores, width)


type Block = Table | KeyValueTable | Video


def write_report(
    path: PathLike, overwrite: bool, title: str, blocks: Sequence[Block], plots: Sequence[Any]
) -> None:
    """Write an HTML file that opens offline. The templates escape all text.

    Args:
        path: The output file.
        overwrite: Whether to replace an existing file.
        title: The heading of the page.
        blocks: The tables and videos above the plots.
        plots: HoloViews objects.

    Raises:
        InputError: If `path` cannot be written.
    """
    figures = [hv.render(plot, backend="bokeh") for plot in plots]
    for figure in figures:
        figure.toolbar.logo = None
    plot_script, plot_containers = components(figures)
    html = _TEMPLATES.get_template("report.html").render(
        title=title,
        blocks=blocks,
        bokeh_library=(static_path() / "js/bokeh.min.js").read_text("utf-8"),
        plot_script=plot_script,
        plot_containers=plot_containers,
    )
    with write_atomically(path, overwrite) as temporary_path:
        temporary_path.write_text(html, "utf-8")
