"""A dendrogram layout of the walkers' recent ancestry."""

from typing import NamedTuple

import numpy as np

from fmc.swarm import Swarm
from fmc.utils.types import Array
from fmc.viz.charts import BLUE, GRAY, ORANGE, PINK, Chart, ChartData, Mark, MarkData

MAX_LEAVES = 48
MAX_GENERATIONS = 30

ANCESTRY_CHART = Chart(
    "Ancestry",
    "steps played",
    "branch",
    [
        Mark("segments", {"color": BLUE, "line_width": 1.5}, "surviving"),
        Mark("segments", {"color": PINK, "line_width": 1.5}, "discarded"),
        Mark("segments", {"color": ORANGE, "line_width": 3}, "best"),
        Mark("points", {"color": GRAY, "size": 2.5}),
    ],
)


class TreeLayout(NamedTuple):
    """The positions of the plotted nodes.

    Attributes:
        nodes: The sorted indices of the nodes in the swarm's tree.
        x: The number of steps played at each node.
        y: The mean vertical position of the leaves below each node.
        data: The data of `ANCESTRY_CHART`.
    """

    nodes: Array
    x: Array
    y: Array
    data: ChartData

    def find_nearest_node(self, x: float, y: float) -> int:
        """Return the node nearest to a point, with each axis scaled to the range of the nodes."""
        x_offsets = (self.x - x) / (np.ptp(self.x) or 1)
        y_offsets = (self.y - y) / (np.ptp(self.y) or 1)
        return int(self.nodes[np.hypot(x_offsets, y_offsets).argmin()])


def compute_tree_layout(swarm: Swarm) -> TreeLayout:
    """Lay out the ancestors of up to `MAX_LEAVES` walkers, evenly spaced in rank by score."""
    lineages, times = _trace_lineages(swarm)
    nodes, first_occurrences, inverse = np.unique(
        lineages.ravel(), return_index=True, return_inverse=True
    )
    # A lexicographic sort, with the oldest ancestor as the first key, keeps subtrees contiguous.
    leaf_positions = np.lexsort(lineages).argsort()
    x = times.ravel()[first_occurrences]
    y = np.bincount(inverse, np.tile(leaf_positions, len(lineages))) / np.bincount(inverse)

    # These arrays index `nodes`. A root, or a node of the oldest generation, is its own parent.
    lineage_indices = inverse.reshape(lineages.shape)
    parent_indices = np.arange(len(nodes))
    parent_indices[lineage_indices[:-1]] = lineage_indices[1:]
    surviving_mask = np.zeros(len(nodes), bool)
    surviving_mask[lineage_indices[:, np.isin(lineages[0], swarm.walkers.nodes)]] = True

    def get_edges(children: Array) -> MarkData:
        parents = parent_indices[children]
        return x[parents], y[parents], x[children], y[children]

    best_lineage = lineage_indices[:, 0]
    data = [get_edges(surviving_mask), get_edges(~surviving_mask), get_edges(best_lineage), (x, y)]
    return TreeLayout(nodes, x, y, data)


def _trace_lineages(swarm: Swarm) -> tuple[Array, Array]:
    """Return nodes and their step counts as `(generations, leaves)` arrays.

    Row 0 holds the leaves, from the highest score to the lowest. A lineage that reaches a root
    repeats it in the remaining rows.
    """
    tree = swarm.tree
    moved = swarm.moved
    ranking = np.argsort(-np.nan_to_num(moved.scores, nan=-np.inf), kind="stable")
    leaves = ranking[np.unique(np.linspace(0, len(ranking) - 1, MAX_LEAVES).astype(int))]
    lineages = [np.maximum(moved.nodes[leaves], 0)]
    times = [moved.times[leaves]]
    for _ in range(MAX_GENERATIONS):
        children = lineages[-1]
        parents = tree.parents[children]
        has_parent = parents >= 0
        times.append(times[-1] - np.where(has_parent, tree.steps[children], 0))
        lineages.append(np.where(has_parent, parents, children))
    return np.array(lineages), np.array(times)
