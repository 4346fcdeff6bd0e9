import numpy as np

import fmc
from fmc.viz.dashboard.ancestry import MAX_GENERATIONS, MAX_LEAVES, compute_tree_layout
from tests.viz.dashboard.rules import FixedSelection, step_with_restart


def test_layout_follows_the_tree(plane):
    swarm = fmc.Swarm(plane, 200, rng=0)
    for _ in range(40):
        swarm.step()
    layout = compute_tree_layout(swarm)
    assert layout.x.tolist() == [swarm.tree.trace_path(node).steps.sum() for node in layout.nodes]
    assert layout.x.min() == 40 - MAX_GENERATIONS
    assert sorted(layout.y[layout.x == 40]) == list(range(MAX_LEAVES))

    _, _, best_edges, _ = layout.data
    edges = list(zip(*best_edges, strict=True))
    best_node = swarm.moved.nodes[swarm.moved.scores.argmax()]
    expected_nodes = swarm.tree.trace_lineage(best_node)[::-1][: MAX_GENERATIONS + 1].tolist()
    assert [layout.find_nearest_node(x, y) for _, _, x, y in edges] == expected_nodes
    assert [layout.find_nearest_node(x, y) for x, y, _, _ in edges[:-1]] == expected_nodes[1:]


def test_branches_without_offspring_are_marked_as_discarded(plane):
    swarm = fmc.Swarm(plane, 4, selection=FixedSelection([1, 1, 3]), elite=False, rng=0)
    swarm.step()
    layout = compute_tree_layout(swarm)
    _, (_, _, x, y), _, _ = layout.data
    discarded_nodes = list(map(layout.find_nearest_node, x, y, strict=True))
    np.testing.assert_array_equal(discarded_nodes, swarm.moved.nodes[[0, 2]])

    step_with_restart(swarm)
    _, (_, _, x, _), _, _ = compute_tree_layout(swarm).data
    assert np.count_nonzero(x == 2) == 3
