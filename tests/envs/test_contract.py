import numpy as np
import pytest

import fmc
from tests.environments import Plane


class RandomStart(Plane):
    noise = np.random.default_rng(0)

    def reset(self):
        return super().reset()._replace(observations=self.noise.random((1, 2)))


class CoupledWalkers(Plane):
    def step(self, states, actions, repeats):
        return super().step(states, actions + actions[0], repeats)


class IgnoredRepeats(Plane):
    def step(self, states, actions, repeats):
        return super().step(states, actions, np.ones_like(repeats))


class LostOnPickling(Plane):
    def __init__(self, speed=1):
        self.speed = speed

    def __reduce__(self):
        return LostOnPickling, ()

    def step(self, states, actions, repeats):
        return super().step(states, self.speed * actions, repeats)


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        (RandomStart(), "the same start"),
        (CoupledWalkers(), "must not affect each other"),
        (IgnoredRepeats(), "A repeat of 2"),
        (LostOnPickling(speed=2), "A pickled copy"),
    ],
)
def test_violated_rule_is_named(environment, message):
    with pytest.raises(fmc.InputError, match=message):
        fmc.check_environment(environment)
