"""Measure the simulator steps per second of `fmc.plan`, against a plain `env.step` loop."""

import argparse
from time import perf_counter

import gymnasium
import numpy as np
from markdown_table import print_header, print_row
from timing import compute_step_rate, plan_with_timeline

import fmc

BATCHED_TASK = "batched-numpy"
HORIZONS_AND_BUDGETS = {
    "CartPole-v1": (500, 200_000),
    "Pendulum-v1": (200, 100_000),
    "HalfCheetah-v5": (40, 40_000),
    "Hopper-v5": (30, 30_000),
    BATCHED_TASK: (500, 5_000_000),
}
WARM_UP_STEP_COUNT = 2  # the first search steps load the compiled kernels
TARGET_POSITION = 5


def measure_plan_rate(env, horizon, budget):
    """Return the planned episode, and the simulator steps per second of its search."""
    episode, timeline = plan_with_timeline(env, horizon=horizon, budget=budget, rng=0)
    return episode, compute_step_rate(timeline, WARM_UP_STEP_COUNT)


def measure_step_loop_rate(episode, step_count):
    """Replay `episode` for about `step_count` steps, and return the rate without the resets."""
    env = gymnasium.make(episode.env_id)
    actions = episode.actions.tolist() if episode.actions.ndim == 1 else list(episode.actions)
    repetition_count = step_count // len(actions)
    seconds = 0
    for _ in range(repetition_count):
        env.reset(seed=episode.seed)
        start_time = perf_counter()
        for action in actions:
            env.step(action)
        seconds += perf_counter() - start_time
    return repetition_count * len(actions) / seconds


def step_points(states, actions):
    """Move a batch of points. The cost is the first coordinate's distance from the target."""
    states += actions
    return states, -np.abs(states[:, 0] - TARGET_POSITION), np.zeros(len(states), bool)


def measure_task(name):
    """Return the table row of one task."""
    horizon, budget = HORIZONS_AND_BUDGETS[name]
    if name == BATCHED_TASK:
        action_space = gymnasium.spaces.Box(-1, 1, (2,))
        simulator = fmc.Simulator(step_points, np.zeros(2), action_space, batched=True)
        _, plan_rate = measure_plan_rate(simulator, horizon, budget)
        return ["Batched NumPy", "", round(plan_rate), ""]
    episode, plan_rate = measure_plan_rate(name, horizon, budget)
    loop_rate = measure_step_loop_rate(episode, budget // 2)
    return [name, round(loop_rate), round(plan_rate), f"{plan_rate / loop_rate:.0%}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", choices=HORIZONS_AND_BUDGETS, help="default: all")
    names = parser.parse_args().tasks or HORIZONS_AND_BUDGETS
    print_header(["Simulator", "`env.step` loop, steps/s", "`plan`, steps/s", "Ratio"])
    for name in names:
        print_row(measure_task(name))


if __name__ == "__main__":
    main()
