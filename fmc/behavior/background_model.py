"""A universal background model: a diagonal Gaussian mixture, with MAP adaptation of its means."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fmc.utils.types import Array
from fmc.utils.validation import InputError

RELEVANCE_FACTOR = 16
"""The soft count at which an adapted mean is halfway between the prior mean and the run's."""
# Relative to a feature's total variance. Without it, integer features would have zero variance.
_VARIANCE_FLOOR = 1e-3
_FIT_SAMPLE_SIZE = 30_000  # a larger random sample hardly changes the mixture
_MAX_EM_ITERATIONS = 50
_CONSTANT_FEATURE_TOLERANCE = 1e-12  # the relative standard deviation that rounding can cause
_MIN_LOG_LIKELIHOOD_RATIO = -100  # keeps exp() from producing subnormal numbers, which are slow
_CHUNK_SIZE = 4096


class BackgroundModel(NamedTuple):
    """A diagonal Gaussian mixture over standardized states.

    Attributes:
        center: `(features,)`: the mean that standardization subtracts.
        scale: `(features,)`: the standard deviation by which it divides.
        weights: `(components,)` mixture weights.
        means: `(components, features)`, in standardized units.
        variances: `(components, features)`, in standardized units.
    """

    center: Array
    scale: Array
    weights: Array
    means: Array
    variances: Array

    def compute_responsibilities(self, states: Array) -> tuple[Array, Array]:
        """Return the standardized states, and their `(steps, components)` posteriors."""
        means = self.means
        variances = self.variances
        standardized = (states - self.center) / self.scale
        offsets = np.log(self.weights) - (np.log(variances) + means**2 / variances).sum(axis=1) / 2
        log_likelihoods = (
            standardized @ (means / variances).T - standardized**2 @ (0.5 / variances).T + offsets
        )
        log_ratios = log_likelihoods - log_likelihoods.max(axis=1, keepdims=True)
        ratios = np.exp(np.maximum(log_ratios, _MIN_LOG_LIKELIHOOD_RATIO))
        return standardized, ratios / ratios.sum(axis=1, keepdims=True)

    def compute_statistics(self, states: Array) -> tuple[Array, Array]:
        """Return a run's sufficient statistics: each component's soft count and sum of states."""
        counts = np.zeros(self.weights.shape)
        sums = np.zeros(self.means.shape)
        for start in range(0, len(states), _CHUNK_SIZE):
            chunk = states[start : start + _CHUNK_SIZE]
            standardized, responsibilities = self.compute_responsibilities(chunk)
            counts += responsibilities.sum(axis=0)
            sums += responsibilities.T @ standardized
        return counts, sums

    def adapt_means(self, counts: Array, sums: Array) -> Array:
        """Return the MAP means for `(..., components)` counts and the matching sums of states."""
        return (sums + RELEVANCE_FACTOR * self.means) / (counts[..., None] + RELEVANCE_FACTOR)

    def embed_means(self, means: Array) -> Array:
        """Map `(runs, components, features)` adapted means to `(runs, dimensions)` points.

        The squared distance of two points is ½ Σ_k w_k Σ_j (m_kj − m'_kj)² / σ²_kj.
        """
        factors = np.sqrt(self.weights[:, None] / (2 * self.variances))
        return (means * factors).reshape(len(means), -1)

    def validate_shapes(self) -> None:
        """Raise `ValueError` unless the shapes of the arrays agree."""
        component_count, feature_count = self.means.shape
        is_consistent = (
            self.center.shape == self.scale.shape == (feature_count,)
            and self.weights.shape == (component_count,)
            and self.variances.shape == self.means.shape
        )
        if not is_consistent:
            shapes = {name: array.shape for name, array in self._asdict().items()}
            raise ValueError(f"the shapes of its arrays do not match: {shapes}")


def fit_background_model(
    runs: Sequence[Array], component_count: int, rng: np.random.Generator
) -> BackgroundModel:
    """Fit a mixture to a random sample of the states of `runs`, by expectation-maximization."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    state_count = sum(map(len, runs))
    if state_count < max(component_count, 2):
        raise InputError(
            f"The runs have {state_count} states in total: too few for {component_count} "
            "components."
        )
    center = np.sum([run.sum(axis=0, dtype=float) for run in runs], axis=0) / state_count
    scale = np.sqrt(sum(((run - center) ** 2).sum(axis=0) for run in runs) / state_count)
    scale[scale <= _CONSTANT_FEATURE_TOLERANCE * np.abs(center)] = 1
    sampling_rate = _FIT_SAMPLE_SIZE / state_count
    sample = np.concatenate([run[rng.random(len(run)) < sampling_rate] for run in runs])
    estimator = GaussianMixture(
        component_count,
        covariance_type="diag",
        reg_covar=_VARIANCE_FLOOR,
        max_iter=_MAX_EM_ITERATIONS,
        random_state=rng.integers(2**31),
    )
    # Convergence is not required: any mixture that covers the states is a usable prior.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator.fit((sample - center) / scale)
    # scikit-learn adds `reg_covar` to every variance, but it is meant as a lower bound only.
    variances = np.maximum(estimator.covariances_ - _VARIANCE_FLOOR, _VARIANCE_FLOOR)
    return BackgroundModel(center, scale, estimator.weights_, estimator.means_, variances)
