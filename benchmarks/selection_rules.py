"""Measure which algorithm and which selection rules produce the scores of the README's tasks.

For each task, the table gives the algorithm of a default run and the percentage of its search
steps that each rule decided, pooled over the seeds:

    FmcCloning           the random cloning of Fractal Monte Carlo
    NicheSelection       deterministic resampling with fitness sharing
    MaskSelection        breadth-first search: every viable walker is kept
    TruncationSelection  the best quarter is kept
    NoCloning            a step of a Go-Explore exploration
    restart              backtracking, or the end of a Go-Explore exploration

A dash means that no search step had a swarm, as under iCEM. The last columns repeat the run with
`selection=fmc.selection.FmcCloning()`, which replaces the three deterministic rules and selects
the swarm algorithm, but leaves backtracking and Go-Explore enabled. Scores are means, with ranges.
"""

import argparse
from collections import Counter
from functools import partial
from multiprocessing import Pool
from statistics import fmean

from atari import STANDARD_HORIZON
from control import (
    MUJOCO_BUDGET,
    MUJOCO_EPISODE_STEPS,
    ClosedLoopTask,
    OpenLoopTask,
    format_algorithms,
)
from markdown_table import print_header, print_row

import fmc

DEFAULT_GAMES = ["MsPacman", "Seaquest", "Qbert"]
GYMNASIUM_IDS = ["CartPole-v1", "MountainCar-v0", "Taxi", "Acrobot-v1"]
GYMNASIUM_BUDGET = 200_000
SUITE_NAMES = ["atari", "gymnasium", "hopper"]


def create_tasks(options):
    """Return the tasks of `options.suites`. Hopper runs under both `plan` and `Planner`."""
    hopper_steps = options.hopper_steps
    suites = {
        "atari": [OpenLoopTask(game, None, options.horizon) for game in options.games],
        "gymnasium": [OpenLoopTask(env_id, options.budget) for env_id in GYMNASIUM_IDS],
        "hopper": [
            OpenLoopTask("Hopper-v5", MUJOCO_BUDGET * hopper_steps, hopper_steps),
            ClosedLoopTask("Hopper-v5", MUJOCO_BUDGET, hopper_steps),
        ],
    }
    return [task for name in options.suites for task in suites[name]]


def run_and_count_rules(task, seed):
    """Return the result of a default run, and the number of search steps for each rule."""
    rule_counts = Counter()
    if isinstance(task, ClosedLoopTask):  # a `Planner` has no callback
        return task.run_episode(seed), rule_counts

    def count_rule(progress):
        if progress.swarm is not None:
            rule_counts[progress.swarm.moved.selection.rule] += 1

    return task.run_episode(seed, callback=count_rule), rule_counts


def format_rule_percentages(rule_counts):
    """Return the percentage of `FmcCloning`, and a list of those of the other rules."""
    total = rule_counts.total()
    if total == 0:
        return ["–", "–"]
    other_rules = [
        f"{rule} {count / total:.1%}"
        for rule, count in rule_counts.most_common()
        if rule != "FmcCloning"
    ]
    return [f"{rule_counts['FmcCloning'] / total:.1%}", ", ".join(other_rules) or "none"]


def format_scores(results):
    scores = [result.score for result in results]
    return f"{fmean(scores):,.1f} ({min(scores):,.0f} to {max(scores):,.0f})"


def measure_task(pool, task, seeds):
    """Run `task` with the default and with `FmcCloning`, and return its table row."""
    # Both batches are queued at once, so that no worker idles between them.
    default_job = pool.map_async(partial(run_and_count_rules, task), seeds, chunksize=1)
    run_with_cloning = partial(task.run_episode, selection=fmc.selection.FmcCloning())
    cloning_results = pool.map(run_with_cloning, seeds, chunksize=1)
    default_results, counts_by_seed = zip(*default_job.get(), strict=True)
    entry_point = "Planner" if isinstance(task, ClosedLoopTask) else "plan"
    return [
        f"{task.env_id}, `{entry_point}`",
        format_algorithms(default_results),
        *format_rule_percentages(sum(counts_by_seed, Counter())),
        format_scores(default_results),
        format_scores(cloning_results),
        format_algorithms(cloning_results),
    ]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--suites", nargs="+", choices=SUITE_NAMES, default=SUITE_NAMES, help="default: all"
    )
    parser.add_argument("--games", nargs="+", default=DEFAULT_GAMES, help="default: %(default)s")
    for name, default, description in [
        ("--horizon", STANDARD_HORIZON, "Atari frames to play, with 30 simulated for each"),
        ("--budget", GYMNASIUM_BUDGET, "simulator steps for each episode of the gymnasium suite"),
        ("--hopper-steps", MUJOCO_EPISODE_STEPS, "steps to play, with 1,000 simulated for each"),
        ("--seeds", 3, "episodes for each task and selection"),
    ]:
        parser.add_argument(
            name, type=int, default=default, help=f"{description} (default: {default})"
        )
    parser.add_argument("--jobs", type=int, help="parallel episodes (default: one for each core)")
    options = parser.parse_args()
    titles = [
        "Task",
        "Algorithm",
        "Steps decided by `FmcCloning`",
        "Steps decided by other rules",
        "Default score",
        "Score with `FmcCloning`",
        "Algorithm with `FmcCloning`",
    ]
    print_header(titles, text_column_count=4)
    with Pool(options.jobs) as pool:
        for task in create_tasks(options):
            print_row(measure_task(pool, task, range(options.seeds)))


if __name__ == "__main__":
    main()
