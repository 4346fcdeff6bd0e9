"""The counter of simulator steps that every search charges."""

import math
from dataclasses import dataclass
from time import monotonic

from fmc.storage.serialization import DeclaredState

UNLIMITED = 2**62


@dataclass
class SimulationBudget(DeclaredState):
    """A limit on simulator steps, and the count against it.

    Attributes:
        limit: The maximum number of steps.
        deadline: The `time.monotonic` value after which no further steps are available.
        spent: The steps so far, including those that restored a state by replay.
        faults: The moves so far that returned a NaN reward.
    """

    limit: int = UNLIMITED
    deadline: float = math.inf
    spent: int = 0
    faults: int = 0

    state_attributes = ("spent", "faults")

    @property
    def remaining(self) -> int:
        """The steps still available. The deadline applies only once some have been spent."""
        if self.spent and monotonic() > self.deadline:
            return 0
        return self.limit - self.spent

    def charge_steps(self, step_count: int, fault_count: int = 0) -> None:
        """Count simulated steps, and the moves among them that returned a NaN reward."""
        self.spent += step_count
        self.faults += fault_count
