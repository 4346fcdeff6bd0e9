"""The built-in critics of the swarm search."""

from dataclasses import replace

import numpy as np

from fmc.critics import Novelty, Omens
from fmc.planning.swarm_search.config import SwarmSearchConfig
from fmc.planning.swarm_search.step_analysis import (
    StepAnalysis,
    has_byte_observations,
    has_console_ram,
)
from fmc.protocols import Critic
from fmc.storage.serialization import DeclaredState
from fmc.swarm import Swarm
from fmc.utils.types import Array
from fmc.walkers import Walkers

_RAM_NOVELTY_DECAY = 0.95
_DEATH_DELAY_MOVES = 24


class ProductCritic(DeclaredState):
    """The product of the novelty and death prediction weights, with a veto on duplicates.

    The swarm multiplies it by the user's critic.
    """

    state_attributes = ("novelty", "death_predictor")

    def __init__(self, swarm: Swarm, config: SwarmSearchConfig) -> None:
        spec = swarm.spec
        self._is_console = has_console_ram(spec)
        self.novelty: Critic | None = None
        if config.novelty_critic:
            self.novelty = Novelty(_RAM_NOVELTY_DECAY) if self._is_console else Novelty()
        self.death_predictor = None
        if config.death_prediction and has_byte_observations(spec):
            delay = _DEATH_DELAY_MOVES * spec.mean_action_repeat
            self.death_predictor = Omens(swarm.tree, swarm.start.observations, delay)

    def compute_weights(self, walkers: Walkers, analysis: StepAnalysis) -> tuple[Array, Array]:
        """Return the weights, and a mask of the viable walkers.

        A walker is viable if it is running, distinct, and not predicted to die.
        """
        distinct = analysis.distinct_mask
        weights = distinct.astype(float)
        viable_mask = distinct & ~walkers.done
        if self.novelty is not None and distinct.any():
            masked = replace(walkers, observations=analysis.masked_observations)
            novelty = self.novelty(masked.where(distinct))
            weights[distinct] = np.sqrt(novelty) if self._is_console else novelty
        if self.death_predictor is not None:
            weights *= self.death_predictor(walkers)
            viable_mask &= ~self.death_predictor.predicted_dead
        return weights, viable_mask
