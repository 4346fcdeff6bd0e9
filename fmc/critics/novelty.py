"""A count-based novelty critic."""

import numpy as np

from fmc import kernels
from fmc.critics.visits import VisitCounter
from fmc.storage.serialization import DeclaredState
from fmc.utils.types import Array
from fmc.utils.validation import validate_number
from fmc.walkers import Walkers

_BIN_COUNT = 32
_MAX_MAGNITUDE = 1e100
# The key of a real number packs its bin index and the binary exponent of the bin width.
_BIN_INDEX_MODULUS = 2**20
_EXPONENT_MODULUS = 4096


class Novelty(DeclaredState):
    """Scores a walker by the sum, over its features, of 1 / sqrt(visits to that value).

    Integers are counted by value. Real numbers are counted in about 32 bins over the range seen so
    far.

    Args:
        decay: The factor by which the counts decay at each step.
    """

    state_attributes = ("decay", "visits", "_low", "_high")

    def __init__(self, decay: float = 0.99) -> None:
        self.decay = validate_number("decay", decay, 0, 1)
        self.visits = VisitCounter()
        self._low: Array | float = np.inf
        self._high: Array | float = -np.inf

    def __call__(self, walkers: Walkers) -> Array:
        keys = self._compute_keys(walkers.observations)
        self.visits.apply_decay(self.decay)
        self.visits.add_visits(keys, 1 / len(keys))
        return kernels.relativize((1 / np.sqrt(self.visits[keys])).sum(axis=1), 1.0)

    def _compute_keys(self, observations: Array) -> Array:
        feature_count = observations.shape[1]
        if observations.dtype.kind == "f":
            values = np.nan_to_num(observations.astype(float))
            values = np.clip(values, -_MAX_MAGNITUDE, _MAX_MAGNITUDE)
            columns = values.T.copy()  # NumPy reduces long rows far faster than short ones
            self._low = np.minimum(self._low, columns.min(axis=1))
            self._high = np.maximum(self._high, columns.max(axis=1))
            # Bin widths are powers of two, so the counts stay valid until a range doubles.
            _, exponents = np.frexp((self._high - self._low) / _BIN_COUNT)
            bins = np.floor(np.ldexp(values, -exponents)) % _BIN_INDEX_MODULUS
            observations = bins.astype(np.int64) * _EXPONENT_MODULUS + exponents
        return observations.astype(np.int64) * feature_count + np.arange(feature_count)
