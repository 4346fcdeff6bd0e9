"""A heatmap of the visit counts of a Go-Explore archive."""

import numpy as np

from fmc.utils.types import Array
from fmc.viz.charts import Chart, ChartData, Mark

_MAX_RESOLUTION = 256
_STYLE = {
    "cmap": "Blues",
    "clim": (-1, 3),
    "colorbar": True,
    "colorbar_opts": {"width": 10},
    "clabel": "log10 visits",
}
CELL_CHART = Chart("Cell visits", "cell x", "cell y", [Mark("image", _STYLE)])
EMPTY_CELL_MAP: ChartData = [(np.full((2, 2), -1.0), (0, 0, 1, 1))]


def compute_cell_map(cells: Array, visit_counts: Array) -> ChartData:
    """Sum the visit counts of `(n, k)` integer cells over all but their last two coordinates.

    If k is 1, the cells lie along the vertical axis.
    """
    finite_cells = np.nan_to_num(cells, posinf=0, neginf=0)
    positions = np.pad(finite_cells, ((0, 0), (1, 0)))[:, -2:]
    # Leave a margin of one cell on each side.
    low = positions.min(axis=0) - 1
    high = positions.max(axis=0) + 2
    resolution = np.minimum(high - low, _MAX_RESOLUTION).astype(int)
    ranges = list(zip(low, high, strict=True))
    totals, _ = np.histogramdd(positions, resolution, ranges, weights=visit_counts)
    return [(np.log10(np.where(totals > 0, totals, np.nan)).T, (*low, *high))]
