"""Plan 10 seconds of Ms. Pac-Man, and replay the actions in plain Gymnasium."""

import gymnasium

import fmc

episode = fmc.plan("MsPacman", horizon=600, budget=6000, rng=0)
print(f"{episode.score:.0f} points from {episode.simulated:,} simulated frames")

env = gymnasium.make(episode.env_id, **episode.env_kwargs)
env.reset(seed=episode.seed)
replayed_score = sum(env.step(action)[1] for action in episode.actions)
assert replayed_score == episode.score > 0
