import numpy as np
import pytest

from fmc import learn


def test_point_robot_reward_is_sparse_and_its_planning_reward_is_dense():
    family = learn.point_robot()
    arguments = (np.array([[1, 0], [1, 0]]), np.array([[0.81, 0], [0.79, 0]]), None)
    assert family.reward(*arguments) == pytest.approx([0.81, 0])
    assert family.planning_reward(*arguments) == pytest.approx([0.81, 0.79])


def test_cart_has_drag_and_a_bounded_force():
    state = learn.target_speed().move(np.array([[0.0, 1.0]]), np.array([[5.0]]))
    assert state[0] == pytest.approx([0.115, 1.15])


@pytest.mark.parametrize("create_family", [learn.point_robot, learn.target_speed])
def test_task_sets_are_disjoint(create_family):
    tasks = create_family().tasks
    assert [len(rows) for rows in tasks.values()] == [80, 20, 20]
    assert len(np.unique(np.vstack(list(tasks.values())), axis=0)) == 120
