from dataclasses import replace

import numpy as np
import pytest

import fmc
from fmc.behavior.binning import Binning, FeatureExtractor
from fmc.behavior.entropy_reward import EntropyRewardEnvironment, select_repeat_range
from fmc.behavior.weights import compute_state_distribution
from fmc.spec import describe_environment


def step_counter(count, action):
    return count + 1, np.nan if action else 100.0, False


def test_reward_sums_negative_log_probabilities_and_preserves_faults():
    simulator = fmc.Simulator(step_counter, 0, 2)
    extractor = FeatureExtractor(None, simulator.reset().observations)
    binning = Binning(extractor, np.array([4]), np.array([[-0.5, 3.5]]))
    distribution = compute_state_distribution([np.array([[0], [0], [0], [1]])], np.ones(1))
    spec = describe_environment(simulator)
    environment = EntropyRewardEnvironment(simulator, spec, binning, distribution)
    states = environment.reset().states.repeat(2, axis=0)
    outcome = environment.step(states, np.array([0, 1]), np.array([2, 2]))
    expected = np.log(1.001 / 0.251) + np.log(1.001 / 0.001)
    np.testing.assert_allclose(outcome.rewards, [expected, np.nan])


@pytest.mark.parametrize(
    ("repeat_range", "feature_count", "expected"),
    [((1, 1), 2, (1, 1)), ((3, 9), 2, (3, 9)), ((1, 5), 2, (4, 14)), ((1, 5), 20, (2, 7))],
)
def test_repeat_range_depends_on_spec(plane, repeat_range, feature_count, expected):
    spec = describe_environment(plane)
    spec = replace(spec, action_repeat_range=repeat_range, feature_count=feature_count)
    assert select_repeat_range(spec) == expected
