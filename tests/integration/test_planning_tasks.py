"""`plan` and `Planner` on whole tasks, and on workers."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import fmc
from fmc import InputError, Transition
from fmc.envs import Recorded
from tests.planning.simulators import CallCounter, Line, compute_manhattan_distance, run_episode


class Bandit(gymnasium.Env):
    """Action 0 pays 1. Action 1 pays 5 with probability 0.1. Actions 2 and 3 pay ±3 on one coin."""

    action_space = spaces.Discrete(4)

    def __init__(self, is_tabular, has_own_generator):
        self.observation_space = spaces.Discrete(1) if is_tabular else spaces.Box(0, 1, (1,), float)
        self.observation = 0 if is_tabular else np.full(1, 0.5)
        self.has_own_generator = has_own_generator

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.generators = [np.random.default_rng(seed)]
        return self.observation, {}

    def step(self, action):
        uniform = (self.generators[0] if self.has_own_generator else self.np_random).random()
        coin = 3 if uniform < 0.5 else -3
        rewards = [1, 5 if uniform < 0.1 else 0, coin, -coin]
        return self.observation, rewards[action], True, False, {}


class SequenceLock:
    """One of four actions advances each of 40 stages, and the others return to the first."""

    action_space = spaces.Discrete(4)
    code = np.random.default_rng(0).integers(4, size=41)

    def reset(self):
        return Transition(np.zeros((1, 2), int), np.zeros((1, 1)), np.zeros(1))

    def step(self, states, actions, repeats):
        stages = np.where(actions == self.code[states[:, 0]], states[:, 0] + 1, 0)
        after = np.column_stack([stages, states[:, 1] + 1])
        is_open = stages == 40
        rewards = np.where(is_open, 1.0, 0.0)
        return Transition(after, stages[:, None].astype(float), rewards, None, is_open)


def make_counted_parts():
    critic = CallCounter(lambda walkers: fmc.relativize(walkers.observations[:, 0]))
    return {"critic": critic, "distance": CallCounter(compute_manhattan_distance)}


@pytest.mark.parametrize("is_tabular", [True, False])
@pytest.mark.parametrize("has_own_generator", [True, False])
def test_planner_maximizes_expected_return_without_reading_environment_rng(
    is_tabular, has_own_generator
):
    env = Bandit(is_tabular, has_own_generator)
    assert [run_episode(env, 1, seed=seed, budget=1200) for seed in range(4)] == [1] * 4
    values = fmc.Planner(env, budget=4000, rng=0).values()
    np.testing.assert_allclose(list(values.values()), [1, 0.5, 0, 0], atol=0.35)


def test_swarm_estimates_mean_values_in_a_stochastic_environment():
    env = Bandit(is_tabular=False, has_own_generator=False)
    env.reset(seed=0)
    values = fmc.Planner(env, budget=4000, depth=1, algorithm="swarm", rng=0).values()
    np.testing.assert_allclose(list(values.values()), [1, 0.5, 0, 0], atol=0.35)


@pytest.mark.parametrize("options", [{}, {"textbook": True, "depth": 25}])
def test_planner_balances_the_pole(options):
    assert run_episode(gymnasium.make("CartPole-v1"), 120, budget=400, **options) == 120


def test_planner_keeps_the_path_to_a_goal():
    assert run_episode(gymnasium.make("Acrobot-v1"), 500, budget=300) > -180


def test_planner_recovers_from_overridden_actions():
    def perturb_action(step, action):
        return 1 - action if step % 17 == 5 else np.int64(action)

    assert run_episode(gymnasium.make("CartPole-v1"), 120, perturb_action, budget=500) == 120


def test_planner_uses_the_parameters_of_the_model():
    def get_score(force):
        model = gymnasium.make("CartPole-v1")
        model.unwrapped.force_mag = force
        return run_episode(gymnasium.make("CartPole-v1"), 100, budget=300, model=model)

    assert get_score(11.0) == 100
    assert get_score(-10.0) < 30


@pytest.mark.requires("Box2D")
def test_box2d_needs_a_recorded_history():
    with pytest.raises(InputError, match="Recorded"):
        fmc.Planner(gymnasium.make("LunarLander-v3"))
    env = Recorded(gymnasium.make("LunarLander-v3"))
    assert np.isfinite(run_episode(env, 8, budget=300))
    assert np.isfinite(run_episode(env, 3, budget=50, depth=100))


def test_planner_uses_the_critic_and_the_distance_on_pendulum():
    parts = make_counted_parts()
    assert run_episode(gymnasium.make("Pendulum-v1"), 100, seed=1, budget=200, **parts) > -200
    assert all(part.call_count for part in parts.values())


def test_planner_uses_the_critic_and_the_distance_on_frozen_lake():
    parts = make_counted_parts()
    assert run_episode(gymnasium.make("FrozenLake-v1"), 100, seed=1, budget=200, **parts) == 1
    assert all(part.call_count for part in parts.values())


@pytest.mark.requires("mujoco")
def test_plan_uses_the_critic_and_the_distance_on_hopper():
    parts = make_counted_parts()
    episode = fmc.plan("Hopper-v5", horizon=40, budget=4000, rng=0, **parts)
    assert episode.algorithm == "swarm"
    assert episode.score > 50
    assert all(part.call_count for part in parts.values())


def test_cells_find_a_distant_reward():
    config = fmc.SwarmSearchConfig(novelty_critic=False)
    options = {"n_walkers": 8, "config": config, "rng": 0}
    episode = fmc.plan(
        SequenceLock(),
        budget=60_000,
        cells=lambda stages: stages,
        callback=lambda progress: progress.swarm.best_score == 1,
        **options,
    )
    assert episode.score == 1
    assert fmc.plan(SequenceLock(), budget=episode.simulated, **options).score == 0


@pytest.mark.parametrize("options", [{"algorithm": "icem"}, {"islands": 2}])
def test_plan_does_not_depend_on_the_worker_count(options):
    simulator = Line(is_discrete=False).simulator
    serial, parallel = (
        fmc.plan(simulator, horizon=8, budget=400, workers=workers, rng=0, **options)
        for workers in (1, 2)
    )
    np.testing.assert_array_equal(serial.actions, parallel.actions)
    assert serial.simulated == parallel.simulated


@pytest.mark.parametrize("algorithm", ["swarm", "icem"])
def test_planner_does_not_depend_on_the_worker_count(algorithm):
    serial, parallel = (
        run_episode(gymnasium.make("Pendulum-v1"), 6, budget=60, algorithm=algorithm, workers=count)
        for count in (1, 2)
    )
    assert serial == parallel
