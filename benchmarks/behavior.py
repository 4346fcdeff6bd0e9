"""Measure the cost of a large distance matrix, and the escape rate of novelty search in a maze."""

import resource
import runpy
from pathlib import Path
from time import perf_counter

import numpy as np

import fmc
from fmc.behavior.critics import BehaviorNovelty

RUN_COUNT = 1000
STEP_COUNT = 1000
FEATURE_COUNT = 20
SEED_COUNT = 10


def measure_distance_matrix(rng: np.random.Generator) -> None:
    runs = [
        rng.normal(size=FEATURE_COUNT)
        + 0.1 * rng.normal(size=(STEP_COUNT, FEATURE_COUNT)).cumsum(axis=0)
        for _ in range(RUN_COUNT)
    ]
    start_time = perf_counter()
    fmc.BehaviorSpace(rng=0).fit(runs).distances(runs)
    seconds = perf_counter() - start_time
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Distance matrix: {seconds:.1f} s including the fit, {peak_megabytes:.0f} MB")


def measure_escape_rates(rng: np.random.Generator) -> None:
    maze = runpy.run_path(str(Path(__file__).parent.parent / "examples/maze.py"))
    space = fmc.BehaviorSpace(4, rng=0).fit([rng.uniform(-10, 10, (2000, 2))])
    # Each seed needs a new critic, because a critic accumulates an archive.
    option_factories = {
        "textbook": lambda: {"textbook": True},
        "default": dict,
        "final": lambda: {"critic": BehaviorNovelty("final")},
        "gaussian": lambda: {"critic": BehaviorNovelty("gaussian")},
        "supervector": lambda: {"critic": BehaviorNovelty(space)},
    }
    for name, create_options in option_factories.items():
        scores = [
            fmc.plan(maze["MAZE"], rng=seed, **create_options(), **maze["PLAN_OPTIONS"]).score
            for seed in range(SEED_COUNT)
        ]
        escape_count = np.count_nonzero(np.array(scores) > maze["ESCAPE_SCORE"])
        print(f"{name}: escapes the local optimum in {escape_count} of {SEED_COUNT} seeds")


def main() -> None:
    rng = np.random.default_rng(0)
    measure_distance_matrix(rng)
    measure_escape_rates(rng)


if __name__ == "__main__":
    main()
