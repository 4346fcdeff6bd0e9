"""Task families, environments and networks that the tests of `fmc.learn` share."""

from pathlib import Path

import numpy as np
from gymnasium.spaces import Discrete

from fmc import learn

FIXTURES = Path(__file__).parent.parent / "fixtures"
ROBOT = learn.point_robot()
GOALS = ROBOT.tasks["held_out"]
POSTERIOR_TYPES = ["grid", "learned"]


class OpaqueTask:
    """A point robot task that exposes only `reset` and `step`, and counts the steps."""

    def __init__(self, goal):
        task = learn.Task(ROBOT, goal)
        self.step_count = 0

        def step(action):
            self.step_count += 1
            return task.step(action)

        self.step = step
        self.reset = lambda seed: task.reset(seed=seed)


def create_robot_posterior(posterior_type):
    if posterior_type == "grid":
        return learn.GridPosterior(ROBOT)
    return learn.LearnedPosterior.load(FIXTURES / "posterior-v1.npz", ROBOT)


def record_goal_context(goal):
    """Return the transitions of one episode that was planned with knowledge of `goal`."""
    adapter = learn.Adapter(learn.GridPosterior(ROBOT), rng=0)
    return adapter.play(OpaqueTask(goal), guess=goal).transitions


def create_line_family(**overrides):
    """Return a family with discrete actions, whose task is a target position on a line."""
    fields = {
        "name": "line",
        "start": [0],
        "actions": Discrete(3, start=-1),
        "horizon": 8,
        "move": lambda states, actions: states + actions[:, None],
        "reward": lambda targets, states, actions: -abs(states - targets)[:, 0],
        "tasks": {"training": np.linspace(-4, 4, 33), "held_out": [-3, 2]},
        "success": -0.5,
        "depth": 1,
    }
    return learn.Family(**fields | overrides)


def create_dropout_network():
    from torch import nn

    return nn.Sequential(nn.Linear(4, 8), nn.Dropout(), nn.ReLU(), nn.Linear(8, 2))


def balance_pole(observation):
    return int(observation[2] + observation[3] > 0)
