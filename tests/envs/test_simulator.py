import numpy as np
import pytest

import fmc
from fmc import InputError, Simulator
from tests.envs.helpers import step_walker


def add_until_five(state, action):
    return state + action, action, state + action >= 5


@pytest.mark.parametrize("batched", [False, True])
def test_step_and_play_stop_at_the_end_of_the_episode(batched):
    simulator = Simulator(add_until_five, 0, actions=4, batched=batched)
    states = simulator.reset().states.repeat(2)
    stepped = simulator.step(states, np.array([1, 3]), np.array([3, 3]))
    played = simulator.play(states, np.array([[0, 1, 2], [3, 3, 3]]))
    for transition in (stepped, played):
        assert transition.states.tolist() == [3, 6]
        assert transition.rewards.tolist() == [3, 6]
        assert transition.steps.tolist() == [3, 2]
        assert transition.done.tolist() == [False, True]


@pytest.mark.parametrize("batched", [False, True])
def test_step_function_may_modify_its_state(batched):
    def step(state, action):
        state += np.asarray(action)[..., None]
        return state, -np.abs(state[..., 0] - 7), state[..., 0] == 7

    simulator = Simulator(step, np.zeros(1, int), actions=[-1, 1, 3], batched=batched)
    fmc.check_environment(simulator)
    assert fmc.plan(simulator, horizon=20, rng=0).actions.tolist() == [3, 3, 1]


def test_state_without_legal_actions_is_done():
    simulator = Simulator(lambda state, action: (state - 1, 0, False), 2, range)
    assert step_walker(simulator, simulator.reset().states, 0, 9).steps.tolist() == [2]
    assert simulator.at(0).done.tolist() == [True]


def test_non_numeric_states_are_observed_by_hash():
    simulator = Simulator(lambda state, action: (state + action, 0, False), "", ["a", "b"])
    states = simulator.reset().states.repeat(3)
    transition = simulator.step(states, np.array(["a", "a", "b"], object), np.ones(3, int))
    first, second, third = transition.observations[:, 0]
    assert first == second != third


def test_nan_reward_is_counted_as_a_fault():
    def step(state, action):
        return state + action, np.nan if action == 2 else action, False

    episode = fmc.plan(Simulator(step, 0, actions=3), horizon=30, rng=0)
    assert episode.faults > 0
    assert 2 not in episode.actions
    assert episode.score >= 28


def test_step_function_exception_propagates():
    with pytest.raises(ZeroDivisionError):
        fmc.plan(Simulator(lambda state, action: 1 / 0, 0, actions=2))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda state, action: state, "state, reward, done"),
        (lambda state, action: (state, [1, 2], False), "rewards of shape"),
    ],
)
def test_malformed_step_result_is_rejected(step, message):
    with pytest.raises(InputError, match=message):
        fmc.plan(Simulator(step, 0, actions=2))


@pytest.mark.parametrize("actions", [[], None, 0])
def test_invalid_actions_are_rejected(actions):
    with pytest.raises(InputError, match="actions must be"):
        Simulator(add_until_five, 0, actions)
