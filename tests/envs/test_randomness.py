"""Randomness that starts after the initial trial, in Gymnasium environments and step functions."""

import pickle
import random

import numpy as np
import pytest

import fmc
from tests.envs.helpers import LateRandomEnv

# ruff: noqa: NPY002

MODULE_RNG = np.random.default_rng(0)
DRAW_FUNCTIONS = {
    "numpy": lambda: np.random.normal(),
    "python": lambda: random.random(),
    "module": lambda: MODULE_RNG.random(),
}


def get_global_states():
    return pickle.dumps(np.random.get_state()), random.getstate()


def make_late_random_simulator(draw_noise, first_random_step, calls):
    def step(time, action):
        calls.append(time)
        return time + 1, action + (draw_noise() if time >= first_random_step else 0), False

    return fmc.Simulator(step, 0, actions=2)


@pytest.mark.parametrize("source", ["np_random", "attribute", "numpy", "python", "always_drawn"])
def test_planner_detects_late_randomness_in_gymnasium(source):
    env = LateRandomEnv(source)
    planner = fmc.Planner(env, 60, rng=0)
    env.reset(seed=1)
    planner.act()
    assert (planner.stochastic, planner.algorithm) == (False, "swarm")
    for _ in range(56):
        env.step(0)
    for _ in range(8):
        expected = get_global_states()
        action = planner.act()
        assert get_global_states() == expected
        env.step(action)
    assert (planner.stochastic, planner.algorithm) == (True, "value_iteration")


def test_environment_that_draws_nothing_is_stepped_only_within_the_budget(monkeypatch):
    env = LateRandomEnv("attribute")
    env.reset(seed=0)
    planner = fmc.Planner(env, 40, rng=0)
    calls = []
    monkeypatch.setattr(LateRandomEnv, "draw_noise", lambda self: calls.append(self.time) or 0)
    planner.act()
    assert len(calls) == planner.simulated


@pytest.mark.parametrize("source", ["np_random", "attribute", "numpy", "python"])
@pytest.mark.parametrize("horizon", [50, 70])
def test_episode_reports_late_randomness(source, horizon, tmp_path):
    env = LateRandomEnv(source, seeds_global_rng=True)
    expected = get_global_states()
    episode = fmc.plan(env, horizon=horizon, budget=150, rng=0, checkpoint=tmp_path / "run")
    assert get_global_states() == expected
    assert episode.stochastic == (horizon == 70)
    assert fmc.Episode.load(tmp_path / "run").stochastic == episode.stochastic
    episode.verify(env)


@pytest.mark.parametrize("source", ["numpy", "python"])
def test_plan_refuses_late_draws_from_an_unseeded_global_generator(source):
    expected = get_global_states()
    with pytest.raises(fmc.InputError, match=r"does not seed.*Planner"):
        fmc.plan(LateRandomEnv(source), horizon=70, budget=300, rng=0)
    assert get_global_states() == expected


@pytest.mark.parametrize("source", DRAW_FUNCTIONS)
def test_planner_detects_late_randomness_in_a_step_function(source):
    np.random.seed(0)
    np.random.normal()  # caches a second variate, which is part of the state
    expected = get_global_states()
    planner = fmc.Planner(make_late_random_simulator(DRAW_FUNCTIONS[source], 60, []), 40, rng=0)
    planner.act(0)
    assert not planner.stochastic
    for time in (59, 60, 61):
        planner.act(time)
    assert (planner.stochastic, planner.algorithm) == (True, "value_iteration")
    assert get_global_states() == expected


@pytest.mark.parametrize("first_random_step", [0, 60])
@pytest.mark.parametrize("source", DRAW_FUNCTIONS)
def test_plan_refuses_a_random_step_function_when_it_first_draws(source, first_random_step):
    calls = []
    simulator = make_late_random_simulator(DRAW_FUNCTIONS[source], first_random_step, calls)
    expected = get_global_states()
    with pytest.raises(fmc.InputError, match=r"is random.*fmc\.Planner"):
        fmc.plan(simulator, horizon=500, budget=2000, rng=0)
    assert max(calls) == first_random_step
    assert get_global_states() == expected


def test_plan_refuses_a_step_function_that_creates_its_generator():
    calls = []
    simulator = make_late_random_simulator(lambda: np.random.default_rng().random(), 0, calls)
    with pytest.raises(fmc.InputError, match=r"is random.*fmc\.Planner"):
        fmc.plan(simulator, horizon=500, budget=20_000, n_walkers=8, rng=0)
    assert max(calls) == 0


def test_plan_accepts_a_step_function_that_seeds_its_own_draws():
    def step(time, action):
        np.random.seed(time)
        return time + 1, action * np.random.rand(), False

    assert fmc.plan(fmc.Simulator(step, 0, actions=2), horizon=10, budget=100, rng=0).score > 0


def test_planner_detects_late_randomness_with_custom_snapshots():
    def restore_time(env, time):
        env.time = time

    env = LateRandomEnv("attribute")
    env.reset(seed=0)
    planner = fmc.Planner(env, 40, save=lambda env: env.time, restore=restore_time, rng=0)
    env.time = 60
    planner.act()
    assert planner.stochastic
