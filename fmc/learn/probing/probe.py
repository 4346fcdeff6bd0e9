"""A fitted linear probe."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fmc.learn.probing.normalizer import Normalizer
from fmc.utils.data_validation import Shape, validate_array, validate_instance
from fmc.utils.types import Array
from fmc.utils.validation import validate_flag, validate_number

_VARIANCE_EPSILON = 1e-12


@dataclass
class Probe:
    """A linear probe (Alain and Bengio, arXiv 1610.01644) from features to a scalar.

    Its output is `offset + gain * f(normalizer(features) @ weights + bias)`.

    Attributes:
        normalizer: The standardization that was fitted on the training features.
        weights: `(features,)`, the coefficients of the standardized features.
        bias: The intercept.
        squashed: Whether `f` is tanh rather than the identity.
        gain: The factor applied after `f`.
        offset: The constant added after `gain`.
    """

    normalizer: Normalizer
    weights: Array
    bias: float
    squashed: bool = False
    gain: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        validate_instance("normalizer", self.normalizer, Normalizer)
        self.weights = validate_array("weights", self.weights, self.normalizer.means.shape[1:])
        self.bias = validate_number("bias", self.bias)
        self.squashed = validate_flag("squashed", self.squashed)
        self.gain = validate_number("gain", self.gain)
        self.offset = validate_number("offset", self.offset)

    def __call__(self, features: Array, groups: Array | None = None) -> Array:
        """Evaluate the probe.

        Args:
            features: `(rows, features)`.
            groups: `(rows,)` labels, required if the probe was fitted with several groups.

        Returns:
            `(rows,)` predictions.

        Raises:
            InputError: If `features` or `groups` does not match the training data.
        """
        values = self.normalizer(features, groups) @ self.weights + self.bias
        return self.offset + self.gain * (np.tanh(values) if self.squashed else values)

    def oriented(self, features: Array, returns: Array, groups: Array | None = None) -> Self:
        """Calibrate `gain` and `offset` by least squares, which also determines the sign.

        Args:
            features: `(rows, features)`, from the training set only.
            returns: `(rows,)` regression targets.
            groups: `(rows,)` labels, required if the probe was fitted with several groups.

        Returns:
            A calibrated copy of the probe.

        Raises:
            InputError: If `features` or `groups` does not match the training data.
        """
        values = validate_array("features", self(features, groups), ("rows",))
        returns = validate_array("returns", returns, values.shape)
        mean_value = values.mean()
        centered = values - mean_value
        slope = float(centered @ returns / (centered @ centered + _VARIANCE_EPSILON))
        offset = float(np.mean(returns) - slope * (mean_value - self.offset))
        return replace(self, gain=self.gain * slope, offset=offset)


def validate_float32(name: str, values: Array, shape: Shape) -> Array:
    """Return `values` as a finite float32 array of `shape`, or raise an `InputError`."""
    array = validate_array(name, values, shape, finite=False)
    return validate_array(name, array.astype(np.float32, copy=False), shape)
