"""The interface between `plan` and the searches that it runs."""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, Protocol

from fmc.swarm import Swarm
from fmc.tree import Path
from fmc.utils.types import Array

type PackedState = tuple[dict[str, Any], Array]
"""The JSON and the block of bytes of one search."""


class Progress(NamedTuple):
    """What `plan` passes to its callback after each step.

    Attributes:
        score: The highest score in the current population.
        played: The steps played by the most advanced walker.
        simulated: The simulator steps so far.
        share: The fraction of the budget that has been spent.
        seconds: The time since the search started or resumed.
        swarm: The swarm, if `algorithm` is "swarm", and otherwise None.
    """

    score: float
    played: int
    simulated: int
    share: float
    seconds: float
    swarm: Swarm | None


class SearchResult(NamedTuple):
    """The best episode so far. `unfinished` means it reaches neither an end nor the horizon."""

    score: float
    path: Path
    simulated: int
    faults: int = 0
    unfinished: bool = False
    satisfies_constraint: bool = True


class EpisodeSearch(Protocol):
    """A search for one whole episode."""

    def __iter__(self) -> Generator[Progress]:
        """Spend the budget, and report after each step."""

    def get_result(self) -> SearchResult:
        """Return the best episode so far."""

    def pack_states(self) -> list[PackedState]:
        """Return the state of each independent search, for a checkpoint."""

    def unpack_states(self, states: Sequence[PackedState]) -> None:
        """Restore the result of `pack_states` into this newly built search."""
