import numpy as np
import pytest
from gymnasium import spaces

import fmc
from fmc.planning.controllers.icem import sample_colored_noise


@pytest.mark.parametrize("beta", [0, 1.3, 2.5])
def test_noise_has_unit_variance_and_a_spectral_slope_of_minus_beta(beta):
    noise = sample_colored_noise(np.random.default_rng(0), beta, (400, 64, 2))
    power = (np.abs(np.fft.rfft(noise, axis=1)) ** 2).mean(axis=(0, 2))
    slope, _ = np.polyfit(np.log(np.arange(1, 32)), np.log(power[1:32]), 1)
    assert slope == pytest.approx(-beta, abs=0.05)
    assert noise.var() == pytest.approx(1, abs=0.02)


def test_first_action_is_near_the_optimum_of_a_linear_quadratic_problem():
    def step(states, actions):
        after = states + actions
        return after, -(after**2 + actions**2).sum(axis=1), False

    cost_to_go = 0
    for _ in range(3):  # the Riccati recursion
        gain = (1 + cost_to_go) / (2 + cost_to_go)
        cost_to_go = gain
    start = np.array([1.0, -0.5])
    simulator = fmc.Simulator(step, start, spaces.Box(-1, 1, (2,)), batched=True)
    action = fmc.Planner(simulator, 30_000, depth=3, algorithm="icem", rng=0).act(start)
    np.testing.assert_allclose(action, -gain * start, atol=0.1)


def test_integer_actions_reach_their_optimum():
    def step(states, actions):
        return states, -np.abs(actions - [3, 0]).sum(axis=1), False

    simulator = fmc.Simulator(step, np.zeros(1), spaces.MultiDiscrete([5, 5]), batched=True)
    episode = fmc.plan(simulator, algorithm="icem", horizon=2, budget=2000, rng=0)
    assert episode.actions.tolist() == [[3, 0], [3, 0]]
