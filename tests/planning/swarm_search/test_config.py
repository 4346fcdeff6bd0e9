from dataclasses import fields
from functools import cache

import pytest

import fmc
from fmc import InputError, SwarmSearchConfig
from tests.environments import Corridor, Plane
from tests.planning.simulators import Console, RewardlessConsole

PROBLEMS = {
    "plane": (Plane, {"horizon": 20}),
    "corridor": (Corridor, {"horizon": 60, "budget": 1200}),
    "short-corridor": (Corridor, {"horizon": 15, "budget": 1500}),
    "console": (Console, {"horizon": 900, "budget": 7000}),
    "rewardless-console": (RewardlessConsole, {"horizon": 400, "budget": 3200}),
    "mountain-car": (lambda: "MountainCar-v0", {"horizon": 30, "budget": 500}),
}
PROBLEM_BY_FIELD = {
    "elitism": "plane",
    "action_branching": "corridor",
    "correlated_noise": "plane",
    "duplicate_pruning": "corridor",
    "adaptive_population": "corridor",
    "breadth_first": "short-corridor",
    "niche_selection": "console",
    "truncation_selection": "mountain-car",
    "go_explore": "rewardless-console",
    "adaptive_action_repeat": "console",
    "novelty_critic": "plane",
    "death_prediction": "console",
    "backtracking": "corridor",
}


@cache
def record_search(problem_name, **settings):
    make_env, limits = PROBLEMS[problem_name]
    observations = []
    fmc.plan(
        make_env(),
        config=SwarmSearchConfig(**settings),
        callback=lambda progress: observations.append(progress.swarm.moved.observations.tolist()),
        rng=0,
        **limits,
    )
    return observations


# `autofire` needs an emulator, so tests/integration/test_atari_planning.py covers it.
@pytest.mark.parametrize(
    "name", [f.name for f in fields(SwarmSearchConfig) if f.name != "autofire"]
)
def test_each_component_changes_the_search(name):
    problem_name = PROBLEM_BY_FIELD[name]
    is_identical = record_search(problem_name, **{name: False}) == record_search(problem_name)
    assert not is_identical


def test_value_must_be_a_boolean():
    with pytest.raises(InputError, match="elitism must be True or False"):
        SwarmSearchConfig(elitism=0)
