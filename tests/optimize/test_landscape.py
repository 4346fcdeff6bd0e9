import pytest

from fmc import InputError
from fmc.optimize.landscape import Landscape
from fmc.optimize.search_space import SearchSpace


def test_invalid_argument_is_named():
    with pytest.raises(InputError, match=r"space .* \[\(0, 1\)\]"):
        Landscape([(0, 1)])
    with pytest.raises(InputError, match=r"evaluate .* 3"):
        Landscape(SearchSpace([(0, 1)]), 3)
