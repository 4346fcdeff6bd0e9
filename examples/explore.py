"""Explore MountainCarContinuous without rewards, and compare the episodes of the mixture."""

import numpy as np

import fmc

mixture = fmc.explore("MountainCarContinuous-v0", bins=(12, 11), epochs=4, budget=12_000, rng=0)
baseline_entropies, _ = mixture.history("held")
print(f"Entropy of the mixture: {mixture.entropy:.2f} nats")
print(f"Entropy of random actions with action repeat: {baseline_entropies[-1]:.2f} nats")

runs = [[moment.observation for moment in episode.replay()] for episode in mixture.episodes]
space = fmc.BehaviorSpace(components=8, rng=0).fit(runs)
print("Behavior distances between the episodes:")
print(np.round(space.distances(runs), 1))
