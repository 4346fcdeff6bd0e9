"""The state distribution of a mixture, its entropy, and the weights of its members.

A member is given as the `(steps, features)` bin indices of its episode.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.special import entr

from fmc.behavior.binning import hash_bin_indices
from fmc.critics.visits import VisitCounter
from fmc.utils.types import Array

WEIGHTINGS = ("corrective", "uniform", "geometric")
_GEOMETRIC_RATIO = 0.9
_CORRECTIVE_ITERATIONS = 300
_MIN_PROBABILITY = 1e-300  # keeps logarithms finite, and lets a vanishing weight recover


def compute_state_distribution(members: Sequence[Array], weights: Array) -> VisitCounter:
    """Return the probability of each bin. A member contributes its weight, whatever its length."""
    distribution = VisitCounter()
    for bin_indices, weight in zip(members, weights, strict=True):
        distribution.add_visits(hash_bin_indices(bin_indices), weight / len(bin_indices))
    return distribution


def compute_entropy(distribution: VisitCounter) -> float:
    """Return the Shannon entropy of `distribution`, in nats."""
    _, probabilities = distribution.get_items()
    return float(entr(probabilities).sum())


def compute_weights(members: Sequence[Array], weighting: str) -> Array:
    """Return `(members,)` weights that sum to 1, by one of the `WEIGHTINGS`."""
    match weighting:
        case "corrective":
            weights = _maximize_entropy(members)
        case "geometric":
            weights = _GEOMETRIC_RATIO ** np.arange(len(members))[::-1]
        case _:
            weights = np.ones(len(members))
    return weights / weights.sum()


def _maximize_entropy(members: Sequence[Array]) -> Array:
    """Run the fully corrective step of Frank-Wolfe: optimize the weights of all members.

    The multiplicative update is that of the Blahut-Arimoto algorithm. Each iteration raises the
    entropy toward its maximum.
    """
    lengths = np.array([len(member) for member in members])
    rows = np.arange(len(members)).repeat(lengths)
    _, columns = np.unique(hash_bin_indices(np.concatenate(members)), return_inverse=True)
    member_distributions = csr_array(((1 / lengths).repeat(lengths), (rows, columns)))
    transposed = member_distributions.T.tocsr()
    weights = np.ones(len(members))
    for _ in range(_CORRECTIVE_ITERATIONS):
        cross_entropies = member_distributions @ -np.log(transposed @ weights + _MIN_PROBABILITY)
        weights = weights * np.exp(cross_entropies - cross_entropies.max()) + _MIN_PROBABILITY
        weights /= weights.sum()
    return weights
