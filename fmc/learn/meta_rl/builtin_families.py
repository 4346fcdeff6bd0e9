"""The two benchmark task families."""

import numpy as np
from gymnasium.spaces import Box

from fmc.learn.meta_rl.family import Family
from fmc.utils.types import Array

_HORIZON = 20
_TASK_COUNT = 100
_TRAINING_TASK_COUNT = 80

_ROBOT_MAX_STEP = 0.1
_ROBOT_GOAL_RADIUS = 0.2
_ROBOT_OUTSIDE_RADIUS = 0.75
_ROBOT_GRID_SIZE = 181  # one goal per degree

_CART_SPEED_DECAY = 0.9
_CART_ACCELERATION = 0.25
_CART_TIME_STEP = 0.1
_CART_SPEED_TOLERANCE = 0.1
_CART_GRID_SIZE = 201


def point_robot() -> Family:
    """Create the sparse 2D navigation family of PEARL (Rakelly et al., arXiv 1903.08254).

    The state is a position, and the task is a goal on the upper unit half circle. The reward is
    1 minus the distance to the goal where that distance is at most 0.2, and 0 elsewhere.

    Returns:
        A family with 80 `training` goals, 20 `held_out` goals, and 20 `outside` goals at
        radius 0.75.
    """
    training_angles, held_out_angles = _split_range(0, np.pi)
    held_out_goals = _to_unit_vectors(held_out_angles)
    return Family(
        "point-robot",
        start=np.zeros(2),
        actions=Box(-_ROBOT_MAX_STEP, _ROBOT_MAX_STEP, (2,), np.float64),
        horizon=_HORIZON,
        move=_move_robot,
        reward=_compute_sparse_goal_reward,
        tasks={
            "training": _to_unit_vectors(training_angles),
            "held_out": held_out_goals,
            "outside": _ROBOT_OUTSIDE_RADIUS * held_out_goals,
        },
        dense=_compute_dense_goal_reward,
        grid=_to_unit_vectors(np.linspace(0, np.pi, _ROBOT_GRID_SIZE)),
        depth=1,
    )


def target_speed() -> Family:
    """Create a family in which a cart with linear drag must hold an unknown speed.

    The state is `(position, speed)`, and the reward is the negative absolute speed error.

    Returns:
        A family with 80 `training` and 20 `held_out` speeds between -1 and 1, and 20 `outside`
        speeds with magnitudes between 1 and 1.5.
    """
    training_speeds, held_out_speeds = _split_range(-1, 1)
    return Family(
        "target-speed",
        start=np.zeros(2),
        actions=Box(-1, 1, (1,), np.float64),
        horizon=_HORIZON,
        move=_move_cart,
        reward=_compute_speed_reward,
        tasks={
            "training": training_speeds,
            "held_out": held_out_speeds,
            "outside": held_out_speeds / 2 + np.sign(held_out_speeds),
        },
        success=-_CART_SPEED_TOLERANCE,
        grid=np.linspace(-1, 1, _CART_GRID_SIZE),
        depth=2,
    )


BUILTIN_FAMILIES = {"point-robot": point_robot, "target-speed": target_speed}


def _split_range(low: float, high: float) -> tuple[Array, Array]:
    """Return a fixed random split of evenly spaced values into training and held-out values."""
    values = np.random.default_rng(0).permutation(np.linspace(low, high, _TASK_COUNT))
    return values[:_TRAINING_TASK_COUNT], values[_TRAINING_TASK_COUNT:]


def _to_unit_vectors(angles: Array) -> Array:
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _move_robot(positions: Array, actions: Array) -> Array:
    return positions + np.clip(actions, -_ROBOT_MAX_STEP, _ROBOT_MAX_STEP)


def _compute_dense_goal_reward(goals: Array, positions: Array, actions: Array) -> Array:
    return 1 - np.hypot(*(positions - goals).T)


def _compute_sparse_goal_reward(goals: Array, positions: Array, actions: Array) -> Array:
    rewards = _compute_dense_goal_reward(goals, positions, actions)
    return np.where(rewards >= 1 - _ROBOT_GOAL_RADIUS, rewards, 0.0)


def _move_cart(states: Array, forces: Array) -> Array:
    speeds = _CART_SPEED_DECAY * states[:, 1] + _CART_ACCELERATION * np.clip(forces[:, 0], -1, 1)
    return np.stack([states[:, 0] + _CART_TIME_STEP * speeds, speeds], axis=1)


def _compute_speed_reward(target_speeds: Array, states: Array, forces: Array) -> Array:
    return -np.abs(states[:, 1] - target_speeds[:, 0])
