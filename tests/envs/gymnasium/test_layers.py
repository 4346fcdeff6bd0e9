import pickle

import gymnasium
import pytest
from gymnasium.wrappers import MaxAndSkipObservation, TimeLimit

from fmc.envs import Recorded
from fmc.envs.gymnasium.layers import PicklableEnv, get_remaining_steps
from tests.envs.helpers import LineEnv


def test_nearest_time_limit_is_found():
    env = TimeLimit(gymnasium.make("Pendulum-v1"), 1000)
    env.reset(seed=0)
    env.step([0.0])
    assert get_remaining_steps(env, from_reset=True) == 200
    assert get_remaining_steps(env, from_reset=False) == 199


def test_time_limit_inside_a_frame_skipping_wrapper_is_ignored():
    env = MaxAndSkipObservation(TimeLimit(LineEnv(), 10), 4)
    assert get_remaining_steps(env, from_reset=True) is None


def test_recorded_keeps_the_seed_and_actions_of_the_latest_episode():
    env = Recorded(LineEnv())
    env.reset(seed=0)
    env.step(0)
    env.reset()
    env.step(1)
    assert env.reset_kwargs["seed"] == env.unwrapped.np_random_seed != 0
    assert env.history == [1]


@pytest.mark.requires("mujoco")
def test_pickling_keeps_modified_arrays_and_tuples():
    env = gymnasium.make("Hopper-v5")
    env.unwrapped.init_qpos[2] = 0.12
    env.unwrapped._healthy_angle_range = (-1.0, 1.0)
    copy = pickle.loads(pickle.dumps(PicklableEnv(env))).env.unwrapped
    assert copy.init_qpos[2] == 0.12
    assert copy._healthy_angle_range == (-1, 1)
