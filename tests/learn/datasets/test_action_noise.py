from itertools import groupby

import numpy as np
import pytest
from gymnasium.spaces import Discrete

from fmc.learn.datasets.action_noise import NoisyActor

POLICY_ACTION = -1


def sample_actions(noise, step_count):
    actor = NoisyActor(lambda _: POLICY_ACTION, noise, Discrete(10**6), seed=0)
    return np.array([actor(None) for _ in range(step_count)])


@pytest.mark.parametrize(("noise", "tolerance"), [(0, 0), (0.3, 0.03), (1, 0)])
def test_noise_is_the_fraction_of_random_steps(noise, tolerance):
    fraction = np.mean(sample_actions(noise, 50_000) != POLICY_ACTION)
    assert fraction == pytest.approx(noise, abs=tolerance)


def test_random_actions_are_repeated_eight_times_on_average():
    run_lengths = [len(list(run)) for _, run in groupby(sample_actions(1, 10_000))]
    assert np.mean(run_lengths) == pytest.approx(8, abs=0.5)


def test_generator_of_the_action_space_is_not_advanced():
    space = Discrete(10**6, seed=0)
    NoisyActor(None, 1, space, seed=0)(None)
    assert space.sample() == Discrete(10**6, seed=0).sample()
