import numpy as np
import pytest
from gymnasium.spaces import Box

import fmc
from fmc import InputError, SwarmSearchConfig, Transition
from fmc.critics import Value
from fmc.selection import FmcCloning, NoCloning
from tests.engine_helpers import relativize_reference
from tests.environments import Corridor, Plane
from tests.planning.simulators import (
    CallCounter,
    Line,
    RewardlessConsole,
    UniformSelection,
    compute_manhattan_distance,
    make_combination_lock,
)


@pytest.mark.parametrize("seed", range(3))
def test_search_backtracks_beyond_a_delayed_death(corridor, seed):
    episode = fmc.plan(corridor, horizon=120, budget=6000, rng=seed)
    assert len(episode.actions) == 120
    assert episode.actions[20] == 0
    assert episode.score == episode.actions.sum() > 100


@pytest.mark.parametrize("budget", [1, 7, 59, 60, 61, 500])
@pytest.mark.parametrize("n_walkers", [None, 50])
def test_budget_limits_the_simulator_steps(budget, n_walkers):
    line = Line()
    episode = fmc.plan(line.simulator, horizon=60, budget=budget, n_walkers=n_walkers, rng=0)
    assert line.step_count - len(episode.actions) == episode.simulated <= budget


@pytest.mark.parametrize("budget", [1, 7, 59, 60, 61, 500])
@pytest.mark.parametrize("n_walkers", [None, 50])
def test_budget_limits_the_simulator_steps_with_delayed_deaths(corridor, budget, n_walkers):
    episode = fmc.plan(corridor, horizon=60, budget=budget, n_walkers=n_walkers, rng=0)
    assert corridor.calls - len(episode.actions) == episode.simulated <= budget


@pytest.mark.parametrize("budget", [12, 13, 150])
@pytest.mark.parametrize("algorithm", ["swarm", "icem", "rollout", "value_iteration"])
def test_each_algorithm_plays_the_horizon_within_the_budget(algorithm, budget):
    line = Line(is_discrete=algorithm != "icem")
    episode = fmc.plan(line.simulator, algorithm=algorithm, horizon=6, budget=budget, rng=0)
    assert episode.algorithm == algorithm
    assert len(episode.actions) == 6
    assert line.step_count - 6 == episode.simulated <= budget


@pytest.mark.parametrize("budget", range(57, 66))
def test_whole_budget_is_spent_without_a_horizon(plane, budget):
    assert fmc.plan(plane, budget=budget, n_walkers=8, rng=0).simulated == budget


def test_default_budget_is_30_steps_for_each_step_of_the_horizon(plane):
    episode = fmc.plan(plane, horizon=200, rng=0)
    assert 5400 < episode.simulated <= 6000
    assert episode.actions.shape == (200, 2)
    assert episode.score == pytest.approx(episode.actions[:, 0].sum())


def test_episode_with_only_negative_rewards_reaches_the_horizon():
    class CostlyPlane(Plane):
        def step(self, states, actions, repeats):
            outcome = super().step(states, actions, repeats)
            return outcome._replace(rewards=outcome.rewards - 2 * repeats)

    assert len(fmc.plan(CostlyPlane(), horizon=50, rng=0).actions) == 50


def test_early_termination_ranks_below_a_longer_unfinished_episode():
    def step(time, action):
        return time + 1, -1 if time == 2 else 1, time == 5 and action == 0

    assert fmc.plan(fmc.Simulator(step, 0, actions=2), budget=500, rng=0).score > 50


def test_callback_stops_the_search(plane):
    episode = fmc.plan(plane, horizon=1000, rng=0, callback=lambda progress: progress.played >= 30)
    assert 30 <= len(episode.actions) < 100


def test_critic_biases_the_actions(plane):
    def prefer_second_feature(walkers):
        return fmc.relativize(walkers.observations[:, 1]) ** 4

    baseline = fmc.plan(plane, horizon=100, rng=0)
    biased = fmc.plan(plane, horizon=100, critic=prefer_second_feature, rng=0)
    assert biased.actions[:, 1].sum() > baseline.actions[:, 1].sum() + 10


def test_policy_or_value_function_finds_a_reward_that_the_default_search_misses():
    def get_score(**options):
        return fmc.plan(make_combination_lock(), horizon=40, budget=800, rng=0, **options).score

    assert get_score() == 0
    assert get_score(policy=lambda observations: np.ones(len(observations), int)) == 100
    assert get_score(critic=Value(lambda observations: observations[:, 0])) == 100


@pytest.mark.parametrize(
    "options",
    [
        {"n_walkers": 7},
        {"distance": lambda observations, others: np.abs(observations[:, 1] - others[:, 1])},
        {"critic": lambda walkers: np.where(walkers.observations[:, 1] > 0, 1.0, 0.0)},
        {"critic": Value(lambda observations: observations[:, 1])},
        {"selection": NoCloning()},
        {"selection": UniformSelection(growth=2)},
        {"reward_exponent": 0.5},
        {"distance_exponent": 3},
        {"textbook": True},
        {"islands": 2},
    ],
    ids=lambda options: next(iter(options)),
)
def test_each_argument_changes_the_result(plane, options):
    baseline = fmc.plan(plane, horizon=25, rng=0)
    episode = fmc.plan(plane, horizon=25, rng=0, **options)
    assert episode.algorithm == "swarm"
    assert episode.simulated <= 750
    assert episode.score != baseline.score


def test_reward_exponent_weighs_each_objective():
    class TwoObjectivePlane(Plane):
        def reset(self):
            return super().reset()._replace(rewards=np.zeros((1, 2)))

        def step(self, states, actions, repeats):
            outcome = super().step(states, actions, repeats)
            return outcome._replace(rewards=outcome.states - states)

    def get_second_objective(exponents):
        episode = fmc.plan(TwoObjectivePlane(), horizon=60, reward_exponent=exponents, rng=0)
        return episode.actions[:, 1].sum()

    assert get_second_objective((1, 4)) > 10 > -10 > get_second_objective((1, -4))
    with pytest.raises(InputError, match="reward_exponent"):
        get_second_objective((1, 2, 3))


@pytest.mark.parametrize("algorithm", ["swarm", "icem", "rollout"])
def test_box_with_two_axes_keeps_its_shape(algorithm):
    class MatrixActions:
        action_space = Box(-1, 1, (2, 3))

        def reset(self):
            return Transition(np.zeros((1, 1)), np.zeros((1, 1)), np.zeros(1))

        def step(self, states, actions, repeats):
            return Transition(states, states, actions[:, 1, 2] * repeats)

    episode = fmc.plan(MatrixActions(), algorithm=algorithm, horizon=5, budget=300, rng=0)
    assert episode.actions.shape == (5, 2, 3)
    assert episode.score == pytest.approx(episode.actions[:, 1, 2].sum())
    assert episode.score > 2


def test_value_iteration_calls_the_critic_and_the_distance():
    critic = CallCounter(lambda walkers: np.ones(len(walkers)))
    distance = CallCounter(compute_manhattan_distance)
    options = {"algorithm": "value_iteration", "critic": critic, "distance": distance}
    fmc.plan(Line().simulator, horizon=3, rng=0, **options)
    assert critic.call_count == distance.call_count > 0


def test_policy_may_return_a_repeat_for_each_walker():
    def propose_actions(walkers, rng):
        return rng.integers(0, 2, len(walkers)), rng.integers(1, 3, len(walkers))

    episode = fmc.plan("CartPole-v1", horizon=100, budget=1000, policy=propose_actions, rng=0)
    assert episode.simulated <= 1000
    assert episode.score == len(episode.actions) > 30


def test_textbook_follows_the_published_formulas_with_a_constant_population(plane):
    sizes = []

    def check_step(progress):
        moved = progress.swarm.moved
        selection = moved.selection
        sizes.append(len(moved))
        if moved.done.all():
            return
        distances = np.linalg.norm(
            moved.observations - moved.observations[selection.companions], axis=1
        )
        virtual_rewards = relativize_reference(moved.scores) * relativize_reference(distances)
        gains = (virtual_rewards[selection.rivals] - virtual_rewards) / virtual_rewards
        assert selection.rule == "FmcCloning"
        np.testing.assert_allclose(selection.virtual_rewards, virtual_rewards)
        np.testing.assert_allclose(selection.clone_probs, np.clip(gains, 0, 1), atol=1e-9)
        is_kept = selection.sources == np.arange(len(moved))
        assert (is_kept | (selection.sources == selection.rivals)).all()

    fmc.plan(plane, horizon=30, budget=500, textbook=True, callback=check_step, rng=0)
    assert sizes == [16] * 31  # the search restarts at the horizon, with 20 steps of budget left


@pytest.mark.parametrize(
    ("environment", "options", "expected_rules"),
    [
        (Corridor(), {"horizon": 60, "budget": 1200}, {"FmcCloning", "restart"}),
        (Corridor(), {"horizon": 10, "budget": 1000}, {"MaskSelection"}),
        (Plane(), {"horizon": 9, "critic": Value(lambda o: o[:, 1])}, {"TruncationSelection"}),
        (Plane(), {"horizon": 9, "selection": UniformSelection()}, {"UniformSelection"}),
        (RewardlessConsole(), {"horizon": 400, "budget": 3200}, {"NicheSelection", "NoCloning"}),
    ],
)
def test_diagnostics_describe_the_selection_that_was_applied(environment, options, expected_rules):
    rules = set()

    def check_step(progress):
        swarm = progress.swarm
        selection = swarm.moved.selection
        rules.add(selection.rule)
        assert len(selection.clone_probs) == len(swarm.moved)
        assert (selection.rule == "restart") == (len(selection.sources) == 0)
        if swarm.walkers.selection is not None:  # otherwise walkers were restored or injected since
            np.testing.assert_array_equal(swarm.walkers.nodes, swarm.moved.nodes[selection.sources])

    fmc.plan(environment, callback=check_step, rng=0, **options)
    assert rules >= expected_rules


def test_replay_detects_an_impure_simulator():
    class ImpurePlane(Plane):
        noise = np.random.default_rng(0)

        def step(self, states, actions, repeats):
            return super().step(states, actions + self.noise.random(actions.shape), repeats)

    with pytest.raises(InputError, match="replay scored"):
        fmc.plan(ImpurePlane(), horizon=20, rng=0)


@pytest.mark.parametrize("name", ["budget", "horizon", "n_walkers", "workers", "islands"])
@pytest.mark.parametrize("value", [0, -3])
def test_invalid_count_is_refused_by_name(plane, name, value):
    with pytest.raises(InputError, match=f"{name} .* not {value}"):
        fmc.plan(plane, **{name: value})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "mcts"}, "algorithm must be"),
        ({"rng": "seed"}, "rng must be"),
        ({"callback": 3}, "callback must be"),
        ({"critic": 3}, "critic must be"),
        ({"selection": FmcCloning}, "selection must be"),
        ({"reward_exponent": np.nan}, "reward_exponent must be"),
        ({"distance_exponent": "1"}, "distance_exponent must be"),
        ({"config": {}}, "config must be"),
        ({"textbook": 1}, "textbook must be"),
        ({"textbook": True, "config": SwarmSearchConfig()}, "cannot use config"),
        ({"textbook": True, "selection": NoCloning()}, "cannot use selection"),
        ({"textbook": True, "cells": np.floor}, "cannot use cells"),
        ({"textbook": True, "n_walkers": 500}, "n_walkers=500"),
        ({"algorithm": "icem", "islands": 2}, "cannot use islands"),
        ({"algorithm": "icem", "policy": lambda walkers, rng: None}, "A policy must return"),
    ],
)
def test_invalid_argument_is_refused_by_name(plane, options, message):
    with pytest.raises(InputError, match=message):
        fmc.plan(plane, horizon=5, **options)
