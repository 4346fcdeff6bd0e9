import gymnasium
import numpy as np
import pytest

import fmc
from fmc import InputError
from fmc.envs import Gym
from fmc.envs.gymnasium.snapshots import AttributeSnapshots, CustomSnapshots, ReplaySnapshots
from tests.envs.helpers import (
    HiddenStateEnv,
    LineEnv,
    restore_hidden_state,
    save_hidden_state,
    step_walker,
)


def make_uncopyable(env):
    env.uncopyable = (index for index in range(3))
    return env


@pytest.mark.parametrize(
    ("env_id", "expected_type"),
    [
        ("CartPole-v1", AttributeSnapshots),
        pytest.param("Ant-v5", AttributeSnapshots, marks=pytest.mark.requires("mujoco")),
        pytest.param("LunarLander-v3", ReplaySnapshots, marks=pytest.mark.requires("Box2D")),
    ],
)
def test_fastest_exact_strategy_is_selected(env_id, expected_type):
    gym = Gym(gymnasium.make(env_id))
    assert type(gym.snapshots) is expected_type
    assert hasattr(gym, "replay_costs") == (expected_type is ReplaySnapshots)


def test_environment_with_external_randomness_is_rejected():
    external_rng = np.random.default_rng(0)

    class ExternalRngEnv(LineEnv):
        def compute_reward(self):
            return external_rng.random()

    with pytest.raises(InputError, match=r"faithfully.*np_random"):
        fmc.plan(ExternalRngEnv(), horizon=10)


def test_uncopyable_environment_is_stepped_directly_with_a_warning():
    with pytest.warns(UserWarning, match="Cannot copy"):
        gym = Gym(make_uncopyable(LineEnv()))
    states = step_walker(gym, gym.reset().states, 1, 3).states
    assert gym.replay_costs(states).tolist() == [3]
    assert [step_walker(gym, states, 1).rewards[0] for _ in range(2)] == [4, 4]


def test_uncopyable_environment_is_rejected_if_it_must_not_be_stepped():
    with pytest.raises(InputError, match="model="):
        Gym(make_uncopyable(LineEnv()), in_place=False)


@pytest.mark.filterwarnings("ignore:Cannot copy")
def test_custom_functions_restore_an_uncopyable_environment():
    env = make_uncopyable(HiddenStateEnv())
    gym = Gym(env, save=save_hidden_state, restore=restore_hidden_state)
    assert type(gym.snapshots) is CustomSnapshots
    assert fmc.plan(gym, horizon=20, budget=5000, rng=0).score > 60


def test_save_without_restore_is_rejected():
    with pytest.raises(InputError, match="both save and restore"):
        Gym(LineEnv(), save=save_hidden_state)
