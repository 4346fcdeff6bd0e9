"""Critics that evaluate the whole path of a walker.

`plan` accepts them directly. With a `Swarm`, a critic that has a `tally` requires the environment
`fmc.envs.Tallied(environment, critic.tally)`.
"""

from typing import Any, Literal

import numpy as np
from scipy.spatial.distance import cdist

from fmc import kernels
from fmc.behavior.space import BehaviorSpace
from fmc.storage.serialization import DeclaredState
from fmc.utils.data_validation import validate_array, validate_instance
from fmc.utils.types import Array
from fmc.utils.validation import InputError, validate_number, validate_positive_number
from fmc.walkers import Walkers

_NEIGHBOR_COUNT = 10
_MAX_ARCHIVE_SIZE = 2000
_ARCHIVE_INSERTIONS_PER_STEP = 4
_VARIANCE_REGULARIZATION = 1e-3  # relative to a feature's variance over all compared paths


class BehaviorNovelty(DeclaredState):
    """Novelty search: weights a walker by its mean distance to the 10 nearest archived behaviors.

    See Lehman and Stanley, "Abandoning Objectives: Evolution Through the Search for Novelty Alone"
    (2011).

    Args:
        description: The behavior descriptor. "final" is the last observation, with Euclidean
            distance. "gaussian" is the mean and variance of the path's observations, with
            symmetric KL divergence. A fitted `BehaviorSpace`, of about 4 components, gives the
            path's supervector.
        exponent: The exponent of the novelty in the virtual reward. In `plan`, the reward's is 2.
        archive: A fixed archive, with one descriptor in each row. By default, the archive is a
            growing sample of the swarm's own descriptors.

    Raises:
        InputError: If an argument is invalid.
    """

    state_attributes = ("description", "exponent", "archive", "_updates_archive")

    def __init__(
        self,
        description: Literal["final", "gaussian"] | BehaviorSpace = "final",
        exponent: float = 4.0,
        archive: Array | None = None,
    ) -> None:
        # "final" defines no `tally`, so that it is not a `TallyCritic` and needs no wrapper.
        match description:
            case BehaviorSpace():
                self.tally = description.tally
            case str("gaussian"):
                self.tally = _compute_moments
            case str("final"):
                pass
            case _:
                raise InputError(
                    'description must be "final", "gaussian" or a BehaviorSpace, not '
                    f"{description!r:.100}."
                )
        self.description = description
        self.exponent = validate_number("exponent", exponent, minimum=0)
        if archive is not None and not (isinstance(archive, list | tuple) and not archive):
            archive = validate_array("archive", archive, ("descriptors", "size"))
        self.archive = archive
        self._updates_archive = archive is None

    def __call__(self, walkers: Walkers) -> Array:
        """Return the `(batch,)` weights of `walkers`, and archive a sample of their behaviors."""
        validate_instance("walkers", walkers, Walkers)
        descriptors = np.nan_to_num(self._compute_descriptors(walkers))
        references = descriptors if self.archive is None or not len(self.archive) else self.archive
        validate_array("archive", references, ("descriptors", descriptors.shape[1]), finite=False)
        if self.description == "gaussian":
            distances = compute_symmetric_kl(descriptors, references)
        else:
            distances = cdist(descriptors, references)
        neighbor_count = min(_NEIGHBOR_COUNT, len(references))
        nearest_distances = np.partition(distances, neighbor_count - 1, axis=1)[:, :neighbor_count]
        if self._updates_archive:
            self._update_archive(descriptors)
        return kernels.relativize(nearest_distances.mean(axis=1), float(self.exponent))

    def _compute_descriptors(self, walkers: Walkers) -> Array:
        if isinstance(self.description, BehaviorSpace):
            return self.description.points(_get_tallies(walkers))
        if self.description == "gaussian":
            return _get_tallies(walkers) / np.maximum(walkers.times, 1)[:, None]
        return walkers.observations.astype(float)

    def _update_archive(self, descriptors: Array) -> None:
        """Append evenly spaced descriptors, and subsample the archive once it is full."""
        entries = descriptors[:: max(len(descriptors) // _ARCHIVE_INSERTIONS_PER_STEP, 1)]
        if self.archive is not None:
            entries = np.concatenate([self.archive, entries])
        self.archive = entries[:: 1 + len(entries) // _MAX_ARCHIVE_SIZE]


class TrustRegion(DeclaredState):
    """A hard constraint on the behavior distance between a plan and a reference run.

    A running walker is compared with the prefix of the reference that has the same number of
    steps, and a finished walker with the whole reference. A walker beyond the limit is dead.

    Args:
        space: A fitted `BehaviorSpace`.
        reference: `(steps, features)`: the observation after each step of the reference run.
        limit: The maximum distance, in the units of `space.distances`.

    Raises:
        InputError: If `limit` is not positive, `space` is not fitted, or `reference` is invalid.
    """

    state_attributes = ("space", "limit", "_reference_points")

    def __init__(self, space: BehaviorSpace, reference: Any, limit: float = 0.5) -> None:
        validate_instance("space", space, BehaviorSpace)
        self.limit = validate_positive_number("limit", limit)
        space.supervectors({"reference": reference})  # validates the reference
        self.space = space
        self.tally = space.tally
        states = np.asarray(reference).reshape(len(reference), -1)
        self._reference_points = space.points(space.tally(states).cumsum(axis=0))

    def __call__(self, walkers: Walkers) -> Array:
        """Return a weight of 1 for each walker within the limit, and 0 for the others."""
        validate_instance("walkers", walkers, Walkers)
        return self.allows(_get_tallies(walkers), walkers.times, walkers.done).astype(float)

    def allows(self, tallies: Array, times: Array, ended: Array) -> Array:
        """Test which paths satisfy the constraint.

        Args:
            tallies: One row for each path: the sum of `space.tally` over its steps.
            times: `(batch,)` step counts.
            ended: `(batch,)` mask of the paths that are whole episodes.

        Returns:
            A `(batch,)` mask of the paths within `limit` of the reference.
        """
        points = self.space.points(tallies)
        times = validate_array("times", times, (len(points),))
        ended = validate_array("ended", ended, (len(points),))
        if times.dtype.kind == "f":
            raise InputError(f"times must contain integers, not {times!r:.100}.")
        reference_length = len(self._reference_points)
        prefix_lengths = np.where(ended, reference_length, np.clip(times, 1, reference_length))
        differences = points - self._reference_points[prefix_lengths - 1]
        return (differences**2).sum(axis=1) <= self.limit


def compute_symmetric_kl(moments: Array, other_moments: Array) -> Array:
    """Return KL(p, q) + KL(q, p) for each pair of diagonal Gaussians from the two batches.

    Each row holds the means of the features, followed by their mean squares.
    """
    moments = validate_array("moments", moments, ("batch", "2 * features"), finite=False)
    size = moments.shape[1]
    if size % 2:
        raise InputError(f"moments must have an even number of columns, not {size}.")
    other_moments = validate_array("other_moments", other_moments, ("batch", size), finite=False)
    means, mean_squares = np.hsplit(np.concatenate([moments, other_moments], dtype=float), 2)
    variances = np.maximum(mean_squares - means**2, 0)
    total_variances = variances.mean(axis=0) + means.var(axis=0)
    variances += np.where(total_variances == 0, 1, _VARIANCE_REGULARIZATION * total_variances)
    means = means - means.mean(axis=0)
    # Σ (σ²_p + (μ_p − μ_q)²) / σ²_q is the dot product of one vector for p and one for q.
    p_terms = np.hstack([variances + means**2, means, np.ones_like(means)])
    q_terms = np.hstack([1 / variances, -2 * means / variances, means**2 / variances])
    count = len(moments)
    forward = p_terms[:count] @ q_terms[count:].T
    backward = q_terms[:count] @ p_terms[count:].T
    return (forward + backward) / 2 - means.shape[1]


def _compute_moments(states: Array) -> Array:
    return np.hstack([states, states.astype(float) ** 2])


def _get_tallies(walkers: Walkers) -> Array:
    if walkers.cum_rewards.ndim == 1:
        raise InputError(
            "This critic needs fmc.envs.Tallied(environment, critic.tally), or fmc.plan."
        )
    return walkers.cum_rewards[:, 1:]
