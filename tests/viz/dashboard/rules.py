"""Selection rules with known results."""

import numpy as np

from fmc.selection import Ancestors


class FixedSelection:
    """Returns the same ancestors, and optionally rivals, in each step."""

    def __init__(self, indices, rivals=None):
        self.indices = np.array(indices)
        self.rivals = rivals

    def select_ancestors(self, candidates, rng):
        return Ancestors(self.indices, rivals=self.rivals)


def step_with_restart(swarm):
    """Take one step that discards all moved walkers and restarts from the initial state."""
    move = swarm.propose()
    swarm.apply_move(move, swarm.environment.step(*move))
    swarm.discard_candidates(swarm.score_candidates(), swarm.start)
