"""The pairwise comparison of runs that `fmc compare` prints and plots."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import KernelPCA

from fmc.behavior.space import BehaviorSpace
from fmc.behavior.trajectories import Trajectory
from fmc.utils.types import Array


class Comparison(NamedTuple):
    """The distances between runs. The field names are the JSON keys of `fmc compare`.

    Attributes:
        names: The name of each run.
        scores: The score of each run, or None where it is unknown.
        distances: `(runs, runs)` behavior distances.
        consecutive: `(runs - 1,)` distances from each run to the next.
        map: `(runs, 2)` points whose squared Euclidean distances approximate `distances`.
    """

    names: list[str]
    scores: list[float | None]
    distances: Array
    consecutive: Array
    map: Array


def compare_runs(runs: Mapping[str, Trajectory], space: BehaviorSpace) -> Comparison:
    """Fit `space` to two or more `runs`, and compare every pair."""
    states = {name: run.states for name, run in runs.items()}
    distances = space.fit(states).distances(states)
    return Comparison(
        names=list(runs),
        scores=[run.score for run in runs.values()],
        distances=distances,
        consecutive=np.diag(distances, 1),
        map=compute_classical_mds(distances),
    )


def compute_classical_mds(squared_distances: Array) -> Array:
    """Return `(points, 2)` coordinates by classical multidimensional scaling.

    This equals kernel PCA with the kernel −D²/2. scikit-learn's `ClassicalMDS` computes every
    eigenvector, and returns NaN for collinear points when rounding makes an eigenvalue negative.
    """
    estimator = KernelPCA(n_components=2, kernel="precomputed", eigen_solver="dense")
    return estimator.fit_transform(-squared_distances / 2)
