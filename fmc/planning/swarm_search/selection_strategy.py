"""The choice of the selection rule for each step of the swarm search."""

from collections.abc import Callable

import numpy as np

from fmc.planning.options import EngineOptions
from fmc.planning.swarm_search.config import SwarmSearchConfig
from fmc.planning.swarm_search.niche_selection import (
    MAX_NICHE_CANDIDATES,
    NicheSelection,
    ScoreNormalizer,
)
from fmc.planning.swarm_search.population_size import DEFAULT_POPULATION_SIZE
from fmc.planning.swarm_search.score_trend import ScoreTrend
from fmc.planning.swarm_search.step_analysis import StepAnalysis, has_console_ram
from fmc.planning.swarm_search.swarm_factory import DEFAULT_REWARD_EXPONENT
from fmc.protocols import SelectionRule, ValueCritic
from fmc.selection import MaskSelection, TruncationSelection
from fmc.storage.serialization import DeclaredState
from fmc.swarm import Swarm
from fmc.utils.types import Array
from fmc.walkers import Candidates

_TRUNCATION_DIVISOR = 4  # a quarter survives
_BREADTH_FIRST_BRANCHING = 4  # the offspring per viable walker that the budget must afford
_MIN_BREADTH_FIRST_SIZE = 2 * DEFAULT_POPULATION_SIZE


class SelectionStrategy(DeclaredState):
    """Replaces random cloning on the steps where a deterministic rule measures better.

    A rule that discards walkers is disabled if it would ignore an argument of the user's, and all
    rules are if the user gives `selection`. The swarm is only read.

    Attributes:
        reference_observation: If set, walkers stay near it while only survival is rewarded.
    """

    state_attributes = ("_normalizer",)

    def __init__(
        self, swarm: Swarm, options: EngineOptions, config: SwarmSearchConfig, trend: ScoreTrend
    ) -> None:
        is_adaptive = options.selection is None
        value_critic = options.critic if isinstance(options.critic, ValueCritic) else None
        has_default_scoring = (
            options.distance is None
            and options.critic is value_critic
            and swarm.distance_exponent == 1
            and bool(np.equal(swarm.reward_exponent, DEFAULT_REWARD_EXPONENT).all())
        )
        self.reference_observation: Array | None = None
        self._swarm = swarm
        self._trend = trend
        self._uses_breadth_first = is_adaptive and config.breadth_first
        self._uses_truncation = is_adaptive and config.truncation_selection
        self._has_novelty = config.novelty_critic
        self._has_default_scoring = has_default_scoring
        self._value_critic = value_critic if has_default_scoring else None
        uses_niches = is_adaptive and config.niche_selection and options.distance is None
        self._normalizer = (
            ScoreNormalizer() if uses_niches and has_console_ram(swarm.spec) else None
        )

    def can_keep_all(self, viable_count: int, target_size: float) -> bool:
        """Return whether a population of `target_size` can follow every viable walker."""
        min_size = max(_BREADTH_FIRST_BRANCHING * viable_count, _MIN_BREADTH_FIRST_SIZE)
        return self._uses_breadth_first and target_size > min_size

    def choose_rule(
        self,
        candidates: Candidates,
        analysis: StepAnalysis,
        viable_mask: Array,
        target_size: float,
        reward_exponent_scale: float,
        compute_size: Callable[[int], int],
    ) -> SelectionRule | None:
        """Return the rule for this step, or None for the swarm's own.

        `compute_size(time)` returns the population size for the move from that step.
        """
        swarm = self._swarm
        walkers = candidates.walkers
        if self.can_keep_all(int(viable_mask.sum()), target_size):
            return MaskSelection(viable_mask)
        fitness = self._get_truncation_fitness(candidates) if self._uses_truncation else None
        if fitness is not None:
            return TruncationSelection(
                fitness, viable_mask, 1 + len(walkers) // _TRUNCATION_DIVISOR
            )
        if self._normalizer is None or len(walkers) > MAX_NICHE_CANDIDATES:
            return None
        return NicheSelection(
            self._normalizer,
            analysis,
            viable_mask,
            offspring_count=compute_size(int(walkers.times[viable_mask].min())),
            action_count=swarm.spec.action_count,
            reward_exponent=np.ravel(swarm.reward_exponent)[0] * reward_exponent_scale,
            distance_exponent=float(swarm.distance_exponent),
        )

    def _get_truncation_fitness(self, candidates: Candidates) -> Array | None:
        """Return a fitness that is reliable enough for truncation, if there is one.

        Cloning takes several steps to spread one good walker. That is too slow for a value
        function, and for novelty in a continuous space while all walkers have equal rewards.
        """
        walkers = candidates.walkers
        if self._value_critic is not None:
            return self._value_critic.returns(walkers)
        if walkers.observations.dtype.kind != "f" or np.ptp(walkers.scores[walkers.running]) != 0:
            return None
        trend = self._trend
        rewards_survival = trend.has_gained and not trend.loss_count
        if (
            self.reference_observation is not None
            and rewards_survival
            and self._has_default_scoring
        ):
            references = self.reference_observation.repeat(len(walkers), axis=0)
            return -self._swarm.distance(walkers.observations, references)
        return candidates.virtual_rewards if trend.has_only_costs and self._has_novelty else None
