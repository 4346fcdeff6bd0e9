"""Workers reproduce the transitions of a closed-loop `Gym`."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest

from fmc.envs import Gym
from fmc.envs.registry import load_atari
from fmc.envs.spaces import make_object_array
from fmc.parallel import Parallel
from tests.envs.helpers import assert_outcomes_equal

BATCH_SIZE = 4


def sample_actions(space, rng, shape):
    if isinstance(space, gymnasium.spaces.Discrete):
        return rng.integers(space.n, size=shape)
    return rng.uniform(space.low, space.high, (*shape, len(space.low)))


@pytest.mark.filterwarnings("ignore:.*already returned terminated")
@pytest.mark.parametrize(
    "env_id",
    [
        "CartPole-v1",
        "Pendulum-v1",
        pytest.param("Ant-v5", marks=pytest.mark.requires("mujoco")),
        "ALE/Pong-v5",
    ],
)
def test_workers_match_the_main_process_on_states_of_the_real_environment(env_id):
    load_atari()
    rng = np.random.default_rng(0)
    real = gymnasium.make(env_id)
    real.reset(seed=3)
    real.action_space.seed(0)
    gym = Gym(real, in_place=False, from_reset=False)
    gym.close_the_loop(real, np.random.default_rng(1))
    with closing(Parallel(gym, 2)) as parallel:
        for _ in range(3):
            for _ in range(3):
                real.step(real.action_space.sample())
            roots = make_object_array([gym.snapshots.save(real)] * BATCH_SIZE)
            plans = sample_actions(gym.action_space, rng, (BATCH_SIZE, 5))
            assert_outcomes_equal(parallel.play(roots, plans), gym.play(roots, plans))
            local_states = roots
            remote_states = roots
            for _ in range(3):
                actions = sample_actions(gym.action_space, rng, (BATCH_SIZE,))
                repeats = rng.integers(1, 8, BATCH_SIZE)
                expected = gym.step(local_states, actions, repeats)
                actual = parallel.step(remote_states, actions, repeats)
                assert_outcomes_equal(actual, expected)
                identities = [
                    list(map(gym.snapshots.compute_state_key, t.states)) for t in (actual, expected)
                ]
                assert identities[0] == identities[1]
                # Reversing the batch sends each state to the other worker.
                local_states = expected.states[::-1]
                remote_states = actual.states[::-1]
