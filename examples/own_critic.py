"""Guide the search with a custom critic, which keeps Seaquest's submarine deep."""

import numpy as np

import fmc

DEPTH_ADDRESS = 97  # the byte of RAM that holds the submarine's depth


def compute_depth_weights(walkers):
    """Return a weight for each walker, which multiplies its virtual reward."""
    return fmc.relativize(walkers.observations[:, DEPTH_ADDRESS]) ** 3


def measure_mean_depth(critic):
    episode = fmc.plan("Seaquest", horizon=300, budget=2000, critic=critic, rng=0)
    return np.mean([moment.observation[DEPTH_ADDRESS] for moment in episode.replay(obs_type="ram")])


default_depth = measure_mean_depth(None)
guided_depth = measure_mean_depth(compute_depth_weights)
print(f"Mean depth: {default_depth:.0f} by default, {guided_depth:.0f} with the critic")
assert guided_depth > default_depth
