import numpy as np
import pytest

import fmc
from fmc.planning.controllers.rollout import RolloutController, shift_sequence
from fmc.planning.controllers.sequence_evaluator import SequenceEvaluator
from tests.planning.simulators import Line, make_controller_config, make_decision


def test_shift_drops_the_first_action_and_repeats_the_last():
    assert shift_sequence(np.array([1, 2, 3]), 4).tolist() == [2, 3, 3, 3]


def test_evaluator_returns_exact_sums_and_minus_infinity_beyond_the_budget():
    simulator = Line().simulator
    decision = make_decision(simulator, budget=5)
    evaluator = SequenceEvaluator(make_controller_config(simulator))
    evaluated = evaluator.evaluate_sequences(decision, np.array([[4, 4], [3, 4], [4, 2]]))
    assert evaluated.returns.tolist() == [-15, -17, -np.inf]
    assert decision.budget.spent == 4


def test_depth_determines_whether_a_delayed_reward_is_found():
    def step(state, action):
        time, first_action = state
        first_action = action if time == 0 else first_action
        reward = {(0, 0): 1.0, (3, 1): 10.0}.get((time, first_action), 0.0)
        return (time + 1, first_action), reward, False

    simulator = fmc.Simulator(step, (0, 0), 2)
    for depth, expected_action in ((3, 0), (4, 1)):
        controller = RolloutController(make_controller_config(simulator, depth))
        assert controller.select_action(make_decision(simulator, 100)).action == [expected_action]


@pytest.mark.parametrize(
    ("algorithm", "is_stochastic"), [("rollout", False), ("rollout", True), ("swarm", True)]
)
def test_replayed_sequences_contain_only_legal_actions(algorithm, is_stochastic):
    noise = np.random.default_rng(0)

    def list_legal_actions(position):
        return [1, 2] if position % 2 else [3, 4]

    def step(position, action):
        assert action in list_legal_actions(position)
        offset = int(noise.integers(2)) if is_stochastic else 0
        return position + action + offset, action, False

    simulator = fmc.Simulator(step, 0, list_legal_actions)
    planner = fmc.Planner(simulator, 200, algorithm=algorithm, depth=4, rng=0)
    assert planner.act(0) in (3, 4)
    assert np.isfinite(list(planner.values(0).values())).all()
