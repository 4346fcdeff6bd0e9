import random

import numpy as np
import pytest

import fmc
from tests.envs.helpers import GlobalRngEnv

# ruff: noqa: NPY002

pytestmark = pytest.mark.parametrize("library", ["numpy", "python"])


def draw_from_global_generators():
    return np.random.rand(), random.random()


def collect_rewards(env, select_action):
    env.reset(seed=0)
    return [env.step(select_action())[1] for _ in range(6)]


def test_planner_does_not_advance_the_global_generators(library):
    env = GlobalRngEnv(library)
    planner = fmc.Planner(env, 200, rng=0)
    assert planner.stochastic
    assert collect_rewards(env, planner.act) == collect_rewards(env, lambda: 1)


def test_plan_does_not_advance_the_global_generators(library):
    env = GlobalRngEnv(library)
    env.reset(seed=5)
    expected = draw_from_global_generators()
    env.reset(seed=5)
    episode = fmc.plan(env, horizon=10, budget=1000, rng=0)
    assert draw_from_global_generators() == expected
    assert episode.stochastic
    assert episode.score > 55
    episode.verify(env)


def test_plan_rejects_a_global_generator_that_reset_does_not_seed(library):
    with pytest.raises(fmc.InputError, match="does not seed"):
        fmc.plan(GlobalRngEnv(library, seeds_on_reset=False), horizon=10, budget=1000)
