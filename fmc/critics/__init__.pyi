from .basins import Basins as Basins
from .death_prediction import Omens as Omens
from .novelty import Novelty as Novelty
from .value import Value as Value
