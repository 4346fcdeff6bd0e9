import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

import fmc
from fmc.envs import Gym
from fmc.envs.gymnasium.snapshots import CustomSnapshots
from fmc.envs.spaces import make_object_array
from tests.envs.helpers import (
    GlobalRngEnv,
    HiddenStateEnv,
    LargeTableEnv,
    LineEnv,
    assert_outcomes_equal,
    compute_replay_score,
    restore_hidden_state,
    save_hidden_state,
    step_walker,
)


class ActionSumEnv(gymnasium.Env):
    """The reward is the sum of the action's components."""

    observation_space = spaces.Dict(a=spaces.Discrete(2), b=spaces.Tuple([spaces.Text(3)]))

    def __init__(self, action_space):
        self.action_space = action_space

    def reset(self, seed=None, options=None):
        return {"a": 0, "b": ("x",)}, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return {"a": 0, "b": ("x",)}, sum_components(action), False, False, {}


def sum_components(action):
    if isinstance(action, dict | tuple):
        return sum(map(sum_components, action.values() if isinstance(action, dict) else action))
    return float(np.sum(action))


@pytest.fixture(scope="module")
def gym():
    return Gym(TimeLimit(LineEnv(), 4))


def test_truncation_is_done_but_not_dead(gym):
    transition = step_walker(gym, gym.reset().states, 1, 9)
    assert (transition.steps[0], transition.rewards[0]) == (4, 10)
    assert transition.done[0]
    assert not transition.dead[0]


def test_traced_returns_every_observation_in_walker_order(gym):
    _, observations = gym.traced(gym.reset().states.repeat(2), np.array([1, 0]), np.array([3, 2]))
    assert observations[:, 0].tolist() == [1, 2, 3, -1, -2]


def test_play_sums_the_rewards_of_each_plan(gym):
    transition = gym.play(gym.reset().states.repeat(2), np.array([[1, 1, 0], [0, 1, 0]]))
    assert transition.observations[:, 0].tolist() == [1, -1]
    assert transition.rewards.tolist() == [4, -2]


def test_replay_yields_features_and_score_until_the_episode_ends(gym):
    steps = [(features.tolist(), score) for features, score in gym.replay(np.ones(9, int))]
    assert steps == [([[1]], 1), ([[2]], 3), ([[3]], 6), ([[4]], 10)]


def test_properties_of_the_environment_are_detected(gym):
    assert (gym.horizon, gym.tabular, gym.stochastic, gym.holds) == (4, True, False, (1, 1))
    assert gym.observation_bounds.tolist() == [[-99], [99]]


@pytest.mark.parametrize(
    ("env", "options"),
    [
        (LargeTableEnv(), {}),
        (GlobalRngEnv("numpy", seeds_on_reset=False), {}),
        (HiddenStateEnv(), {"save": save_hidden_state, "restore": restore_hidden_state}),
    ],
    ids=["shared array", "unseeded global generator", "custom functions"],
)
def test_pickled_closed_loop_gym_gives_the_same_transitions(env, options):
    env.reset(seed=0)
    gym = Gym(env, in_place=False, from_reset=False, **options)
    gym.close_the_loop(env, np.random.default_rng(0))
    env.step(1)
    states = make_object_array([gym.snapshots.save(env)])
    copy, copied_states = pickle.loads(pickle.dumps((gym, states)))
    assert isinstance(copy.snapshots, CustomSnapshots) == bool(options)
    assert_outcomes_equal(step_walker(copy, copied_states, 1, 3), step_walker(gym, states, 1, 3))


@pytest.mark.parametrize(
    ("space", "min_mean_reward"),
    [
        (spaces.Discrete(3, start=5), 7),
        (spaces.MultiDiscrete([3, 4], start=[1, -1]), 4.5),
        (spaces.MultiBinary([2, 2]), 3),
        (spaces.Box(-np.inf, np.inf, (2,)), 2),
        (spaces.Box(0, 3, (2, 1), np.int32), 5),
        (spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, ())]), 1.6),
        (spaces.Dict(a=spaces.MultiBinary(1), b=spaces.Tuple([spaces.Box(0, 1, (1,))])), 1.6),
    ],
    ids=str,
)
def test_every_fixed_size_action_space_is_supported(space, min_mean_reward, tmp_path):
    fmc.plan(ActionSumEnv(space), horizon=10, budget=2000, rng=0).save(tmp_path / "run.npz")
    episode = fmc.Episode.load(tmp_path / "run.npz")
    assert compute_replay_score(episode, ActionSumEnv(space)) == pytest.approx(episode.score)
    assert episode.score >= 10 * min_mean_reward
    assert space.contains(fmc.Planner(ActionSumEnv(space), budget=100, rng=0).act())


def test_episode_of_a_modified_environment_has_no_id():
    env = gymnasium.make("Pendulum-v1")
    assert fmc.plan(env, horizon=20, rng=0).env_id == "Pendulum-v1"
    env.unwrapped.g = 2.0
    assert fmc.plan(env, horizon=20, rng=0).env_id is None


def test_planner_works_across_episodes_and_beyond_the_time_limit():
    class StatelessEnv(LineEnv):
        def step(self, action):
            return np.zeros(1), float(action), False, False, {}

    env = TimeLimit(StatelessEnv(), 3)
    planner = fmc.Planner(env, 50, rng=0)
    for step_count in (3, 2, 5):
        env.reset(seed=0)
        assert [env.step(planner.act())[1] for _ in range(step_count)] == [1] * step_count


def test_episode_is_unfinished_if_the_budget_ends_before_the_horizon():
    assert fmc.plan(LineEnv(), horizon=100, budget=30, rng=0).unfinished
    assert not fmc.plan(LineEnv(), horizon=10, budget=300, rng=0).unfinished
