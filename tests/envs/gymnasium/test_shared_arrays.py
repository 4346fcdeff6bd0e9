import pickle
import tracemalloc

import numpy as np
import pytest

import fmc
from fmc.envs import Gym
from tests.envs.helpers import LargeTableEnv, LineEnv, UncheckedWriteEnv, step_walker

# ruff: noqa: NPY002

LATE_POSITION = 45  # beyond the 40 steps of the restore check


class AliasWriteEnv(LargeTableEnv):
    def reset(self, seed=None, options=None):
        result = super().reset(seed)
        self.aliases = {"table": self.table}
        return result

    def increment_table(self):
        np.add.at(self.aliases["table"], 0, 1)


class ResetWriteEnv(UncheckedWriteEnv):
    def reset(self, seed=None, options=None):
        if "table" not in vars(self):
            return super().reset(seed)
        self.table[:] = 1
        np.random.seed(seed)
        return LineEnv.reset(self, seed)


def test_snapshots_share_a_large_array():
    env = LargeTableEnv(table_size=500_000)
    gym = Gym(env)
    tracemalloc.start()
    try:
        episode = fmc.plan(gym, horizon=20, budget=2000, rng=0)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert episode.score == 210
    assert peak_bytes < 20 * env.table_size * 8


@pytest.mark.parametrize("write_position", [1, 19])
def test_plan_is_exact_if_a_large_array_changes(write_position):
    episode = fmc.plan(LargeTableEnv(write_position), horizon=20, budget=400, rng=0)
    episode.verify(LargeTableEnv(write_position))
    assert episode.score == 210 + sum(range(write_position, 21))


@pytest.mark.parametrize("is_pickled", [False, True])
@pytest.mark.parametrize(
    "env_type", [LargeTableEnv, UncheckedWriteEnv, AliasWriteEnv, ResetWriteEnv]
)
def test_late_write_does_not_modify_other_snapshots(env_type, is_pickled):
    env = env_type(LATE_POSITION)
    env.reset()
    gym = Gym(env)
    states = step_walker(gym, gym.reset().states, 1, LATE_POSITION - 1).states
    if is_pickled:
        gym, states = pickle.loads(pickle.dumps((gym, states), protocol=5))
    rewards = [step_walker(gym, states, 1).rewards[0] for _ in range(3)]
    assert rewards == [2 * LATE_POSITION] * 3


def test_unpickled_snapshots_rejoin_the_shared_array():
    gym = Gym(LargeTableEnv())
    states = gym.reset().states
    successor = step_walker(gym, pickle.loads(pickle.dumps(states)), 1).states[0]
    assert successor.simple[0]["table"] is states[0].simple[0]["table"]


def test_pickled_gym_keeps_sharing_disabled():
    gym = Gym(LargeTableEnv(LATE_POSITION))
    step_walker(gym, gym.reset().states, 1, LATE_POSITION)
    copy = pickle.loads(pickle.dumps(gym))
    states = [step_walker(each, gym.reset().states, 1).states[0] for each in (gym, copy)]
    assert gym.snapshots.compute_state_key(states[0]) == gym.snapshots.compute_state_key(states[1])
