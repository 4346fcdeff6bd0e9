import gymnasium
import numpy as np
import pytest

import fmc
from fmc import learn
from fmc.learn.datasets.trajectories import record_actions, record_policy


@pytest.fixture
def env():
    return gymnasium.make("Pendulum-v1", max_episode_steps=5)


def test_replay_reproduces_a_policy_and_stops_at_the_end_of_the_episode(env):
    original = record_policy(env, 3, lambda observation: [observation[0] / 3])
    actions = [step.action for step in original.steps]
    assert len(actions) == 5
    np.testing.assert_equal(record_actions(env, 3, actions + actions), original)


def test_plan_that_ends_before_the_episode_is_marked_as_truncated(env):
    steps = record_actions(env, 0, [[0.0], [1.0]]).steps
    assert [step.truncated for step in steps] == [False, True]


def test_empty_plan_is_rejected(env):
    with pytest.raises(fmc.InputError, match="budget is too small"):
        record_actions(env, 0, [])


def test_policy_cannot_modify_stored_observations(env):
    def erase_observation(observation):
        observation[:] = 0
        return [0.0]

    expected = record_policy(env, 0, lambda _: [0.0])
    np.testing.assert_equal(record_policy(env, 0, erase_observation), expected)


def test_action_outside_the_space_is_rejected(env):
    with pytest.raises(fmc.InputError, match=r"\[3\.0\] is not in Box"):
        record_policy(env, 0, lambda _: [3.0])


class AtariEnv(gymnasium.Env):
    """A game whose four-digit score counter rolls over at the second of three steps."""

    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.step_count = 0
        return 0, {}

    def step(self, action):
        self.step_count += 1
        reward = [9_990, -9_970, 5][self.step_count - 1]
        return self.step_count, reward, self.step_count == 3, False, {}


@pytest.mark.requires("minari")
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_score_counter_rollover_is_stored_as_points_earned(datasets):
    collection = learn.collect(AtariEnv(), "rollover-v0", 1, policy="random", rng=0)
    assert collection.scores == [10_025]
    assert learn.read_dataset("rollover-v0").rewards.tolist() == [9_990, 30, 5]


def test_planned_actions_are_recorded_with_the_points_earned():
    assert record_actions(AtariEnv(), 0, [0, 0, 0]).score == 10_025
