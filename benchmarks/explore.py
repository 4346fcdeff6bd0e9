"""Measure the entropy and the coverage of `explore` against its two random baselines.

Usage: explore.py [TASK...]
"""

import sys
from typing import Any, NamedTuple

import gymnasium
import numpy as np

import fmc

HISTORY_KINDS = ("mixture", "held", "random")
TABLE_HEADER = """\
| Task | Seeds | Nats | Action repeat | No repeat | Bins | Action repeat | No repeat |
|---|--:|--:|--:|--:|--:|--:|--:|"""


class Task(NamedTuple):
    seed_count: int
    options: dict[str, Any]


class DownwardStart(gymnasium.Wrapper):
    """Resets a pendulum to its stable equilibrium."""

    def reset(self, **options: Any) -> tuple[np.ndarray, dict[str, Any]]:
        _, info = super().reset(**options)
        self.unwrapped.state = np.array([np.pi, 0.0])
        return self.unwrapped._get_obs(), info


def compute_angle_and_velocity(observations: np.ndarray) -> np.ndarray:
    cosines, sines, velocities = observations.T
    return np.column_stack([np.arctan2(sines, cosines), velocities])


TASKS = {
    "MountainCarContinuous": Task(
        seed_count=5, options={"env": "MountainCarContinuous-v0", "bins": (12, 11)}
    ),
    "Pendulum": Task(
        seed_count=5,
        options={
            "env": DownwardStart(gymnasium.make("Pendulum-v1")),
            "features": compute_angle_and_velocity,
            "bins": 8,
            "bounds": [(-np.pi, np.pi), (-8, 8)],
        },
    ),
    "Ant": Task(
        seed_count=1,
        options={
            "env": "Ant-v5",
            "env_kwargs": {"exclude_current_positions_from_observation": False},
            "features": [0, 1],
            "bins": 16,
            "bounds": (-12, 12),
            "horizon": 300,
            "epochs": 29,
            "budget": 2_000_000,
        },
    ),
}


def main() -> None:
    print(TABLE_HEADER)
    for name in sys.argv[1:] or TASKS:
        task = TASKS[name]
        mixtures = [fmc.explore(rng=seed, **task.options) for seed in range(task.seed_count)]
        histories = [[mixture.history(kind) for kind in HISTORY_KINDS] for mixture in mixtures]
        entropies, bin_counts = np.array(histories)[..., -1].mean(axis=0).T
        cells = [f"{value:.2f}" for value in entropies] + [f"{value:.0f}" for value in bin_counts]
        print(f"| {name} | {task.seed_count} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
