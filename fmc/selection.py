"""Selection rules: the clone phase of a swarm."""

from dataclasses import dataclass

import numpy as np

from fmc import kernels
from fmc.utils.types import Array
from fmc.utils.validation import InputError
from fmc.walkers import Ancestors, Candidates, Selection

__all__ = ["Ancestors", "Candidates", "FmcCloning", "NoCloning", "Selection"]


class FmcCloning:
    """The cloning of Fractal Monte Carlo (Hernández Cerezo and Duran Ballester, 2018).

    Walker i draws a rival k among those that need not clone, and copies it with probability
    (V_k − V_i) / V_i, clipped to [0, 1], where V is the virtual reward. Dead and vetoed walkers
    always clone, and the elite never does.
    """

    def select_ancestors(self, candidates: Candidates, rng: np.random.Generator) -> Ancestors:
        """Return one ancestor for each candidate, with the clone probabilities and the rivals."""
        return Ancestors._make(
            kernels.draw_clone_sources(
                candidates.virtual_rewards,
                candidates.must_clone,
                candidates.elite_index,
                candidates.uniforms,
            )
        )


class NoCloning:
    """Keeps every walker, dead or alive, so that the walkers are independent."""

    def select_ancestors(self, candidates: Candidates, rng: np.random.Generator) -> Ancestors:
        """Return each candidate as its own ancestor."""
        return Ancestors(np.arange(len(candidates.walkers)))


@dataclass(frozen=True)
class MaskSelection:
    """Keeps one copy of each walker in `mask`."""

    mask: Array

    def select_ancestors(self, candidates: Candidates, rng: np.random.Generator) -> Ancestors:
        return Ancestors(np.flatnonzero(self.mask))


@dataclass(frozen=True)
class TruncationSelection:
    """Keeps the `survivor_count` walkers in `mask` that have the highest `fitness`."""

    fitness: Array
    mask: Array
    survivor_count: int

    def select_ancestors(self, candidates: Candidates, rng: np.random.Generator) -> Ancestors:
        eligible = np.flatnonzero(self.mask)
        order = np.argsort(-self.fitness[eligible], kind="stable")
        return Ancestors(eligible[order[: self.survivor_count]])


def validate_ancestors(ancestors: object, candidate_count: int, source_name: str) -> Ancestors:
    """Return a copy of `ancestors` as arrays, or raise an `InputError` that names the source."""
    if not isinstance(ancestors, Ancestors):
        raise InputError(
            f"{source_name} must return fmc.selection.Ancestors(indices), not {ancestors!r:.100}."
        )
    indices = np.asarray(ancestors.indices)
    is_index_array = indices.ndim == 1 and indices.size > 0 and indices.dtype.kind in "iu"
    if not (is_index_array and 0 <= indices.min() <= indices.max() < candidate_count):
        raise InputError(
            f"{source_name} must give one or more integer indices from 0 to "
            f"{candidate_count - 1}, not {indices!r:.100}."
        )
    diagnostics = {}
    for name, values in (("clone_probs", ancestors.clone_probs), ("rivals", ancestors.rivals)):
        if values is None:
            continue
        if np.shape(values) != (candidate_count,):
            raise InputError(
                f"{source_name} gave {name} of shape {np.shape(values)}, not ({candidate_count},)."
            )
        diagnostics[name] = np.array(values)
    return Ancestors(indices.astype(np.int64), **diagnostics)


def include_elite(ancestors: Ancestors, elite_index: int) -> Ancestors:
    """Return `ancestors` with at least one offspring of the elite, at its index if that exists."""
    if elite_index < 0 or elite_index in ancestors.indices:
        return ancestors
    indices = ancestors.indices.copy()
    indices[min(elite_index, len(indices) - 1)] = elite_index
    if ancestors.clone_probs is None:
        return ancestors._replace(indices=indices)
    clone_probs = ancestors.clone_probs.astype(float)
    clone_probs[elite_index] = 0
    return Ancestors(indices, clone_probs, ancestors.rivals)


def describe_selection(
    scores: Candidates | Selection, ancestors: Ancestors, rule_name: str
) -> Selection:
    """Return the diagnostics of the selection of `ancestors` among walkers with these `scores`."""
    clone_probs = ancestors.clone_probs
    if clone_probs is None:
        clone_probs = np.ones(len(scores.virtual_rewards))
        clone_probs[ancestors.indices] = 0
    return Selection(
        scores.distances,
        scores.weights,
        scores.reward_scores,
        scores.distance_scores,
        scores.virtual_rewards,
        clone_probs,
        ancestors.indices,
        scores.companions,
        ancestors.rivals,
        rule_name,
    )
