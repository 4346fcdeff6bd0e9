"""Run a `Swarm` on a custom environment, and inject a state that the search would not find."""

import numpy as np
from gymnasium.spaces import Box

import fmc

GLOBAL_MAXIMUM = np.array([40.0, 40.0])
STEP_COUNT = 50


def compute_heights(points):
    """Return a function with a local maximum of 1 at the origin, and a global maximum of 3."""
    local_peak = np.exp(-(points**2).sum(axis=1))
    global_peak = 3 * np.exp(-((points - GLOBAL_MAXIMUM) ** 2).sum(axis=1))
    return local_peak + global_peak


def create_transition(point):
    """Return a batch of one walker at `point`."""
    points = np.array([point], float)
    return fmc.Transition(states=points, observations=points, rewards=compute_heights(points))


class TwoPeakEnvironment:
    """The reward of a move is its gain in height, so a walker's cumulative reward is its height."""

    action_space = Box(-0.2, 0.2, (2,))

    def reset(self):
        return create_transition([1, 1])

    def step(self, states, actions, repeats):
        next_states = states + actions * repeats[:, None]
        rewards = compute_heights(next_states) - compute_heights(states)
        return fmc.Transition(next_states, next_states, rewards)


swarm = fmc.Swarm(TwoPeakEnvironment(), n_walkers=64, rng=0)
for _ in range(STEP_COUNT):
    swarm.step()
print(f"Best score before the injection: {swarm.best_score:.2f}")
assert swarm.best_score < 1.1

swarm.inject(create_transition(GLOBAL_MAXIMUM + 0.5))
for _ in range(STEP_COUNT):
    swarm.step()
print(f"Best score after the injection: {swarm.best_score:.2f}")
assert swarm.best_score > 2.9
