"""Small environments that several test modules share."""

import numpy as np
from gymnasium.spaces import Box, Discrete

from fmc import Transition


class Plane:
    """A point in the plane. The reward is the displacement along x."""

    action_space = Box(-1, 1, (2,))

    def reset(self):
        return Transition(np.zeros((1, 2)), np.zeros((1, 2)), np.zeros(1))

    def step(self, states, actions, repeats):
        positions = states + actions * repeats[:, None]
        return Transition(positions, positions, positions[:, 0] - states[:, 0])


class Corridor:
    """Action 1 earns a point. At time 20 it earns 50, and causes a death `delay` steps later.

    A state is the time, the steps since the fatal action, and the sum of the actions. `calls`
    counts the simulated steps.
    """

    action_space = Discrete(2)

    def __init__(self, delay=12):
        self.delay = delay
        self.calls = 0

    def reset(self):
        return Transition(np.zeros((1, 3), int), np.zeros((1, 3)), np.zeros(1))

    def step(self, states, actions, repeats):
        states = states.copy()
        rewards = np.zeros(len(states))
        steps = np.zeros_like(repeats)
        for i, (state, repeat) in enumerate(zip(states, repeats, strict=True)):
            while steps[i] < repeat and state[1] <= self.delay:
                is_fatal = actions[i] == 1 and state[0] == 20
                rewards[i] += 50 if is_fatal else actions[i]
                state += [1, 1 if is_fatal or state[1] > 0 else 0, actions[i]]
                steps[i] += 1
        self.calls += steps.sum()
        dead = states[:, 1] > self.delay
        return Transition(states, states.astype(float), rewards, dead, dead, steps)
