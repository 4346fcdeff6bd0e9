import numpy as np
import pytest

import fmc
from fmc.behavior.rollouts import RolloutRunner
from fmc.budget import SimulationBudget
from fmc.spec import describe_environment
from fmc.tree import Path


def create_runner(environment, budget):
    spec = describe_environment(environment)
    return RolloutRunner(environment, spec, 10, budget, np.random.default_rng(0))


def test_rollout_is_truncated_where_the_episode_ends():
    simulator = fmc.Simulator(lambda count, action: (count + 1, 2.0, count == 2), 0, 2)
    budget = SimulationBudget()
    path = Path(np.array([1, 0]), np.array([2, 5]), from_start=True)
    rollout = create_runner(simulator, budget).run_path(path)
    assert rollout.episode.actions.tolist() == [1, 1, 0]
    assert rollout.observations.ravel().tolist() == [1, 2, 3]
    assert rollout.episode.score == 6
    assert budget.spent == 3


def test_random_rollout_repeats_actions_up_to_the_horizon(plane):
    rollout = create_runner(plane, SimulationBudget()).run_random_actions((4, 4))
    assert rollout.path.steps.tolist() == [4, 4, 2]
    np.testing.assert_allclose(rollout.observations, rollout.episode.actions.cumsum(0), atol=1e-6)


def test_random_rollout_uses_legal_actions_and_charges_their_sampling():
    simulator = fmc.Simulator(lambda total, action: (total + action, 0.0, False), 1, lambda s: [s])
    budget = SimulationBudget()
    rollout = create_runner(simulator, budget).run_random_actions((1, 1))
    assert rollout.observations[-1, 0] == 2**10
    assert budget.spent == 20


def test_restoring_a_state_charges_moves_and_replay_costs(plane):
    plane.replay_costs = lambda states: 10 * states[:, 0].astype(int)
    budget = SimulationBudget()
    path = Path(np.ones((2, 2)), np.array([2, 3]), from_start=True)
    state = create_runner(plane, budget).restore_end_state(path)
    assert state.observations == pytest.approx(np.array([[5, 5]]))
    assert state.rewards.tolist() == [0]
    assert budget.spent == 2 + 20 + 3
