import numpy as np
import pytest

import fmc
from fmc import Transition
from fmc.planning.controllers.value_iteration import TabularModel


def solve_mdp(probabilities, rewards, depth, discount):
    """Return exact action values for `(states, actions, states)` transition probabilities."""
    action_values = np.zeros_like(rewards)
    for _ in range(depth):
        action_values = rewards + discount * probabilities @ action_values.max(axis=1)
    return action_values


@pytest.fixture(scope="module")
def mdp():
    rng = np.random.default_rng(0)
    return rng.multinomial(10, [0.25] * 4, size=(4, 2)), rng.normal(size=(4, 2))


@pytest.mark.parametrize("depth", [1, 2, 30])
def test_model_matches_dynamic_programming(mdp, depth):
    counts, rewards = mdp
    sources, actions, targets = np.indices(counts.shape).reshape(3, -1).repeat(counts.ravel(), 1)
    model = TabularModel()
    dead = np.zeros(len(sources), bool)
    outcome = Transition(targets, targets[:, None], rewards[sources, actions], dead)
    model.add_transitions(sources[:, None], actions, outcome)
    values = model.compute_action_values(2, depth, 0.9)
    indices = model.get_state_indices(np.arange(4)[:, None])
    np.testing.assert_allclose(values[indices], solve_mdp(counts / 10, rewards, depth, 0.9))


def test_terminal_state_has_no_value_and_an_untried_action_is_nan():
    model = TabularModel()
    state = np.zeros((1, 1))
    outcome = Transition(state, state, np.array([2.0]), np.array([True]))
    model.add_transitions(state, np.array([1]), outcome)
    np.testing.assert_array_equal(model.compute_action_values(2, 5, 1), [[np.nan, 2]])


def test_sampled_values_converge_to_the_exact_values(mdp):
    counts, rewards = mdp
    noise = np.random.default_rng(1)

    def step(states, actions):
        after = noise.multinomial(1, counts[states[:, 0], actions] / 10).argmax(axis=1)
        return after[:, None], rewards[states[:, 0], actions], False

    start = np.zeros(1, int)
    planner = fmc.Planner(fmc.Simulator(step, start, 2, batched=True), 10_000, depth=4, rng=0)
    expected = solve_mdp(counts / 10, rewards, 4, 0.999)[0]
    np.testing.assert_allclose(list(planner.values(start).values()), expected, atol=0.1)
    assert planner.algorithm == "value_iteration"
