import numpy as np
import pytest

import fmc
from fmc import critics, policies
from tests.environments import Plane

UNIFORM = policies.Discrete(2)


def make_swarm(**arguments):
    return fmc.Swarm(Plane(), 4, **arguments)


@pytest.mark.parametrize(
    ("function", "name", "value"),
    [
        (make_swarm, "rng", -1),
        (make_swarm, "distance", "l2"),
        (make_swarm, "critic", "novelty"),
        (make_swarm, "policy", 3),
        (make_swarm, "reward_exponent", "2"),
        (make_swarm, "distance_exponent", None),
        (make_swarm, "elite", "no"),
        (make_swarm, "ancestry", None),
        (make_swarm, "start", np.zeros(2)),
        (lambda index: make_swarm().path(index=index), "index", 5),
        (fmc.relativize, "values", ["a"]),
        (critics.Basins, "radius", 0),
        (critics.Basins, "capacity", -1),
        (critics.Novelty, "decay", 2),
        (critics.Value, "value", 1.0),
        (policies.Discrete, "n", 0),
        (lambda shortest: policies.Repeated(UNIFORM, shortest, 2), "shortest", 3),
        (lambda explore: policies.Guided(abs, UNIFORM, explore), "explore", 1.5),
        (lambda low: policies.Continuous(low, 0), "low", 1),
    ],
)
def test_an_invalid_argument_is_named(function, name, value):
    with pytest.raises(fmc.InputError, match=name):
        function(**{name: value})
