"""Discretization of observations: feature selection, and a uniform grid over the features."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fmc import kernels
from fmc.utils.data_validation import validate_array
from fmc.utils.types import Array
from fmc.utils.validation import InputError, validate_positive_int

type Features = Sequence[int] | Callable[[Array], Any] | None

DEFAULT_BINS = 12
MAX_BINS = 10**6
_MAX_FINITE_BOUND = 1e30  # Gymnasium spaces often declare the largest float to mean "unbounded"
_MIN_RANGE = 1e-300


class FeatureExtractor:
    """Computes the `features` argument of `explore` for a batch of observations.

    Args:
        features: Indices into the observation, a function of a batch, or None for all indices.
        start_observations: A batch of one, with which `features` is validated.

    Attributes:
        feature_count: The number of extracted features.
        is_integer: Whether the features have an integer or boolean type.
    """

    def __init__(self, features: Features, start_observations: Array) -> None:
        self._function = features if callable(features) else None
        self._indices: Array | slice = slice(None)
        if features is not None and not callable(features):
            self._indices = _validate_indices(features, start_observations.shape[1])
        # A batch of two detects a function that ignores the batch dimension.
        values = self(start_observations.repeat(2, axis=0))
        self.feature_count: int = values.shape[1]
        self.is_integer = values.dtype.kind != "f"

    def __call__(self, observations: Array) -> Array:
        """Return `(batch, feature_count)` values."""
        if self._function is None:
            return observations[:, self._indices]
        values = np.asarray(self._function(observations))
        if values.dtype.kind not in "biuf" or values.shape[:1] != (len(observations),):
            raise InputError(
                f"For {len(observations)} observations, features must return as many rows of "
                f"numbers, not shape {values.shape} and dtype {values.dtype}."
            )
        return values.reshape(len(values), -1)

    def select_bounds(self, observation_bounds: Array | None) -> Array:
        """Return `(feature_count, 2)` bounds from those of the observations, or NaN if unknown."""
        if observation_bounds is None or self._function is not None:
            return np.full((self.feature_count, 2), np.nan)
        return self(observation_bounds).T.astype(float)


class Binning:
    """A uniform grid over extracted features. A value out of bounds counts in the nearest bin.

    Args:
        extractor: Computes the features.
        bins: `(features,)` bin counts.
        bounds: `(features, 2)` outer edges of the grid.
    """

    def __init__(self, extractor: FeatureExtractor, bins: Array, bounds: Array) -> None:
        self.bins = bins
        self.bounds = bounds
        self._extractor = extractor
        self._bins_per_unit = bins / np.maximum(bounds[:, 1] - bounds[:, 0], _MIN_RANGE)

    def compute_indices(self, observations: Array) -> Array:
        """Return `(batch, features)` bin indices. NaN counts in the first bin."""
        positions = (self._extractor(observations) - self.bounds[:, 0]) * self._bins_per_unit
        return np.fmin(np.fmax(positions, 0), self.bins - 1).astype(np.int32)

    def compute_keys(self, observations: Array) -> Array:
        """Return `(batch,)` keys that identify the bins of `observations`."""
        return hash_bin_indices(self.compute_indices(observations))


def create_binning(
    extractor: FeatureExtractor,
    bins: ArrayLike | None,
    bounds: ArrayLike | None,
    observation_bounds: Array | None,
    sample_observations: Callable[[], Array],
) -> Binning:
    """Resolve the `bins` and `bounds` arguments of `explore`.

    Missing `bounds` come from `observation_bounds`. `sample_observations` is called only if some
    bound is still unknown or infinite after that.
    """
    if bounds is None:
        edges = extractor.select_bounds(observation_bounds)
    else:
        edges = _validate_bounds(bounds, extractor.feature_count)
    uses_unit_bins = extractor.is_integer and bins is None
    known_mask = np.abs(edges) < _MAX_FINITE_BOUND
    if not known_mask.all():
        estimates = _estimate_bounds(extractor(sample_observations()), uses_unit_bins)
        edges = np.where(known_mask, edges, estimates)
    if uses_unit_bins:
        edges = edges + np.array([-0.5, 0.5])  # centers one bin on each integer
        bins = np.clip(np.ceil(edges[:, 1] - edges[:, 0]), 1, MAX_BINS)
    bin_counts = _validate_bins(DEFAULT_BINS if bins is None else bins, extractor.feature_count)
    return Binning(extractor, bin_counts, edges)


def hash_bin_indices(bin_indices: Array) -> Array:
    """Return one `int64` key for each row of `bin_indices`."""
    return kernels.hash_rows(bin_indices.astype(np.int32, copy=False))


def _estimate_bounds(values: Array, rounds_to_integers: bool) -> Array:
    """Return bounds that span twice the range of `values`, or ±1 around a constant feature."""
    low = values.min(axis=0).astype(float)
    high = values.max(axis=0).astype(float)
    margin = (high - low) / 2
    if rounds_to_integers:
        margin = np.ceil(margin)
    margin = np.where(high > low, margin, 1)
    return np.column_stack([low - margin, high + margin])


def _validate_indices(features: Sequence[int], observation_size: int) -> Array:
    indices = validate_array("features", features, (...,)).ravel()
    is_valid = indices.dtype.kind in "iu" and np.all(
        (indices >= -observation_size) & (indices < observation_size)
    )
    if not is_valid:
        raise InputError(
            f"features must be indices from 0 to {observation_size - 1}, not {features!r}."
        )
    return indices


def _validate_bins(bins: ArrayLike, feature_count: int) -> Array:
    bins = validate_array("bins", bins, (...,))
    if np.size(bins) not in (1, feature_count):
        raise InputError(f"There are {feature_count} features, but {np.size(bins)} values in bins.")
    counts = np.resize(bins, feature_count).tolist()
    return np.array([validate_positive_int("bins", count, MAX_BINS) for count in counts])


def _validate_bounds(bounds: ArrayLike, feature_count: int) -> Array:
    message = (
        f"bounds must be a (low, high) pair for each of the {feature_count} features, not "
        f"{bounds!r:.200}."
    )
    try:
        edges = np.broadcast_to(np.array(bounds, float), (feature_count, 2))
    except TypeError, ValueError:
        raise InputError(message) from None
    # None converts to NaN and marks an unknown bound, but a pair is still required.
    if (edges[:, 0] >= edges[:, 1]).any() or np.ndim(bounds) == 0:
        raise InputError(message)
    return edges
