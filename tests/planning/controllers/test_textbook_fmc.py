import numpy as np
import pytest

from fmc.planning.controllers.textbook_fmc import TextbookFmcController
from tests.planning.simulators import Line, make_controller_config, make_decision


@pytest.mark.parametrize("is_discrete", [True, False])
def test_action_is_the_mode_or_the_mean_of_the_first_actions(is_discrete):
    simulator = Line(is_discrete).simulator
    controller = TextbookFmcController(make_controller_config(simulator, depth=3))
    [action] = controller.select_action(make_decision(simulator, 90)).action
    swarm = controller.swarm
    first_actions = [swarm.path(swarm.walkers, index).actions[0] for index in range(30)]
    expected = np.bincount(first_actions).argmax() if is_discrete else np.mean(first_actions)
    assert action == pytest.approx(expected)
    assert (swarm.n_steps, swarm.n_walkers, swarm.elite) == (3, 30, False)


def test_values_are_the_best_returns_within_the_depth():
    simulator = Line().simulator
    controller = TextbookFmcController(make_controller_config(simulator, depth=2))
    values = controller.estimate_action_values(make_decision(simulator, 90), np.array([2, 3, 4]))
    assert values.tolist() == [-17, -17, -15]
