"""Collect a dataset, clone its policy, probe the network, and plan with the probe as a critic.

Acrobot gives a reward of -1 per step until its tip reaches the target height, which takes at least
about 70 steps. A planner with one step of lookahead sees equal rewards for all actions, so it needs
the probe's estimate of the return to rank them.
"""

import os
from dataclasses import replace
from tempfile import TemporaryDirectory

import gymnasium

import fmc
from fmc import learn

DATASET_ID = "acrobot/noisy-v0"


def run_episode(critic: fmc.Critic | None, seed: int) -> float:
    env = gymnasium.make("Acrobot-v1", max_episode_steps=300)
    env.reset(seed=seed)
    planner = fmc.Planner(env, budget=20, depth=1, critic=critic, rng=seed)
    score = 0.0
    while True:
        _, reward, terminated, truncated, _ = env.step(planner.act())
        score += float(reward)
        if terminated or truncated:
            return score


with TemporaryDirectory() as dataset_directory:
    os.environ["MINARI_DATASETS_PATH"] = dataset_directory  # omit this line to keep the dataset
    learn.collect("Acrobot-v1", DATASET_ID, episodes=12, noise=0.2, budget=10_000, rng=0)
    recording = learn.read_dataset(DATASET_ID)

network = learn.imitate(recording, rng=0)
best = learn.probe_layers(recording, network, rng=0).best
print(f"{best.layer} explains {best.quality['r2']:.0%} of the variance of the held-out returns")

critics = {
    "no critic": None,
    "probe": learn.probe_critic(best.probe, network, best.layer),
    "negated": learn.probe_critic(replace(best.probe, gain=-1), network, best.layer),
}
scores = {
    name: [run_episode(critic, seed) for seed in range(2)] for name, critic in critics.items()
}
for name, episode_scores in scores.items():
    print(f"{name:>10}: {episode_scores}")
assert sum(scores["probe"]) > sum(scores["no critic"])
