"""Escape a deceptive maze with novelty search. The reward leads into a U-shaped wall."""

import numpy as np
from gymnasium.spaces import Box

import fmc
from fmc.behavior.critics import BehaviorNovelty

GOAL = np.array([0.0, 8.0])
GOAL_RADIUS = 1
SPEED = 0.45
PLAN_OPTIONS = {"horizon": 300, "budget": 12_000}
ESCAPE_SCORE = 6  # the highest score inside the U is 3.7


def step(positions, actions):
    """Move a batch of points. The reward is the decrease in the distance to the goal."""
    targets = np.clip(positions + SPEED * actions, -10, 10)
    x = np.abs(targets[:, 0])
    y = targets[:, 1]
    hits_top_wall = (x < 4) & (abs(y - 4) < 0.3)
    hits_side_wall = (abs(x - 4) < 0.3) & (y > -2) & (y < 4.3)
    next_positions = np.where((hits_top_wall | hits_side_wall)[:, None], positions, targets)
    distances = np.linalg.norm(positions - GOAL, axis=1)
    next_distances = np.linalg.norm(next_positions - GOAL, axis=1)
    return next_positions, distances - next_distances, next_distances < GOAL_RADIUS


MAZE = fmc.Simulator(step, np.zeros(2), Box(-1, 1, (2,)), batched=True)

if __name__ == "__main__":
    textbook = fmc.plan(MAZE, textbook=True, rng=0, **PLAN_OPTIONS)
    novelty = fmc.plan(MAZE, critic=BehaviorNovelty("final"), rng=0, **PLAN_OPTIONS)
    print(f"Distance gained: textbook {textbook.score:.1f}, with novelty {novelty.score:.1f}")
