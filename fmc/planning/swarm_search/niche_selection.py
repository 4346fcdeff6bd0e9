"""Deterministic resampling: Sainte-Laguë apportionment of offspring, with fitness sharing.

Random cloning loses lineages by drift, so a swarm of 30 soon has one ancestor, which limits how far
ahead it searches. Here a lineage ends only when better or more distinct ones displace it.
"""

from dataclasses import dataclass

import numpy as np

from fmc.planning.swarm_search.step_analysis import StepAnalysis
from fmc.storage.serialization import DeclaredState
from fmc.utils.jit import compile_kernel
from fmc.utils.types import Array
from fmc.walkers import Ancestors, Candidates

MAX_NICHE_CANDIDATES = 1000  # the cost is quadratic
_MAX_OFFSPRING = 6  # so that one reward does not end every other lineage
_MAX_UNCONTROLLABLE_OFFSPRING = 2  # such a walker may be dying
_NICHE_RADIUS = 0.15  # as a fraction of the mean Hamming distance
_SAINTE_LAGUE_OFFSET = 0.5
_DEVIATION_DECAY = 0.99  # per step
_DEVIATION_FLOOR = 0.5  # as a fraction of the mean deviation of earlier steps
_MAX_Z_SCORE = 30


class ScoreNormalizer(DeclaredState):
    """`relativize` with a floor on the deviation, so that unusually small gaps count for little."""

    state_attributes = ("_deviation_sum", "_step_count")

    def __init__(self) -> None:
        self._deviation_sum = 0.0
        self._step_count = 0.0

    def normalize_scores(self, scores: Array, reference_mask: Array) -> Array:
        """Relativize `scores` by the mean and deviation of those in `reference_mask`."""
        deviation = scores[reference_mask].std()
        self._deviation_sum = _DEVIATION_DECAY * self._deviation_sum + deviation
        self._step_count = _DEVIATION_DECAY * self._step_count + 1
        scale = np.hypot(deviation, _DEVIATION_FLOOR * self._deviation_sum / self._step_count)
        z = (scores - scores[reference_mask].mean()) / (scale or 1)
        z = np.clip(z, -_MAX_Z_SCORE, _MAX_Z_SCORE)
        return np.where(z < 0, np.exp(z), 1 + np.log1p(np.abs(z)))


@dataclass(frozen=True)
class NicheSelection:
    """The `SelectionRule` for one step. It returns at most `offspring_count` ancestors."""

    normalizer: ScoreNormalizer
    analysis: StepAnalysis
    viable_mask: Array
    offspring_count: int
    action_count: int
    reward_exponent: float
    distance_exponent: float

    def select_ancestors(self, candidates: Candidates, rng: np.random.Generator) -> Ancestors:
        walkers = candidates.walkers
        uncontrollable_mask = self.analysis.uncontrollable_mask
        reference_mask = self.viable_mask & ~uncontrollable_mask
        if not reference_mask.any():
            reference_mask = self.viable_mask
        reward_scores = self.normalizer.normalize_scores(walkers.scores, reference_mask)
        fitness = candidates.weights * reward_scores**self.reward_exponent
        eligible = np.flatnonzero(walkers.running & (fitness > 0))
        if not len(eligible):
            eligible = np.flatnonzero(self.viable_mask)
        offspring_limits = np.where(
            uncontrollable_mask[eligible],
            _MAX_UNCONTROLLABLE_OFFSPRING,
            min(self.action_count, _MAX_OFFSPRING),
        )
        best_index = np.lexsort((-fitness[eligible], -walkers.scores[eligible]))[0]
        indices = apportion_offspring(
            fitness[eligible],
            self.analysis.masked_observations[eligible],
            offspring_limits,
            self.offspring_count,
            best_index,
            self.distance_exponent,
        )
        return Ancestors(eligible[indices])


@compile_kernel
def apportion_offspring(
    fitness: Array,
    observations: Array,
    offspring_limits: Array,
    offspring_count: int,
    first_index: int,
    sharing_exponent: float,
) -> Array:
    """Return the ancestor of each offspring: `first_index`, and then by the highest quotient.

    The quotient is fitness / niche_count^sharing_exponent. A walker's niche count is one half plus
    the offspring so far, each weighted by a kernel of its Hamming distance to that walker.
    """
    n = len(fitness)
    distances = np.empty((n, n))
    niche_counts = np.empty(n)
    remaining_limits = np.empty(n, np.int64)
    distance_sum = 0.0
    capacity = 0
    for i in range(n):
        niche_counts[i] = _SAINTE_LAGUE_OFFSET
        remaining_limits[i] = offspring_limits[i]
        capacity += offspring_limits[i]
        for j in range(i + 1):
            distance = 0
            for byte in range(observations.shape[1]):
                distance += int(observations[i, byte] != observations[j, byte])
            distances[i, j] = distance
            distances[j, i] = distance
            distance_sum += 2 * distance
    radius = _NICHE_RADIUS * distance_sum / max(n * (n - 1), 1) + 1e-9
    ancestors = np.empty(min(offspring_count, capacity), np.int64)
    next_index = first_index
    for offspring in range(len(ancestors)):
        chosen_index = next_index
        ancestors[offspring] = chosen_index
        remaining_limits[chosen_index] -= 1
        highest_quotient = -1.0
        for i in range(n):
            niche_counts[i] += np.exp(-distances[chosen_index, i] / radius)
            divisor = (
                niche_counts[i] if sharing_exponent == 1 else niche_counts[i] ** sharing_exponent
            )
            quotient = fitness[i] / divisor
            if remaining_limits[i] > 0 and quotient > highest_quotient:
                next_index = i
                highest_quotient = quotient
    return ancestors
