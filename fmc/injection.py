"""The decisions behind `Swarm.inject`: which walkers have a path, and which are replaced."""

import numpy as np

from fmc import kernels
from fmc.protocols import Distance
from fmc.tree import Tree
from fmc.utils.types import Array
from fmc.utils.validation import InputError
from fmc.walkers import Transition, Walkers

_TOURNAMENT_SIZE = 5


def validate_candidates(candidates: Walkers | Transition, start: Walkers) -> Walkers:
    """Return `candidates` as walkers, after checking that their shapes match those of `start`."""
    walkers = Walkers.at(candidates) if isinstance(candidates, Transition) else candidates
    if not isinstance(walkers, Walkers):
        raise InputError(f"Expected fmc.Walkers or an fmc.Transition, not {candidates!r:.100}.")
    for name, array, reference in (
        ("states", walkers.states, start.states),
        ("observations", walkers.observations, start.observations),
        ("cum_rewards", walkers.cum_rewards, start.cum_rewards),
    ):
        expected = (len(walkers), *reference.shape[1:])
        if array.shape != expected:
            raise InputError(f"The injected {name} have shape {array.shape}, not {expected}.")
    return walkers


def run_tournament(
    population: Walkers,
    candidate: Walkers,
    distance: Distance,
    reward_exponents: Array,
    distance_exponent: float,
    rng: np.random.Generator,
) -> Array:
    """Compare a batch of one with a few random walkers, and return the indices that it replaces.

    A candidate that is better than every living walker replaces at least the worst one.
    """
    indices = rng.choice(len(population), min(_TOURNAMENT_SIZE, len(population)), replace=False)
    rivals = population.take(indices)
    distances = distance(rivals.observations, candidate.observations.repeat(len(indices), 0))
    cum_rewards = np.concatenate([rivals.cum_rewards, candidate.cum_rewards])
    probabilities = kernels.compute_admission_probabilities(
        kernels.compute_reward_scores(cum_rewards, reward_exponents),
        kernels.relativize(np.asarray(distances, float), float(distance_exponent)),
        rng.permutation(len(indices)),
    )
    replaced = indices[rng.random(len(indices)) < probabilities]
    if len(replaced) or (population.scores[~population.dead] >= candidate.scores[0]).any():
        return replaced
    return sort_worst_first(population)[:1]


def sort_worst_first(walkers: Walkers) -> Array:
    """Return indices with the dead walkers first, and each group by ascending score."""
    return np.lexsort((np.nan_to_num(walkers.scores, nan=-np.inf), ~walkers.dead))


def find_detached_walkers(walkers: Walkers, tree: Tree) -> Array:
    """Return a mask of the walkers that come from another tree, or whose path has been pruned."""
    # A batch that was assembled from the tree's own nodes has its mark, but no stamps.
    is_trusted = (
        np.equal(walkers.node_stamps, 0) & (walkers.nodes >= 0) & (walkers.origin == tree.mark)
    )
    return ~(is_trusted | tree.find_intact_nodes(walkers.nodes, walkers.node_stamps))
