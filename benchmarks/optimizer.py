"""Measure the optimizer's overhead, its parallel speedup and its success on a cluster."""

import resource
import sys
import time
from contextlib import suppress

import ioh
import numpy as np
from bbob import FUNCTION_COUNT, RunFinished
from bbob_peers import get_solver

import fmc
from fmc.envs.problems import create_problem, rosenbrock

OVERHEAD_BUDGET = 20_000


def measure_overhead():
    """Time full runs on every BBOB function at D = 10, and subtract the objective's time."""
    fmc.minimize(rosenbrock, bounds=[(-5, 5)] * 10)  # loads the compiled kernels
    for name in ("fmc", "pycma", "modcma"):
        overhead = 0.0
        for function in range(1, FUNCTION_COUNT + 1):
            objective = ioh.get_problem(function, 1, 10)
            times = []

            def evaluate_timed(x, objective=objective, times=times):
                start = time.perf_counter()
                if len(times) == OVERHEAD_BUDGET:
                    raise RunFinished
                value = objective(x)
                times.append(time.perf_counter() - start)
                return value

            start = time.perf_counter()
            with suppress(RunFinished):
                for seed in range(1000):
                    get_solver(name)(evaluate_timed, 10, OVERHEAD_BUDGET, seed)
            overhead += time.perf_counter() - start - sum(times)
        print(f"{name}: {overhead / FUNCTION_COUNT / OVERHEAD_BUDGET * 1e6:.1f} µs per evaluation")


def measure_large_dimension():
    """Measure the time per evaluation and the peak memory with 1,000 variables."""

    def rugged_rosenbrock(x):
        return rosenbrock(x) + 50 * np.sin(9 * np.cumsum(x)).sum()

    for label, without in (("with descent", ()), ("without descent", ("descent",))):
        start = time.perf_counter()
        fmc.minimize(
            rugged_rosenbrock, bounds=[(-5, 5)] * 1000, max_evals=100_000, without=without, rng=0
        )
        microseconds = (time.perf_counter() - start) * 10
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"D = 1,000, {label}: {microseconds:.0f} µs per evaluation in all, peak {peak:.0f} MB"
        )


def measure_speedup():
    """Compare two workers with one, on an objective that takes 50 ms."""

    def slow_rosenbrock(x):
        time.sleep(0.05)
        return rosenbrock(x)

    for dim in (5, 10):
        seconds = []
        for count in (1, 2):
            start = time.perf_counter()
            fmc.minimize(
                slow_rosenbrock, bounds=[(-5, 5)] * dim, max_evals=600, workers=count, rng=0
            )
            seconds.append(time.perf_counter() - start)
        print(f"D = {dim}, 50 ms objective: two workers are {seconds[0] / seconds[1]:.2f}× one")


def measure_cluster_success():
    """Count the runs that find the global minimum of the 13-atom Lennard-Jones cluster."""
    atoms = create_problem("Lennard-Jones")
    options = {"bounds": atoms.bounds, "max_evals": 200_000, "target": atoms.minimum + 1e-6}
    runs = [fmc.minimize(atoms.fun, vectorized=True, rng=seed, **options) for seed in range(20)]
    found = sorted(run.nfev for run in runs if run.fun <= options["target"])
    print(f"13 atoms: found in {len(found)} of 20 runs, after {found} evaluations")


MEASUREMENTS = {
    "large": measure_large_dimension,
    "overhead": measure_overhead,
    "workers": measure_speedup,
    "cluster": measure_cluster_success,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or MEASUREMENTS:
        MEASUREMENTS[name]()
