"""The points that need no further evaluation, and a source of points that are not among them."""

from collections.abc import Iterator
from hashlib import blake2b
from itertools import islice

import numpy as np

from fmc.optimize.search_space import SearchSpace
from fmc.utils.types import Array

KEY_BYTES = 16
MAX_CACHED_VALUES = 1_000_000
"""Beyond this number of values, which take about 120 MB, the older half is discarded."""
CANDIDATE_BATCH_SIZE = 100
RANDOM_CANDIDATE_BATCHES = 10
MAX_EXTRA_GRID_CANDIDATES = 100_000
"""One scan of an integer grid covers this many points, plus one for each registered point."""
MAX_INDEXED_CARDINALITY = 2**53


def compute_registry_key(x: Array) -> bytes:
    """Return a digest of `x`, whose size does not depend on the number of variables."""
    return blake2b((x + 0.0).tobytes(), digest_size=KEY_BYTES).digest()  # −0 + 0 is 0.


class PointRegistry[Waiter]:
    """The points that have been evaluated or are being evaluated, by `compute_registry_key`.

    Attributes:
        values: The values of the evaluated points.
        waiters: For each point that is being evaluated, the other requests for its value.
    """

    def __init__(self, space: SearchSpace) -> None:
        self.values: dict[bytes, float] = {}
        self.waiters: dict[bytes, list[Waiter]] = {}
        self._space = space
        self._grid_index = 0

    def __len__(self) -> int:
        return len(self.values) + len(self.waiters)

    def __contains__(self, key: bytes) -> bool:
        return key in self.values or key in self.waiters

    def add_values(self, xs: Array, values: Array) -> None:
        """Store the `(batch,)` values of `(batch, variables)` points."""
        self.values.update(zip(map(compute_registry_key, xs), values.tolist(), strict=True))
        if len(self.values) > MAX_CACHED_VALUES:
            self.values = dict(islice(self.values.items(), len(self.values) // 2, None))

    def iterate_candidates(self, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """Yield batches of `x` among which to look for `count` points that are not registered.

        Random points come first. A cyclic scan of an integer grid then finds its last points.
        """
        space = self._space
        for _ in range(RANDOM_CANDIDATE_BATCHES):
            yield space.decode(space.sample(max(count, CANDIDATE_BATCH_SIZE), rng))
        if space.cardinality > MAX_INDEXED_CARDINALITY:
            return
        cardinality = int(space.cardinality)
        sizes = (space.x_high - space.x_low + 1).astype(np.int64)
        strides = np.cumprod(sizes) // sizes
        scan_length = min(cardinality, len(self) + MAX_EXTRA_GRID_CANDIDATES)
        for _ in range(0, scan_length, CANDIDATE_BATCH_SIZE):
            indices = self._grid_index + np.arange(CANDIDATE_BATCH_SIZE)
            yield space.x_low + indices[:, None] // strides % sizes
            self._grid_index = (self._grid_index + CANDIDATE_BATCH_SIZE) % cardinality
