import numpy as np

import fmc
from fmc.planning.controllers.sequence_evaluator import SequenceEvaluator
from fmc.planning.controllers.sequential_halving import run_sequential_halving, select_finalists
from fmc.spec import describe_environment
from tests.planning.simulators import Line, make_controller_config, make_decision


def test_each_round_halves_the_arms_and_the_best_arm_wins():
    noise = np.random.default_rng(0)
    means = np.array([0, 1, 2, 7, 3, 4, 5, 6])
    sample_counts = np.zeros(8, int)

    def step(states, actions):
        np.add.at(sample_counts, actions, 1)
        return states, means[actions] + noise.normal(size=len(actions)), False

    simulator = fmc.Simulator(step, np.zeros(1), 8, batched=True)
    evaluator = SequenceEvaluator(make_controller_config(simulator))
    decision = make_decision(simulator, budget=640)
    assert run_sequential_halving(evaluator, decision, np.arange(8)[:, None]) == [3]
    # The rounds spend 320 steps on 8 arms, 160 on 4, and 160 on 2.
    assert sample_counts[np.argsort(means)].tolist() == [40] * 4 + [80] * 2 + [160] * 2


def test_finalists_hold_the_best_sequence_for_each_first_action():
    ranked = np.array([[3, 4], [3, 2], [2, 3], [2, 2]])
    finalists = select_finalists(ranked, describe_environment(Line().simulator)).tolist()
    assert finalists[0] == [3, 4]
    assert sorted(finalists) == [[2, 3], [3, 4], [4, 4]]
