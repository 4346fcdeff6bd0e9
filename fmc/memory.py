"""Storage for walkers that a search may return to."""

from collections.abc import Hashable, Iterable

from fmc.utils.types import Array
from fmc.walkers import Walkers


class Memory(dict[Hashable, Walkers]):
    """Batches of walkers by key. Append it to `Swarm.memories`, so that their paths are kept."""

    def nodes(self) -> Iterable[Array]:
        """Return the tree nodes of each batch."""
        return (walkers.nodes for walkers in self.values())

    def keep_best(self, key: Hashable, walker: Walkers) -> bool:
        """Store a batch of one if its score is the highest for `key`, or as high and earlier.

        Returns:
            Whether it was stored.
        """
        stored = self.get(key)
        if stored and (stored.scores[0], -stored.times[0]) >= (walker.scores[0], -walker.times[0]):
            return False
        self[key] = walker
        return True
