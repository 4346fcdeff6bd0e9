"""The default policy of a simulator whose actions are listed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fmc import kernels
from fmc.envs.spaces import make_object_array
from fmc.utils.types import Array
from fmc.walkers import Walkers


class Legal:
    """Samples a legal action uniformly. The clones of one walker sample without replacement.

    Checkpoints store the name of this class and of its attribute.

    Args:
        legal: Returns the legal actions of a state.
    """

    def __init__(self, legal: Callable[[Any], Any]) -> None:
        self.legal = legal

    def __call__(self, walkers: Walkers, rng: np.random.Generator) -> tuple[Array, int]:
        first_indices, ranks = kernels.group_by_key(walkers.nodes)
        shuffled_actions = {}  # by the index of each group's first walker
        actions = []
        for first_index, rank in zip(first_indices.tolist(), ranks.tolist(), strict=True):
            if rank == 0:
                legal_actions = list(self.legal(walkers.states[first_index]))
                order = rng.permutation(len(legal_actions))
                shuffled_actions[first_index] = (legal_actions, order)
            legal_actions, order = shuffled_actions[first_index]
            actions.append(legal_actions[order[rank % len(order)]])
        return make_object_array(actions), 1
