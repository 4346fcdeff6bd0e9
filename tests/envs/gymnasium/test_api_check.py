import gymnasium
import pytest

import fmc
from fmc.envs import Gym
from tests.envs.helpers import LineEnv

pytestmark = pytest.mark.parametrize("create", [fmc.plan, fmc.Planner, Gym, fmc.check_environment])


class PlainOldEnv:
    def reset(self):
        return 0

    def step(self, action):
        return 0, 0.0, False, {}


class OldLibraryEnv(PlainOldEnv):
    __module__ = "gym.core"


class UnseededResetEnv(LineEnv):
    def reset(self):
        return super().reset()


class BareObservationEnv(LineEnv):
    def reset(self, seed=None, options=None):
        return super().reset(seed)[0]


class FourValueEnv(LineEnv):
    def step(self, action):
        return super().step(action)[:4]


@pytest.mark.parametrize(
    "env_class", [PlainOldEnv, OldLibraryEnv, UnseededResetEnv, BareObservationEnv, FourValueEnv]
)
def test_old_api_is_refused_with_porting_instructions(create, env_class):
    with pytest.raises(fmc.InputError, match=rf"{env_class.__name__} .*old gym API.*gymnasium.Env"):
        create(env_class())


def test_vector_environment_is_refused_with_advice_that_works(create):
    env = gymnasium.vector.SyncVectorEnv([LineEnv, LineEnv])
    with pytest.raises(fmc.InputError, match=r"vector environment.*env\.envs\[0\]"):
        create(env)
    create(env.envs[0], **({"budget": 20} if create is fmc.plan else {}))
