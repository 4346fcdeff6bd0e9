import pickle

import gymnasium
import numpy as np
import pytest

import fmc
from fmc import InputError
from fmc.behavior.critics import BehaviorNovelty
from fmc.critics import Value
from tests.planning.simulators import (
    CallCounter,
    Line,
    UniformSelection,
    compute_manhattan_distance,
    make_combination_lock,
    run_episode,
)

# The algorithm, and whether the simulator is discrete and stochastic.
DISCRETE_CASES = [
    ("swarm", True, False),
    ("swarm", True, True),
    ("rollout", True, False),
    ("rollout", True, True),
    ("value_iteration", True, True),
]
CASES = [*DISCRETE_CASES, ("swarm", False, False), ("icem", False, False), ("icem", False, True)]


@pytest.mark.parametrize("budget", [1, 2, 5, 40])
@pytest.mark.parametrize(("algorithm", "is_discrete", "is_stochastic"), CASES)
def test_budget_limits_each_call(algorithm, is_discrete, is_stochastic, budget):
    line = Line(is_discrete, is_stochastic)
    planner = fmc.Planner(line.simulator, budget, algorithm=algorithm, rng=0)
    line.step_count = 0
    for method in [planner.act, planner.values] if is_discrete else [planner.act]:
        previous_count = line.step_count
        method(line.start)
        assert 0 < line.step_count - previous_count <= budget
    assert planner.simulated == line.step_count
    assert planner.algorithm == algorithm
    assert planner.stochastic == is_stochastic
    assert (planner.swarm is None) == (algorithm in ("icem", "rollout"))


@pytest.mark.parametrize(("algorithm", "is_discrete", "is_stochastic"), CASES)
def test_each_algorithm_approaches_the_target(algorithm, is_discrete, is_stochastic):
    line = Line(is_discrete, is_stochastic)
    planner = fmc.Planner(line.simulator, 300, algorithm=algorithm, depth=5, rng=0)
    states = line.start[None]
    for _ in range(25):
        states, _, _ = line.step(states, np.array([planner.act(states[0])]))
    assert abs(states[0, 0] - 9) <= 3


@pytest.mark.parametrize("method_name", ["act", "values"])
@pytest.mark.parametrize("is_stochastic", [False, True])
@pytest.mark.parametrize("algorithm", ["auto", "swarm", "value_iteration"])
def test_swarm_receives_every_engine_argument(algorithm, is_stochastic, method_name):
    line = Line(is_stochastic=is_stochastic)
    critic = CallCounter(lambda walkers: np.ones(len(walkers)))
    distance = CallCounter(compute_manhattan_distance)
    selection = UniformSelection(growth=2)
    selection.select_ancestors = CallCounter(selection.select_ancestors)
    parts = {"critic": critic, "distance": distance, "selection": selection}
    planner = fmc.Planner(line.simulator, 70, algorithm=algorithm, rng=0, **parts)
    getattr(planner, method_name)(line.start)
    assert critic.call_count and distance.call_count and selection.select_ancestors.call_count
    assert planner.simulated <= 70


@pytest.mark.parametrize("options", [{}, {"textbook": True}, {"algorithm": "value_iteration"}])
def test_swarm_has_the_given_size_and_exponents(options):
    line = Line()
    settings = {"n_walkers": 7, "reward_exponent": 3, "distance_exponent": 0.5}
    planner = fmc.Planner(line.simulator, 71, rng=0, **settings, **options)
    assert planner.swarm is None
    planner.act(line.start)
    swarm = planner.swarm
    assert (len(swarm.moved), swarm.reward_exponent, swarm.distance_exponent) == (7, 3, 0.5)


def test_swarm_is_kept_until_a_prediction_fails():
    line = Line()
    planner = fmc.Planner(line.simulator, 40, rng=0)
    action = planner.act(np.array([5]))
    swarm = planner.swarm
    planner.act(np.array([5 + action - 3]))
    assert planner.swarm is swarm
    planner.act(np.array([19]))
    assert planner.swarm is not swarm


def test_repeated_mispredictions_switch_to_rollouts():
    planner = fmc.Planner(Line().simulator, 20, rng=0)
    algorithms = []
    for position in [0, 10] * 4:
        planner.act(np.array([position]))
        algorithms.append(planner.algorithm)
    assert algorithms == ["swarm"] * 5 + ["rollout"] * 3


@pytest.mark.parametrize("name", ["CartPole-v1", "FrozenLake-v1", "Pendulum-v1"])
def test_real_environment_is_not_modified(name):
    env = gymnasium.make(name)
    env.reset(seed=0)
    expected = pickle.dumps(env)
    fmc.Planner(env, budget=200).act()
    assert pickle.dumps(env) == expected


@pytest.mark.parametrize("budget", [1, 2, 5])
@pytest.mark.parametrize("name", ["CartPole-v1", "FrozenLake-v1", "Pendulum-v1"])
def test_minimal_budget_is_respected_in_gymnasium(name, budget):
    assert np.isfinite(run_episode(gymnasium.make(name), 15, budget=budget))


def test_seconds_limits_the_steps_of_a_slow_simulator(monkeypatch):
    clock = [0.0]
    for module in ("fmc.budget", "fmc.planning.decision_budget", "fmc.planning.planner"):
        monkeypatch.setattr(f"{module}.monotonic", lambda: clock[0])

    def step(state, action):
        clock[0] += 0.002
        return state + action, action, False

    planner = fmc.Planner(fmc.Simulator(step, 0, actions=2), seconds=0.1, rng=0)
    assert planner.act(0) in (0, 1)
    assert 40 < planner.simulated < 100


def test_value_function_guides_a_shallow_search():
    critic = Value(lambda observations: observations[:, 0])
    actions = [
        fmc.Planner(make_combination_lock(), budget=60, depth=2, critic=critic, rng=0).act(count)
        for count in range(5)
    ]
    assert actions == [1] * 5


def test_values_cover_the_legal_actions():
    def step(remaining, count):
        return remaining - count, 1.0 if count == 2 else 0.0, False

    simulator = fmc.Simulator(step, 4, lambda remaining: [n for n in (1, 2, 3) if n <= remaining])
    assert fmc.Planner(simulator, rng=0).values(4) == {1: 1, 2: 2, 3: 0}


def test_misuse_names_the_required_call():
    env = gymnasium.make("CartPole-v1")
    with pytest.raises(InputError, match="reset"):
        fmc.Planner(env).act()
    env.reset()
    with pytest.raises(InputError, match=r"act\(observation\)"):
        fmc.Planner(env, policy=lambda observations: observations[:, 2] > 0).act()
    with pytest.raises(InputError, match=r"act\(state\)"):
        fmc.Planner(make_combination_lock()).act()
    with pytest.raises(InputError, match="needs discrete actions"):
        fmc.Planner(Line(is_discrete=False).simulator).values(np.zeros(1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 0}, "budget must be"),
        ({"seconds": 0}, "seconds must be"),
        ({"seconds": "1"}, "seconds must be"),
        ({"depth": 0}, "depth must be"),
        ({"stochastic": "no"}, "stochastic must be"),
        ({"rng": -1}, "rng must be"),
        ({"n_walkers": 501}, "n_walkers=501 exceeds the budget of 500"),
        ({"critic": BehaviorNovelty("gaussian")}, "critic BehaviorNovelty"),
        ({"algorithm": "rollout", "reward_exponent": 2}, "cannot use reward_exponent"),
        ({"workers": 2, "stochastic": True}, "workers=2"),
        ({"save": id}, "save applies"),
    ],
)
def test_invalid_argument_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        fmc.Planner(Line().simulator, **options)
