"""Reconstruction of the state at a tree node, by replay from a cached ancestor."""

from collections import deque
from dataclasses import replace

import numpy as np

from fmc.memory import Memory
from fmc.protocols import Environment
from fmc.replay import replay_moves
from fmc.swarm import Swarm
from fmc.walkers import Transition, Walkers

MAX_KEYFRAMES = 256


class KeyframeCache:
    """Keeps walkers along the best path, because the tree stores moves and no states.

    Args:
        swarm: The swarm whose tree retains the paths of the keyframes.
        environment: The simulator to replay in.
        capacity: The maximum number of keyframes, at least 2.
    """

    def __init__(
        self, swarm: Swarm, environment: Environment, capacity: int = MAX_KEYFRAMES
    ) -> None:
        self._swarm = swarm
        self._environment = environment
        self._capacity = capacity
        self._keyframes = Memory()
        swarm.memories.append(self._keyframes)

    def __len__(self) -> int:
        return len(self._keyframes)

    def add_ancestor(self, candidates: Walkers, descendant: Walkers) -> None:
        """Cache one of `candidates` that is an ancestor of `descendant`, if there is one."""
        ancestors = candidates.where(
            self._swarm.tree.get_ancestor_mask(descendant.nodes)[candidates.nodes]
        )
        if len(ancestors):
            self._keyframes[int(ancestors.nodes[0])] = ancestors.take([0])
        if len(self._keyframes) > self._capacity:
            self._evict_keyframe()

    def restore_walker(self, node: int) -> Walkers:
        """Return the walker at `node`, replayed from the last keyframe on its path."""
        tree = self._swarm.tree
        lineage = tree.trace_lineage(node)
        cached_indices = np.flatnonzero(np.isin(lineage, np.fromiter(self._keyframes, int)))
        start_index = cached_indices.max(initial=0)
        keyframe = self._keyframes.get(int(lineage[start_index]), self._swarm.start)
        remaining_nodes = lineage[start_index + 1 :]
        if not len(remaining_nodes):
            return keyframe
        actions = tree.actions[remaining_nodes]
        repeats = tree.steps[remaining_nodes]
        start = Transition(keyframe.states, keyframe.observations, keyframe.cum_rewards)
        (last_step,) = deque(replay_moves(self._environment, start, actions, repeats), maxlen=1)
        return replace(
            Walkers.at(last_step.state._replace(rewards=last_step.score)),
            times=keyframe.times + repeats.sum(),
            nodes=remaining_nodes[-1:],
            actions=actions[-1:],
            origin=tree.mark,
        )

    def _evict_keyframe(self) -> None:
        """Remove the interior keyframe whose neighbors are closest in time."""
        nodes = sorted(self._keyframes, key=lambda node: self._keyframes[node].times[0])
        times = np.array([self._keyframes[node].times[0] for node in nodes])
        del self._keyframes[nodes[1 + (times[2:] - times[:-2]).argmin()]]
