"""Analysis of a step: duplicate states, and walkers that no action affects."""

from typing import NamedTuple

import numpy as np

from fmc import kernels
from fmc.planning.swarm_search.ram_statistics import RamStatistics
from fmc.spec import ActionType, EnvironmentSpec
from fmc.storage.serialization import DeclaredState
from fmc.tree import Tree
from fmc.utils.types import Array
from fmc.walkers import Walkers

_MAX_RAM_BYTES = 1024
_MIN_INEFFECTIVE_ACTIONS = 3  # along a path, for its walker to count as uncontrollable


def has_byte_observations(spec: EnvironmentSpec) -> bool:
    return spec.observation_dtype == np.uint8 and spec.feature_count <= _MAX_RAM_BYTES


def has_console_ram(spec: EnvironmentSpec) -> bool:
    """Return whether the environment resembles a game console that is observed through its RAM."""
    is_discrete = spec.action_type is ActionType.DISCRETE
    return has_byte_observations(spec) and is_discrete and spec.mean_action_repeat > 1


class StepAnalysis(NamedTuple):
    """What one step showed about each walker.

    Attributes:
        masked_observations: The observations, with the bytes that mirror the input set to 0.
        distinct_mask: The living walkers, less all but the best of those that share a state.
        uncontrollable_mask: The walkers that no action affects, as during a death or a cutscene.
    """

    masked_observations: Array
    distinct_mask: Array
    uncontrollable_mask: Array


class StepAnalyzer(DeclaredState):
    """Compares each walker with its siblings, which left the same state by other actions.

    Attributes:
        ram_statistics: Present if the observations are a console's RAM.
        inert_step_count: The consecutive steps on which all siblings have reached equal states.
    """

    state_attributes = ("ram_statistics", "inert_step_count", "_ineffective_action_counts")

    def __init__(self, tree: Tree, spec: EnvironmentSpec, duplicate_pruning: bool) -> None:
        self.ram_statistics = RamStatistics(spec.feature_count) if has_console_ram(spec) else None
        self.inert_step_count = 0
        self._tree = tree
        self._prunes_duplicates = duplicate_pruning and spec.has_countable_actions
        self._ineffective_action_counts = np.zeros(1)  # by node, since an action last had an effect

    def analyze_step(self, previous: Walkers, moved: Walkers) -> StepAnalysis:
        """Analyze the step from the population `previous` to the matching walkers of `moved`."""
        first_siblings, ranks = kernels.group_by_key(self._tree.parents[moved.nodes])
        observations = self._mask_input_mirrors(previous, moved, first_siblings)
        uncontrollable_mask = np.zeros(len(moved), bool)
        if not self._prunes_duplicates:
            return StepAnalysis(observations, ~moved.dead, uncontrollable_mask)
        keys = kernels.hash_rows(observations if moved.states.dtype == object else moved.states)
        differs = (keys != keys[first_siblings]) | (moved.scores != moved.scores[first_siblings])
        self.inert_step_count = (
            self.inert_step_count + 1 if ranks.any() and not differs.any() else 0
        )
        if self.ram_statistics is not None:
            counts = self._count_ineffective_actions(moved.nodes, first_siblings, differs)
            uncontrollable_mask = counts >= _MIN_INEFFECTIVE_ACTIONS
        order = np.lexsort((-moved.scores, moved.dead))
        best_mask = np.empty(len(moved), bool)
        best_mask[order] = kernels.group_by_key(keys[order])[1] == 0
        return StepAnalysis(observations, best_mask & ~moved.dead, uncontrollable_mask)

    def reset_nodes(self, nodes: Array) -> None:
        """Discard the counts of earlier nodes that had these indices."""
        self._ineffective_action_counts[nodes[nodes < len(self._ineffective_action_counts)]] = 0

    def _mask_input_mirrors(
        self, previous: Walkers, moved: Walkers, first_siblings: Array
    ) -> Array:
        ram = moved.observations
        actions = moved.actions
        if self.ram_statistics is None or actions is None:
            return ram
        running = moved.running
        pairs = np.flatnonzero(
            (actions != actions[first_siblings]) & running & running[first_siblings]
        )
        self.ram_statistics.record_pairs(
            previous.observations[pairs], ram[pairs], ram[first_siblings[pairs]], actions[pairs]
        )
        return np.where(self.ram_statistics.input_mirror_mask, 0, ram)

    def _count_ineffective_actions(
        self, nodes: Array, first_siblings: Array, differs: Array
    ) -> Array:
        parents = self._tree.parents
        if len(self._ineffective_action_counts) < len(parents):
            self._ineffective_action_counts = np.resize(
                self._ineffective_action_counts, len(parents)
            )
        sibling_counts = np.bincount(first_siblings, minlength=len(nodes))[first_siblings] - 1
        counts = self._ineffective_action_counts[parents[nodes]] + sibling_counts
        counts[np.bincount(first_siblings, differs, len(nodes))[first_siblings] > 0] = 0
        self._ineffective_action_counts[nodes] = counts
        return counts
