import numpy as np
import pytest

from fmc import InputError
from fmc.tree import START, Tree


def make_tree(retained_nodes=()):
    return Tree(lambda: np.array(retained_nodes, np.int64))


def add_path(tree, actions, node=START):
    for action in actions:
        [node] = tree.add_nodes(np.array([node]), np.array([action]), np.array([2]))
    return node


def test_path_lists_moves_from_root():
    tree = make_tree()
    path = tree.trace_path(add_path(tree, [4, 5, 6]))
    assert path.actions.tolist() == [4, 5, 6]
    assert path.steps.tolist() == [2, 2, 2]
    assert path.from_start


def test_path_from_added_root_is_not_from_start():
    tree = make_tree()
    [root] = tree.add_roots(1)
    leaf = add_path(tree, [1], root)
    assert not tree.trace_path(leaf).from_start
    assert tree.find_roots(np.array([leaf, START])).tolist() == [root, START]


@pytest.mark.parametrize("node", [-1, 10**6, 0.0, "best"])
def test_path_rejects_invalid_node(node):
    with pytest.raises(InputError, match="is not a node"):
        make_tree().trace_path(node)


def test_action_dtype_is_promoted():
    tree = make_tree()
    assert tree.trace_path(add_path(tree, [1, 0.5])).actions.tolist() == [1, 0.5]


def test_ancestors_does_not_modify_its_argument():
    tree = make_tree()
    leaves = np.array([add_path(tree, [1, 1]), -1])
    add_path(tree, [0])
    assert np.flatnonzero(tree.get_ancestor_mask(leaves)).tolist() == [0, 1, 2]
    assert leaves.tolist() == [2, -1]


def test_pruning_reuses_only_unreachable_nodes():
    retained_nodes = []
    tree = make_tree(retained_nodes)
    retained_nodes.append(add_path(tree, [7, 8]))
    for _ in range(50):
        tree.add_nodes(np.full(1000, START), np.zeros(1000, int), np.ones(1000, int))
    assert len(tree.parents) < 10_000
    assert tree.trace_path(retained_nodes[0]).actions.tolist() == [7, 8]


def test_copy_paths_shares_common_prefix():
    source = make_tree()
    branch = add_path(source, [1, 2])
    source_leaves = np.array([add_path(source, [action], branch) for action in (3, 4)])
    target = make_tree()
    add_path(target, [9, 9])
    leaves, new_nodes = target.copy_paths(source, source_leaves)
    assert [target.trace_path(leaf).actions.tolist() for leaf in leaves] == [[1, 2, 3], [1, 2, 4]]
    assert len(new_nodes) == 4


def test_action_frequencies_decay_with_age():
    tree = make_tree()
    leaves = np.array([add_path(tree, [1, 3, 1])])
    frequencies = tree.compute_action_frequencies(leaves, 3, 1, 0.5)
    np.testing.assert_allclose(frequencies, [[0.5 + 0.125, 0, 0.25]])
