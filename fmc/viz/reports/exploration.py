"""The report of `fmc explore`."""

import math
from typing import Any

import numpy as np

from fmc.behavior.mixture import Mixture
from fmc.utils.types import PathLike
from fmc.viz.charts import BLUE, GRAY, GREEN, ORANGE, Chart, Mark
from fmc.viz.reports.curves import Series, plot_series
from fmc.viz.reports.document import KeyValueTable, Video, write_report

# The legend entry and color of each `kind` that `Mixture.history` accepts.
_STYLES = {
    "mixture": ("mixture", BLUE),
    "online": ("running average", GREEN),
    "held": ("random, held (action repeat)", ORANGE),
    "random": ("random, each step", GRAY),
}
# "online" reweights the episodes of "mixture", so it visits the same bins.
_KINDS_WITH_EPISODES = ("mixture", "held", "random")
_EARLY_EPOCH_DIVISOR = 6
_MAX_HEATMAP_RESOLUTION = 256
_MIN_PROBABILITY = 1e-4
_HEATMAP_STYLE = {
    "cmap": "Blues",
    "colorbar": True,
    "clim": (-4.5, 0),
    "clabel": "log10 probability",
}
_VIDEO_WIDTH = 230


def write_exploration_report(
    mixture: Mixture, path: PathLike, overwrite: bool = False, videos: int = 3
) -> None:
    """Write the entropy and coverage by epoch, and heatmaps of the state distribution.

    Args:
        mixture: The result of `explore`.
        path: The HTML file.
        overwrite: Whether to replace an existing file.
        videos: The number of episodes to include as videos, in order of decreasing weight.
    """
    bin_count = math.prod(mixture.bins.tolist())
    summary = {}
    entropy_series = []
    coverage_series = []
    for kind, (label, color) in _STYLES.items():
        entropies, visited_counts = mixture.history(kind)
        summary[f"Entropy, {label}"] = f"{entropies[-1]:.2f} nats, {visited_counts[-1]:,.0f} bins"
        entropy_series.append(Series(label, color, entropies))
        if kind in _KINDS_WITH_EPISODES:
            # `bin_count` can exceed the range of a float, so divide in Python's integers.
            coverage_series.append(Series(label, color, visited_counts * (1 / bin_count)))
    summary["Maximum entropy"] = f"{math.log(bin_count):.2f} nats"
    summary["Steps simulated"] = f"{mixture.simulated:,}"

    plots = [
        plot_series("Entropy", "epoch", "nats", entropy_series),
        plot_series("Bins visited", "epoch", "fraction", coverage_series),
    ]
    last_epoch = len(mixture.episodes) - 1
    for epoch in sorted({math.ceil(last_epoch / _EARLY_EPOCH_DIVISOR), last_epoch}):
        plots += [_plot_heatmap(mixture, kind, epoch) for kind in _KINDS_WITH_EPISODES]
    video_blocks = [
        Video.from_episode(mixture.episodes[index], _VIDEO_WIDTH)
        for index in np.argsort(-mixture.weights)[:videos]
    ]
    title = str(mixture.episodes[0].env_id)
    write_report(path, overwrite, title, [KeyValueTable(summary), *video_blocks], plots)


def _plot_heatmap(mixture: Mixture, kind: str, epoch: int) -> Any:
    """Plot the marginal distribution of the first two features at `epoch`."""
    features = [0, min(1, len(mixture.bins) - 1)]
    bin_counts = mixture.bins[features]
    resolution = np.clip(bin_counts, 2, _MAX_HEATMAP_RESOLUTION)
    ranges = [(0, count) for count in bin_counts]
    probabilities = np.zeros(resolution)
    episodes = mixture.binned[kind][: epoch + 1]
    for bin_indices, weight in zip(episodes, mixture.weights_at(epoch, kind), strict=True):
        visit_counts, _ = np.histogramdd(bin_indices[:, features] + 0.5, resolution, ranges)
        probabilities += visit_counts * weight / len(bin_indices)
    clipped = np.where(probabilities > 0, np.maximum(probabilities, _MIN_PROBABILITY), np.nan)
    label, _ = _STYLES[kind]
    x_label, y_label = (f"feature {index}" for index in features)
    title = f"{label.capitalize()}: epoch {epoch}"
    chart = Chart(title, x_label, y_label, [Mark("image", _HEATMAP_STYLE)])
    bounds = tuple(mixture.bounds[features].T.ravel())
    return chart.plot([(np.log10(clipped).T, bounds)], width=365, height=290, toolbar=None)
