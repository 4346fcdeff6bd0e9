"""Score Gymnasium tasks with the default settings, and print the algorithm that ran for each.

Closed-loop tasks use `fmc.Planner`, with a budget for each decision, and are scored in the real
environment. Open-loop tasks use `fmc.plan`, with a budget for the whole episode.
"""

import argparse
from multiprocessing import Pool
from statistics import fmean
from typing import NamedTuple

import ale_py
import gymnasium
from markdown_table import print_header, print_row

import fmc

gymnasium.register_envs(ale_py)

MUJOCO_IDS = ["HalfCheetah-v5", "Hopper-v5", "Walker2d-v5"]
MUJOCO_EPISODE_STEPS = 300
MUJOCO_BUDGET = 1000
ATARI_EPISODE_STEPS = 400


class EpisodeResult(NamedTuple):
    """The return and length of an episode, and the algorithms that chose its actions."""

    score: float
    step_count: int
    algorithms: frozenset[str]


class ClosedLoopTask(NamedTuple):
    """A task for `fmc.Planner`. `sticky_probability` is given for Atari games only."""

    env_id: str
    budget: int
    max_episode_steps: int | None = None
    sticky_probability: float | None = None

    def describe_settings(self):
        settings = [f"{self.budget:,} per decision"]
        if self.max_episode_steps is not None:
            settings.append(f"{self.max_episode_steps} steps")
        if self.sticky_probability is not None:
            settings.append(f"{self.sticky_probability:.0%} sticky actions")
        return ", ".join(settings)

    def run_episode(self, seed, **planner_arguments):
        env_kwargs = {}
        if self.sticky_probability is not None:
            env_kwargs = {"repeat_action_probability": self.sticky_probability, "obs_type": "ram"}
        env = gymnasium.make(self.env_id, max_episode_steps=self.max_episode_steps, **env_kwargs)
        env.reset(seed=seed)
        planner = fmc.Planner(env, budget=self.budget, rng=seed, **planner_arguments)
        rewards = []
        algorithms = set()  # a `Planner` switches algorithm when its simulator mispredicts
        is_done = False
        while not is_done:
            _, reward, terminated, truncated, _ = env.step(planner.act())
            rewards.append(reward)
            algorithms.add(planner.algorithm)
            is_done = terminated or truncated
        assert planner.simulated <= self.budget * len(rewards)
        return EpisodeResult(sum(rewards), len(rewards), frozenset(algorithms))


class OpenLoopTask(NamedTuple):
    """A task for `fmc.plan`. None selects the default of `plan`."""

    env_id: str
    budget: int | None
    horizon: int | None = None

    def describe_settings(self):
        return f"{self.budget:,} per episode"

    def run_episode(self, seed, **plan_arguments):
        episode = fmc.plan(
            self.env_id, horizon=self.horizon, budget=self.budget, rng=seed, **plan_arguments
        )
        if episode.interrupted:
            raise KeyboardInterrupt  # the score of a partial search must not be reported
        return EpisodeResult(episode.score, len(episode.actions), frozenset([episode.algorithm]))


SUITES = {
    "classic": [
        ClosedLoopTask(env_id, 500) for env_id in ("CartPole-v1", "Pendulum-v1", "Acrobot-v1")
    ],
    "open": [
        OpenLoopTask("MountainCar-v0", 200_000),
        OpenLoopTask("MountainCarContinuous-v0", 200_000),
        OpenLoopTask("Taxi", 200_000),
        OpenLoopTask("LunarLander", 2_000_000),
    ],
    "lake": [ClosedLoopTask("FrozenLake-v1", 5000)],
    "mujoco": [
        ClosedLoopTask(env_id, MUJOCO_BUDGET, MUJOCO_EPISODE_STEPS) for env_id in MUJOCO_IDS
    ],
    "mujoco-half": [
        ClosedLoopTask(env_id, MUJOCO_BUDGET // 2, MUJOCO_EPISODE_STEPS) for env_id in MUJOCO_IDS
    ],
    "sticky": [
        ClosedLoopTask(f"ALE/{game}-v5", 50, ATARI_EPISODE_STEPS, sticky_probability)
        for game in ("MsPacman", "Qbert", "Boxing")
        for sticky_probability in (0, 0.25)
    ],
}


def format_algorithms(results):
    """Return the names of all algorithms that ran in the `EpisodeResult`s."""
    return ", ".join(sorted({name for result in results for name in result.algorithms}))


def format_row(task, results):
    scores = [result.score for result in results]
    step_counts = [result.step_count for result in results]
    return [
        task.env_id,
        task.describe_settings(),
        format_algorithms(results),
        f"{fmean(scores):.4g}",
        f"{min(scores):.4g} to {max(scores):.4g}",
        f"{min(step_counts)} to {max(step_counts)}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--seeds", type=int, default=5, help="episodes per task (default: 5)")
    parser.add_argument("--first-seed", type=int, default=0, help="default: 0")
    parser.add_argument("--jobs", type=int, help="parallel episodes (default: one for each core)")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    titles = ["Task", "Budget", "Algorithm", "Mean score", "Score range", "Episode length"]
    print_header(titles, text_column_count=3)
    with Pool(options.jobs) as pool:
        for suite in options.suites:
            for task in SUITES[suite]:
                print_row(format_row(task, pool.map(task.run_episode, seeds, chunksize=1)))


if __name__ == "__main__":
    main()
