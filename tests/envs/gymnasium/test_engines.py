import numpy as np
import pytest

from fmc.envs import Gym
from tests.envs.helpers import step_walker


@pytest.mark.requires("mujoco")
def test_diverged_physics_gives_nan_reward_and_no_log_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gym = Gym("Hopper-v5")
    stable_states = step_walker(gym, gym.reset().states, np.zeros(3)).states
    unstable_states = gym.reset().states
    integration_state, _, _ = unstable_states[0].engine
    integration_state[8] = 1e30
    assert np.isnan(step_walker(gym, unstable_states, np.zeros(3)).rewards[0])
    assert np.isfinite(step_walker(gym, stable_states, np.zeros(3)).rewards[0])
    assert not list(tmp_path.iterdir())
