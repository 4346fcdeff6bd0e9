import numpy as np
import pytest

from fmc.critics import Omens
from fmc.critics.death_prediction import PREDICTED_DEATH_WEIGHT, SINGLE_INDICATOR_WEIGHT
from fmc.tree import START, Tree
from tests.engine_helpers import make_walkers

DELAY = 8
FATAL_VALUE = 9


def train_critic(fatal_times):
    """Return a function that weighs observations after 200 safe steps and the given deaths.

    Bytes 0 and 1 are `FATAL_VALUE` for three steps before each death. Byte 2 is a clock.
    """
    tree = Tree(lambda: np.empty(0, np.int64))
    critic = Omens(tree, np.zeros((1, 3), np.uint8), DELAY)

    def add_state(parent, time, observation, dead=False):
        nodes = tree.add_nodes(np.array([parent]), np.zeros(1, int), np.ones(1, int))
        observations = np.array([observation], np.uint8)
        [weight] = critic(make_walkers(observations, nodes=nodes, times=[time], dead=[dead]))
        return nodes[0], weight

    node = START
    for time in range(1, 201):
        node, _ = add_state(node, time, [0, 0, time])
        if time in fatal_times:
            branch = node
            for offset in range(1, 5):
                observation = [FATAL_VALUE, FATAL_VALUE, 250]
                branch, _ = add_state(branch, time + offset, observation, dead=offset == 4)
    return lambda observation: add_state(node, 201, observation)[1]


@pytest.mark.parametrize(
    ("observation", "expected"),
    [
        ([0, 0, 201], 1),
        ([0, 0, 250], 1),  # the clock keeps taking new values, so it is no indicator
        ([FATAL_VALUE, 0, 201], SINGLE_INDICATOR_WEIGHT),
        ([FATAL_VALUE, FATAL_VALUE, 201], PREDICTED_DEATH_WEIGHT),
    ],
)
def test_weight_depends_on_indicator_count(observation, expected):
    assert train_critic([50, 100])(observation) == expected


def test_single_death_creates_no_indicator():
    assert train_critic([50])([FATAL_VALUE, FATAL_VALUE, 201]) == 1
