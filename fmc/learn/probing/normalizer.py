"""Per-group standardization of features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fmc.utils.data_validation import validate_array
from fmc.utils.types import Array
from fmc.utils.validation import InputError, validate_flag

CONSTANT_TOLERANCE = 1e-6
"""A feature is constant if its standard deviation is at most this fraction of its mean."""


@dataclass
class Normalizer:
    """Standardizes features per group, which removes the linear effect of the group label.

    Attributes:
        names: `(groups,)`, the sorted group labels.
        means: `(groups, features)`, the training mean of each group.
        spreads: `(groups, features)`, the standard deviations. A constant feature has infinity,
            which maps it to 0.
    """

    names: Array
    means: Array
    spreads: Array

    def __post_init__(self) -> None:
        self.means = validate_array("means", self.means, ("groups", "features"))
        self.spreads = validate_array("spreads", self.spreads, self.means.shape, finite=False)
        if np.shape(self.names) != (len(self.means),):
            raise InputError(f"names must be {len(self.means)} labels, not {self.names!r:.100}.")
        self.names = np.asarray(self.names)

    @classmethod
    def fit(cls, features: Array, groups: Array | None = None, scale: bool = False) -> Self:
        """Estimate the mean and the standard deviation of each feature.

        Args:
            features: `(rows, features)`.
            groups: `(rows,)` labels. Default: a single group.
            scale: Whether each group has its own standard deviation instead of a pooled one.

        Returns:
            The fitted normalizer.

        Raises:
            InputError: If `features` is empty or not a matrix, or `groups` has another length.
        """
        features = validate_array("features", features, ("rows", "features"))
        scale = validate_flag("scale", scale)
        groups = _validate_groups(features, groups)
        names = np.unique(groups)
        means = np.empty((len(names), features.shape[1]))
        stds = np.empty_like(means)
        for index, name in enumerate(names):
            group_features = features[groups == name]
            means[index] = group_features.mean(axis=0, dtype=float)
            stds[index] = group_features.std(axis=0, dtype=float)
        if not scale:
            stds[:] = np.sqrt(np.mean(stds**2, axis=0))
        stds[stds <= CONSTANT_TOLERANCE * np.abs(means)] = np.inf
        return cls(names, means.astype(np.float32), stds.astype(np.float32))

    def __call__(self, features: Array, groups: Array | None = None) -> Array:
        """Standardize features.

        Args:
            features: `(rows, features)`.
            groups: `(rows,)` labels, required if the normalizer has several groups.

        Returns:
            `(rows, features)` standardized values.

        Raises:
            InputError: If a shape differs from the training data, or a label is missing or unknown.
        """
        features = validate_array("features", features, ("rows", self.means.shape[1]), finite=False)
        if groups is None and len(self.names) == 1:
            return (features - self.means) / self.spreads
        if groups is None or not np.isin(groups, self.names).all():
            raise InputError(f"groups must label each row with one of {self.names.tolist()}.")
        group_indices = np.searchsorted(self.names, _validate_groups(features, groups))
        return (features - self.means[group_indices]) / self.spreads[group_indices]


def _validate_groups(features: Array, groups: Array | None) -> Array:
    """Return one label per row of `features`."""
    if len(features) == 0:
        raise InputError(
            f"features must have shape (rows, features) with rows > 0, not {features.shape}."
        )
    groups = np.zeros(len(features), int) if groups is None else np.asarray(groups)
    if groups.shape != (len(features),):
        raise InputError(f"groups must have shape ({len(features)},), not {groups.shape}.")
    if groups.dtype.kind == "f":
        validate_array("groups", groups, groups.shape)  # NaN equals no label
    return groups
