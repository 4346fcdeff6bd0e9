"""Critics: weights that multiply the virtual reward."""

from fmc.critics.basins import Basins
from fmc.critics.novelty import Novelty
from fmc.critics.omens import Omens
from fmc.critics.value import Value

__all__ = ["Basins", "Novelty", "Omens", "Value"]
