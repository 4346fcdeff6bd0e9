import numpy as np
import pytest

from fmc.learn.meta_rl.training_data import EPISODES_PER_TASK, TransitionBuffer
from tests.learn.helpers import create_line_family

FAMILY = create_line_family()
TASKS = np.array([[-3.0], [2.0]])


@pytest.fixture
def buffer():
    return TransitionBuffer(FAMILY, TASKS, np.random.default_rng(0))


def test_episodes_follow_the_dynamics_and_range_from_planned_to_random(buffer):
    states = buffer.states.reshape(len(TASKS), EPISODES_PER_TASK, FAMILY.horizon)
    actions = buffer.actions.reshape(states.shape)
    np.testing.assert_array_equal(states, actions.cumsum(axis=2))
    np.testing.assert_array_equal(states[:, 0, -1], TASKS[:, 0])
    assert not np.ptp(actions[:, -1], axis=1).any()


def test_samples_are_labeled_with_the_rewards_of_the_requested_task(buffer):
    task_indices = np.array([1, 0, 1])
    contexts, mask = buffer.sample_contexts(task_indices)
    targets = buffer.sample_targets(task_indices)
    tasks = TASKS[task_indices]
    np.testing.assert_array_equal(contexts.rewards, -abs(contexts.states[..., 0] - tasks))
    np.testing.assert_array_equal(targets.rewards[..., 1], -abs(targets.states[..., 0] - tasks))
    assert mask.any(axis=1).all()
    assert contexts.rewards[mask].all()
