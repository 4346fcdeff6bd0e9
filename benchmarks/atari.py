"""Run the Atari benchmark, and append one row for each run to a CSV file.

Runs that the file already contains are skipped, so an interrupted benchmark resumes. To measure
them again, give `--results` a new path. `fmc.plan` verifies every score by replay in Gymnasium.
"""

import argparse
import csv
import runpy
from multiprocessing import Pool
from pathlib import Path
from typing import NamedTuple

import fmc

BENCHMARK_DIRECTORY = Path(__file__).parent
RESULTS_PATH = BENCHMARK_DIRECTORY / "results/atari.csv"
PUBLISHED_SCORES_PATH = BENCHMARK_DIRECTORY / "reference/atari_published.csv"
MONTEZUMA_EXAMPLE_PATH = BENCHMARK_DIRECTORY.parent / "examples/montezuma.py"

SAMPLE_GAMES = ["Alien", "Asterix", "Centipede", "KungFuMaster", "MsPacman", "Seaquest"]
SEEDS = range(3)
STANDARD_HORIZON = 18_000
STANDARD_BUDGET = 540_000
TENFOLD_BUDGET = 10 * STANDARD_BUDGET
LONG_BUDGET = 5_000_000
ABLATION_HORIZON = 9000
ABLATION_BUDGET = 270_000


class Variant(NamedTuple):
    """The arguments of `fmc.plan` that differ from the defaults.

    Attributes:
        disabled_fields: The fields of `fmc.SwarmSearchConfig` that are false.
        reward_exponent: Replaces the default of 2.
        textbook: Whether to run the published algorithm.
        uses_example_cells: Whether Go-Explore uses the cell function of examples/montezuma.py.
    """

    disabled_fields: tuple[str, ...] = ()
    reward_exponent: float | None = None
    textbook: bool = False
    uses_example_cells: bool = False


# Two fields have no effect in Atari: `correlated_noise` needs vector actions, and
# `truncation_selection` needs floating-point observations or a value function.
ATARI_CONFIG_FIELDS = [
    "elitism",
    "action_branching",
    "duplicate_pruning",
    "adaptive_population",
    "breadth_first",
    "niche_selection",
    "autofire",
    "go_explore",
    "adaptive_action_repeat",
    "novelty_critic",
    "death_prediction",
    "backtracking",
]
ABLATIONS = {
    "textbook": Variant(textbook=True),
    **{f"no-{field}": Variant((field,)) for field in ATARI_CONFIG_FIELDS},
    "no-elitism+reward_exponent=1": Variant(("elitism",), reward_exponent=1),
    "no-duplicate_pruning+no-adaptive_population+no-breadth_first": Variant(
        ("duplicate_pruning", "adaptive_population", "breadth_first")
    ),
}
VARIANTS = {"default": Variant(), "example-cells": Variant(uses_example_cells=True), **ABLATIONS}


class Run(NamedTuple):
    """The key of one row of the results. `horizon` is 0 for an episode of unlimited length."""

    game: str
    variant: str = "default"
    horizon: int = STANDARD_HORIZON
    budget: int = STANDARD_BUDGET
    seed: int = 0


class Result(NamedTuple):
    """The score of a run, with the numbers of frames played and simulated."""

    score: int
    played: int
    simulated: int


def read_csv_rows(path):
    """Return the rows of a CSV file as dicts, or an empty list if the file does not exist."""
    if not path.exists():
        return []
    with path.open() as file:
        return list(csv.DictReader(file))


def load_results(path):
    """Return a dict from each `Run` in the CSV file to its `Result`."""
    results = {}
    for row in read_csv_rows(path):
        run = Run(row["game"], row["variant"], *(int(row[name]) for name in Run._fields[2:]))
        results[run] = Result(*(int(row[name]) for name in Result._fields))
    return results


SUITES = {
    "standard": [Run(row["game"]) for row in read_csv_rows(PUBLISHED_SCORES_PATH)],
    "long": [
        Run("MsPacman", horizon=0, budget=LONG_BUDGET),
        Run("MontezumaRevenge", "example-cells", horizon=0, budget=LONG_BUDGET),
        Run("MontezumaRevenge", horizon=0, budget=LONG_BUDGET),
    ],
    "tenfold": [Run(game, budget=TENFOLD_BUDGET) for game in SAMPLE_GAMES],
    "seeds": [Run(game, seed=seed) for seed in SEEDS for game in SAMPLE_GAMES],
    "ablations": [
        Run(game, variant, ABLATION_HORIZON, ABLATION_BUDGET)
        for variant in ["default", *ABLATIONS]
        for game in SAMPLE_GAMES
    ],
}


def build_plan_arguments(variant):
    arguments = {"textbook": variant.textbook}
    if variant.disabled_fields:
        arguments["config"] = fmc.SwarmSearchConfig(**dict.fromkeys(variant.disabled_fields, False))
    if variant.reward_exponent is not None:
        arguments["reward_exponent"] = variant.reward_exponent
    if variant.uses_example_cells:
        arguments["cells"] = runpy.run_path(MONTEZUMA_EXAMPLE_PATH)["compute_cells"]
    return arguments


def execute_run(run):
    """Plan one episode, and return its CSV row."""
    arguments = build_plan_arguments(VARIANTS[run.variant])
    horizon = run.horizon or None
    episode = fmc.plan(run.game, horizon=horizon, budget=run.budget, rng=run.seed, **arguments)
    if episode.interrupted:
        raise KeyboardInterrupt  # the score of a partial search must not be stored
    return [*run, *Result(round(episode.score), len(episode.actions), episode.simulated)]


def select_pending_runs(options):
    """Return the distinct runs that match `options` and have no stored result."""
    stored_results = load_results(options.results)
    runs = dict.fromkeys(run for suite in options.suites for run in SUITES[suite])
    return [
        run
        for run in runs
        if run not in stored_results
        and run.variant in options.variants
        and (not options.games or run.game in options.games)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--suites", nargs="+", choices=SUITES, default=list(SUITES), help="default: all"
    )
    parser.add_argument("--games", nargs="+", help="run only these games of the suites")
    parser.add_argument(
        "--variants",
        nargs="+",
        choices=VARIANTS,
        default=list(VARIANTS),
        metavar="VARIANT",
        help="run only these variants of the suites: %(choices)s",
    )
    parser.add_argument("--jobs", type=int, help="parallel runs (default: one for each core)")
    parser.add_argument("--results", type=Path, default=RESULTS_PATH, help="default: %(default)s")
    options = parser.parse_args()
    runs = select_pending_runs(options)
    print(f"{len(runs)} selected runs have no result in {options.results}.", flush=True)
    with Pool(options.jobs) as pool, options.results.open("a", buffering=1) as file:
        writer = csv.writer(file, lineterminator="\n")
        if file.tell() == 0:
            writer.writerow([*Run._fields, *Result._fields])
        for row in pool.imap_unordered(execute_run, runs):
            writer.writerow(row)
            print(*row, flush=True)


if __name__ == "__main__":
    main()
