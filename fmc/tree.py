"""The ancestry of the walkers, in flat arrays with mark-and-sweep pruning."""

import secrets
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fmc.storage.serialization import DeclaredState
from fmc.utils.jit import compile_kernel
from fmc.utils.types import Array
from fmc.utils.validation import InputError

START = 0
"""The node of the environment's start. It is never pruned."""
_MIN_FREE_NODES = 4096
_MIN_HISTORY_WEIGHT = 0.03  # older moves are left out of the action frequencies


class Path(NamedTuple):
    """The moves from a root to a node.

    Attributes:
        actions: The action of each move.
        steps: The number of steps for which each action was repeated.
        from_start: False if the root is a state that was injected without ancestry.
    """

    actions: Array
    steps: Array
    from_start: bool


class Tree(DeclaredState):
    """Nodes that each hold a parent and the move from it. A node keeps its index until it is freed.

    When the arrays are full, the nodes that lead to none of `get_retained_nodes()` are freed for
    reuse. The arrays grow only if that frees too few, so their size follows the surviving paths.

    Attributes:
        mark: A random identifier that distinguishes trees. No result depends on it.
        parents: The parent of each node, or -1 for a root.
        actions: The action that led to each node. The first move sets its shape and type.
        steps: The number of steps for which that action was repeated.
        stamps: A random number for each node, which changes when it is freed. An index and its
            stamp identify a path exactly. Stamps are not stored, and no result depends on them.
        stamp: The stamp of the nodes that were added last.
    """

    stamps: Array
    state_attributes = ("mark", "parents", "steps", "actions", "_free_nodes")

    def __init__(self, get_retained_nodes: Callable[[], Array]) -> None:
        self._get_retained_nodes = get_retained_nodes
        self.mark = _draw_identifier()
        self.parents = np.full(1, -1)
        self.steps = np.zeros(1, np.int64)
        self.actions: Array = np.empty(0)
        self._free_nodes = np.empty(0, np.int64)
        self._reset_stamps()

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._stamp_free_nodes()  # a copy adds other paths than the original does

    def set_state(self, state: Mapping[str, Any], /) -> None:
        super().set_state(state)
        self._reset_stamps()

    def add_nodes(self, parents: Array, actions: Array, steps: Array) -> Array:
        """Record one move from each of `parents`, and return the new nodes."""
        nodes = self._allocate_nodes(len(parents))
        if not len(self.actions):
            self.actions = np.zeros((len(self.parents), *actions.shape[1:]), actions.dtype)
        elif actions.dtype != self.actions.dtype:
            self.actions = self.actions.astype(np.result_type(actions, self.actions), copy=False)
        self.parents[nodes] = parents
        self.steps[nodes] = steps
        _scatter_rows(self.actions, nodes, actions)
        return nodes

    def add_roots(self, count: int) -> Array:
        """Return `count` new nodes that have no parent."""
        nodes = self._allocate_nodes(count)
        self.parents[nodes] = -1
        return nodes

    def copy_paths(self, source: Tree, leaves: Array) -> tuple[Array, Array]:
        """Copy the paths to `leaves` from a tree with the same start.

        Returns:
            The indices of the leaves in this tree, and of all the new nodes.
        """
        copied = np.flatnonzero(source.get_ancestor_mask(leaves))[1:]
        mapping = np.full(len(source.parents), START)
        nodes = self.add_nodes(mapping[copied], source.actions[copied], source.steps[copied])
        mapping[copied] = nodes
        parents = source.parents[copied]
        self.parents[nodes] = np.where(parents < 0, -1, mapping[parents])
        return mapping[leaves], nodes

    def trace_lineage(self, node: int) -> Array:
        """Return the nodes from the root down to `node`."""
        return _trace_lineage(self.parents, node)

    def trace_path(self, node: int) -> Path:
        """Return the moves that lead to `node`. `Swarm.path` does the same for a walker."""
        if not (isinstance(node, Integral) and 0 <= node < len(self.parents)):
            raise InputError(f"{node!r:.100} is not a node. For a walker, use swarm.path(walker).")
        nodes = self.trace_lineage(node)
        return Path(self.actions[nodes[1:]], self.steps[nodes[1:]], bool(nodes[0] == START))

    def find_roots(self, nodes: Array) -> Array:
        """Return the root of each of `nodes`."""
        return _find_roots(self.parents, nodes)

    def compute_action_frequencies(
        self, nodes: Array, action_count: int, first_action: int, decay: float
    ) -> Array:
        """Return `(nodes, action_count)` moving averages of the actions on each path."""
        return _compute_action_frequencies(
            self.parents, self.actions, nodes, action_count, first_action, decay
        )

    def find_intact_nodes(self, nodes: Array, stamps: Array | int) -> Array:
        """Return a mask of the `nodes` that have not been freed since they had `stamps`."""
        exists = (nodes >= 0) & (nodes < len(self.stamps))
        return exists & (self.stamps[np.where(exists, nodes, START)] == stamps)

    def validate_structure(self) -> None:
        """Raise `ValueError` unless the arrays form a forest. The kernels do not check bounds."""
        parents = self.parents
        size = len(parents)
        for nodes in (parents, self._get_retained_nodes(), self._free_nodes):
            if nodes.dtype != np.int64 or nodes.ndim != 1 or ((nodes < -1) | (nodes >= size)).any():
                raise ValueError("its tree refers to nodes that do not exist")
        if len(self.steps) != size or len(self.actions) not in (0, size):
            raise ValueError("the arrays of its tree differ in length")
        for _ in range(size.bit_length()):  # pointer jumping
            parents = np.where(parents < 0, -1, parents[parents])
        if (parents[self.get_retained_mask()] >= 0).any():
            raise ValueError("its tree has a cycle")

    def get_retained_mask(self) -> Array:
        """Return a mask of the nodes that pruning would keep."""
        return self.get_ancestor_mask(self._get_retained_nodes())

    def get_ancestor_mask(self, nodes: Array) -> Array:
        """Return a mask of `nodes`, their ancestors and the start."""
        marked = np.zeros(len(self.parents), bool)  # in the kernel, this is slow to compile
        _mark_ancestors(self.parents, nodes.copy(), marked)
        return marked

    def _allocate_nodes(self, count: int) -> Array:
        if len(self._free_nodes) < count:
            retained = self.get_retained_mask()
            retained_count = int(np.count_nonzero(retained))
            # This much free space amortizes the cost of marking.
            growth = 2 * retained_count + 4 * count + _MIN_FREE_NODES - len(retained)
            if growth > len(retained) // 4 or len(retained) - retained_count < count:
                retained = _append_zeros(retained, growth)
                self.parents = _append_zeros(self.parents, growth)
                self.steps = _append_zeros(self.steps, growth)
                self.stamps = _append_zeros(self.stamps, growth)
                if len(self.actions):
                    self.actions = _append_zeros(self.actions, growth)
            self._free_nodes = np.flatnonzero(~retained)
            self._stamp_free_nodes()
        nodes = self._free_nodes[:count]
        self._free_nodes = self._free_nodes[count:]
        return nodes

    def _reset_stamps(self) -> None:
        self.stamps = np.full(len(self.parents), _draw_identifier())
        self._stamp_free_nodes()

    def _stamp_free_nodes(self) -> None:
        """Each free node is allocated at most once before the next sweep, so all share a stamp."""
        self.stamp = _draw_identifier()
        self.stamps.put(self._free_nodes, self.stamp, mode="clip")  # a file is validated later


def _draw_identifier() -> int:
    return secrets.randbits(52) + 1


def _append_zeros(array: Array, row_count: int) -> Array:
    return np.concatenate([array, np.zeros((row_count, *array.shape[1:]), array.dtype)])


def _scatter_rows(table: Array, rows: Array, values: Array) -> None:
    if table.ndim == 2 and table.dtype.kind == "f" and table.itemsize >= 4:
        _scatter_float_rows(table, rows, values)  # NumPy is slow at scattering short rows
    else:
        table[rows] = values


@compile_kernel
def _scatter_float_rows(table: Array, rows: Array, values: Array) -> None:
    if values.shape != (len(rows), table.shape[1]):
        raise ValueError("The shape of the policy's actions changed between steps.")
    for i in range(len(rows)):
        for j in range(table.shape[1]):
            table[rows[i], j] = values[i, j]


@compile_kernel
def _mark_ancestors(parents: Array, frontier: Array, marked: Array) -> None:
    """Set `marked` at the nodes in `frontier` and their ancestors. `frontier` is overwritten."""
    marked[START] = True
    # Advancing one generation at a time overlaps the memory reads of many branches.
    frontier_size = len(frontier)
    while frontier_size:
        next_size = 0
        for i in range(frontier_size):
            node = max(frontier[i], START)
            frontier[next_size] = parents[node]
            next_size += int(not marked[node])
            marked[node] = True
        frontier_size = next_size


@compile_kernel
def _compute_action_frequencies(
    parents: Array, actions: Array, nodes: Array, action_count: int, first_action: int, decay: float
) -> Array:
    frequencies = np.zeros((len(nodes), action_count))
    for i in range(len(nodes)):
        node = nodes[i]
        weight = 1.0
        while parents[node] >= 0 and weight > _MIN_HISTORY_WEIGHT:
            frequencies[i, actions[node] - first_action] += weight * (1 - decay)
            node = parents[node]
            weight *= decay
    return frequencies


@compile_kernel
def _find_roots(parents: Array, nodes: Array) -> Array:
    roots = nodes.copy()
    for i in range(len(roots)):
        while parents[roots[i]] >= 0:
            roots[i] = parents[roots[i]]
    return roots


@compile_kernel
def _trace_lineage(parents: Array, node: int) -> Array:
    length = 0
    ancestor = node
    while ancestor >= 0:
        length += 1
        ancestor = parents[ancestor]
    nodes = np.empty(length, np.int64)
    for i in range(length):
        nodes[length - 1 - i] = node
        node = parents[node]
    return nodes
