from itertools import islice

import numpy as np
import pytest

from fmc import InputError, Memory, Swarm
from fmc.policies import Continuous, Discrete, Repeated
from tests.engine_helpers import make_walkers, run_steps
from tests.environments import Plane


class TwoObjectivePlane(Plane):
    def reset(self):
        return super().reset()._replace(rewards=np.zeros((1, 2)))

    def step(self, states, actions, repeats):
        return super().step(states, actions, repeats)._replace(rewards=actions)


def test_swarm_improves_reproducibly_without_global_random_state(plane):
    np.random.seed(0)  # noqa: NPY002
    steps = run_steps(Swarm(plane, rng=1), 50)
    assert steps == run_steps(Swarm(plane, rng=1), 50)
    assert steps[-1].best_score > 25
    assert steps[-1].simulated == 50 * 64
    assert np.random.random() == np.random.RandomState(0).random()  # noqa: NPY002


def test_paths_survive_pruning_and_tree_stays_small(plane):
    swarm = Swarm(plane, 400, policy=Repeated(Continuous([-1, -1], [1, 1]), 1, 3, False), rng=0)
    run_steps(swarm, 5)
    early = swarm.walkers.take([0, 1])
    swarm.memories.append(Memory(early=early))
    run_steps(swarm, 500)
    assert len(swarm.tree.parents) < 20_000  # of 200,000 allocated nodes
    for walkers in (swarm.walkers, early, swarm.best):
        for node, state in zip(walkers.nodes, walkers.states, strict=True):
            path = swarm.tree.trace_path(node)
            assert path.from_start
            np.testing.assert_allclose(path.steps @ path.actions, state, atol=1e-8)


def test_best_walker_is_recorded_before_cloning(plane):
    def veto_best(walkers):
        return walkers.scores < walkers.scores.max()

    swarm = Swarm(plane, 30, critic=veto_best, elite=False, rng=0)
    assert swarm.step().best_score == swarm.moved.scores.max() > swarm.walkers.scores.max()
    np.testing.assert_allclose(swarm.path().actions.sum(axis=0), swarm.best.states[0])


def test_elite_is_never_replaced(plane):
    swarm = Swarm(plane, 8, distance_exponent=5, rng=0)
    for _ in islice(swarm, 100):
        assert swarm.walkers.scores.max() == swarm.moved.scores.max()


def test_distance_runs_before_critic_and_step_is_counted_after_both(plane):
    calls = []

    def record_call(name):
        calls.append((name, swarm.n_steps))
        return np.ones(4)

    swarm = Swarm(
        plane,
        4,
        distance=lambda *_: record_call("distance"),
        critic=lambda _: record_call("critic"),
    )
    assert swarm.step().number == 1
    assert calls == [("distance", 0), ("critic", 0)]


def test_walkers_at_horizon_are_done_but_not_dead(plane):
    policy = Repeated(Continuous([0, 0], [1, 1]), 1, 4, False)
    swarm = Swarm(plane, policy=policy, horizon=10, rng=0)
    assert all(step.alive == 1 for step in swarm)
    assert (swarm.walkers.times == 10).all()
    assert swarm.walkers.done.all()


@pytest.mark.parametrize("n_walkers", [1, 10])
def test_iteration_ends_when_all_walkers_are_dead(corridor, n_walkers):
    steps = list(Swarm(corridor, n_walkers, policy=Discrete(1, start=1), rng=0))
    assert len(steps) == 33
    assert steps[-1].alive == 0
    assert steps[-1].simulated == corridor.calls


def test_nan_reward_counts_as_fault_and_death(plane):
    swarm = Swarm(plane, 4, horizon=1, rng=0)
    move = swarm.propose()
    step = swarm.absorb(move, plane.step(*move)._replace(rewards=np.array([1, np.nan, 2, 3])))
    assert step.alive == 0.75
    assert swarm.faults == 1
    assert swarm.moved.done.tolist() == [True, False, True, True]
    assert 1 not in swarm.walkers.selection.sources


def test_replay_costs_count_as_simulated_steps(plane):
    plane.replay_costs = lambda states: np.full(len(states), 10)
    assert Swarm(plane, 4).step().simulated == 44


def test_non_cumulative_swarm_without_ancestry_keeps_last_reward_only(plane):
    swarm = Swarm(plane, 8, cumulative=False, ancestry=False, rng=0)
    run_steps(swarm, 5)
    np.testing.assert_allclose(swarm.walkers.scores, swarm.walkers.actions[:, 0])
    with pytest.raises(InputError, match="ancestry=False"):
        swarm.path()


@pytest.mark.parametrize("exponents", [[2, 0], [0, 2], [1, 1]])
def test_only_objectives_with_positive_exponent_improve(exponents):
    swarm = Swarm(TwoObjectivePlane(), reward_exponent=exponents, elite=False, rng=0)
    run_steps(swarm, 100)
    np.testing.assert_array_equal(swarm.walkers.states.mean(0) > 30, np.array(exponents) > 0)


def test_exponent_count_must_match_objective_count():
    with pytest.raises(InputError, match="2 objectives"):
        Swarm(TwoObjectivePlane(), reward_exponent=[1, 2, 3])


@pytest.mark.parametrize(("size", "expected"), [(2, [5, 1]), (6, [5, 1, 5, 9, 5, 1])])
def test_resize_prefers_living_then_distinct_then_better_walkers(plane, size, expected):
    swarm = Swarm(plane, 3)
    swarm.restart(make_walkers(np.zeros((3, 2)), [1, 9, 5]))
    swarm.restart(swarm.walkers.take([0, 1, 2, 2]))
    swarm.mark_dead(swarm.walkers.scores == 9)
    swarm.n_walkers = size
    assert swarm.walkers.scores.tolist() == expected


def test_restart_revives_walkers_and_clears_diagnostics(plane):
    swarm = Swarm(plane, 4, rng=0)
    swarm.step()
    swarm.mark_dead(np.ones(4, bool))
    swarm.restart(swarm.walkers)
    assert swarm.walkers.running.all()
    assert swarm.walkers.selection is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_walkers": 0}, "n_walkers"),
        ({"n_walkers": 2.5}, "n_walkers"),
        ({"n_walkers": 10**12}, "at most"),
        ({"horizon": -1}, "horizon"),
        ({"horizon": float("nan")}, "horizon"),
        ({"reward_exponent": np.inf}, "reward_exponent"),
        ({"distance_exponent": np.nan}, "distance_exponent"),
        ({"critic": lambda walkers: np.ones((64, 1))}, r"critic returned shape \(64, 1\)"),
        ({"critic": lambda walkers: -np.ones(64)}, "critic.*negative"),
        ({"critic": lambda walkers: np.full(64, np.nan)}, "critic.*NaN"),
        ({"distance": np.subtract}, "distance returned shape"),
        ({"policy": lambda *_: (np.zeros((3, 2)), 1)}, "3 actions for 64"),
        ({"policy": lambda *_: np.zeros((64, 2))}, "actions and their repeats"),
    ],
)
def test_invalid_argument_is_named(plane, options, message):
    with pytest.raises(InputError, match=message):
        Swarm(plane, **options).step()


@pytest.mark.parametrize("repeats", [-1, 0, 0.5, np.array([1, 0])])
def test_invalid_repeats_are_rejected(plane, repeats):
    swarm = Swarm(plane, 2, policy=lambda *_: (np.zeros((2, 2)), repeats))
    with pytest.raises(InputError, match="repeats"):
        swarm.step()


def test_invalid_environment_or_outcome_is_rejected(plane):
    with pytest.raises(InputError, match=r"takes an fmc\.Environment"):
        Swarm("CartPole-v1")
    swarm = Swarm(plane, 4)
    move = swarm.propose()
    with pytest.raises(InputError, match=r"rewards of shape \(4, 1\)"):
        swarm.absorb(move, plane.step(*move)._replace(rewards=np.zeros((4, 1))))
