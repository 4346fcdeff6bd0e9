"""Run solvers on the 24 noiseless BBOB functions, and store the targets reached by budget."""

import argparse
import csv
import itertools
from contextlib import suppress
from multiprocessing import Pool
from pathlib import Path

import ioh
import numpy as np
from bbob_peers import get_solver

RESULTS = Path(__file__).parent / "results/bbob.csv"
FUNCTION_COUNT = 24
TARGETS = np.logspace(2, -8, 51)
BUDGETS = [10, 25, 50, 100, 125, 250, 500, 1000, 2000]  # times the dimension


class RunFinished(Exception):
    """Raised by the objective at the final target, or at the end of the budget."""


def measure_target_fractions(name, function, instance, dim, budget):
    """Return the fraction of the targets that one run has reached at each budget."""
    problem = ioh.get_problem(function, instance, dim)
    optimum = problem.optimum.y
    gaps = []

    def evaluate_point(x):
        value = problem(x)
        gaps.append(value - optimum)
        if gaps[-1] <= TARGETS[-1] or len(gaps) >= budget * dim:
            raise RunFinished
        return value

    with suppress(RunFinished), np.errstate(all="ignore"):
        for restart in itertools.count():
            get_solver(name)(
                evaluate_point, dim, budget * dim, 10_000 * restart + 100 * instance + function
            )
    best = np.fmin.accumulate(gaps)
    return [np.mean(best[: b * dim][-1] <= TARGETS) for b in BUDGETS if b <= budget]


def store_row(path, row):
    """Add `row` to the CSV file, replacing any row with the same dimension and solver."""
    rows = list(csv.reader(path.read_text().splitlines()))[1:] if path.exists() else []
    rows = [old for old in rows if old[:2] != row[:2]] + [row]
    with path.open("w") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["dim", "solver", "instances", *BUDGETS])
        writer.writerows(sorted(rows, key=lambda row: (int(row[0]), row[1])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solvers", nargs="+", help="fmc, fmc-no-PART, or a name in bbob_peers.py")
    parser.add_argument("--dims", type=int, nargs="+", default=[5, 10, 20])
    parser.add_argument("--instances", type=int, nargs=2, default=[1, 5], metavar=("FIRST", "LAST"))
    parser.add_argument("--budget", type=int, default=2000, help="times the dimension")
    parser.add_argument("--by-function", action="store_true")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--results", type=Path, default=RESULTS)
    options = parser.parse_args()
    first, last = options.instances
    with Pool(options.jobs) as pool:
        for name, dim in itertools.product(options.solvers, options.dims):
            runs = itertools.product(
                [name],
                range(1, FUNCTION_COUNT + 1),
                range(first, last + 1),
                [dim],
                [options.budget],
            )
            table = np.reshape(
                pool.starmap(measure_target_fractions, runs, 1),
                (FUNCTION_COUNT, last + 1 - first, -1),
            ).mean(1)
            for function, reached in enumerate(table if options.by_function else [], 1):
                print(f"f{function:<2}", *(f"{share:.2f}" for share in reached))
            row = [str(dim), name, f"{first}-{last}", *(f"{s:.3f}" for s in table.mean(0))]
            print(*row, flush=True)
            store_row(options.results, row)
