import pickle

import numpy as np
import pytest

from fmc import Simulator
from fmc.envs import Gym, Tallied
from tests.envs.helpers import LineEnv, step_walker


def step_line(position, action):
    position += 2 * action - 1
    return position, position, False


@pytest.mark.parametrize("adapter", ["gym", "simulator"])
def test_tally_is_summed_over_every_step_of_a_move(adapter):
    environment = Gym(LineEnv()) if adapter == "gym" else Simulator(step_line, 0, actions=2)
    tallied = Tallied(environment, np.square)
    assert tallied.reset().rewards.tolist() == [[0, 0]]
    states = tallied.reset().states.repeat(2)
    transition = tallied.step(states, np.array([1, 0]), np.array([3, 2]))
    assert transition.rewards.tolist() == [[1 + 2 + 3, 1 + 4 + 9], [-1 - 2, 1 + 4]]


def test_only_the_last_observation_is_tallied_if_restores_cost_steps():
    simulator = Simulator(step_line, 0, actions=2)
    simulator.replay_costs = np.ones_like
    tallied = Tallied(simulator, np.square)
    assert step_walker(tallied, tallied.reset().states, 1, 3).rewards.tolist() == [[6, 3 * 9]]


def test_attributes_other_than_play_are_forwarded_after_pickling():
    tallied = pickle.loads(pickle.dumps(Tallied(Simulator(step_line, 0, actions=2), np.square)))
    assert tallied.action_space.n == 2
    assert tallied.tallies == 1
    assert hasattr(tallied.environment, "play")
    assert not hasattr(tallied, "play")
