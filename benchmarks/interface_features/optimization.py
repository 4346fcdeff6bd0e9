"""Minimization through `minimize`, `Optimizer` and the command line."""

import shlex
import subprocess
from statistics import fmean

import cma
import numpy as np
from timing import measure_seconds

import fmc
from fmc.envs.problems import create_problem
from interface_features.measurement import (
    PLOTTING_MODULE,
    WORKER_COUNT,
    Measurement,
    time_command,
    time_imports,
)

PROBLEM_NAME = "Styblinski-Tang"
PYCMA_SIGMA = 2
PROGRAM = "sh -c 'sleep 0.05; echo $0'"
PROGRAM_REPETITIONS = 20


def run_pycma(objective, dim, max_evals):
    """Restart pycma until it has made `max_evals` evaluations."""
    evaluation_count = 0
    while evaluation_count < max_evals:
        options = {
            "bounds": [-5, 5],
            "verbose": -9,
            "seed": evaluation_count + 1,
            "maxfevals": max_evals - evaluation_count,
        }
        _, strategy = cma.fmin2(objective, np.zeros(dim), PYCMA_SIGMA, options)
        evaluation_count += strategy.countevals


def run_ask_tell_loop(objective, bounds, max_evals):
    optimizer = fmc.Optimizer(bounds, rng=0)
    evaluation_count = 0
    while evaluation_count < max_evals:
        points = optimizer.ask()
        optimizer.tell(points, [objective(x) for x in points])
        evaluation_count += len(points)


def measure_minimize(size):
    dim = size.select_value(3, 30)
    max_evals = size.select_value(300, 300_000)
    base_problem = create_problem(PROBLEM_NAME, dim)
    bounds = base_problem.bounds

    def compute_objective(x):
        return base_problem.fun(x) + x[0] * x[1]

    baseline = measure_seconds(run_pycma, compute_objective, dim, max_evals)
    seconds = measure_seconds(
        fmc.minimize, compute_objective, bounds=bounds, max_evals=max_evals, rng=0
    )
    yield Measurement("minimize", seconds, baseline, "pycma")
    seconds = measure_seconds(run_ask_tell_loop, compute_objective, bounds, max_evals)
    yield Measurement("Optimizer", seconds, baseline, "pycma")

    command_line = f"minimize {PROBLEM_NAME} --dim {dim} --max-evals {max_evals} --overwrite"
    seconds = time_command(command_line)
    yield Measurement("fmc minimize", seconds, time_imports("cma") + baseline, "pycma")
    seconds = time_command(f"{command_line} --report report.html")
    import_seconds = time_imports("cma", PLOTTING_MODULE)
    yield Measurement("fmc minimize --report", seconds, import_seconds + baseline, "pycma")
    yield _measure_external_program(size.select_value(100, 2000))


def _measure_external_program(max_evals):
    program_seconds = fmean(
        measure_seconds(subprocess.check_output, shlex.split(PROGRAM))
        for _ in range(PROGRAM_REPETITIONS)
    )
    seconds = time_command(
        f'minimize "{PROGRAM}" --bounds 0:1 --dim 4 --max-evals {max_evals} '
        f"--workers {WORKER_COUNT}"
    )
    baseline = time_imports("scipy.optimize") + max_evals * program_seconds / WORKER_COUNT
    return Measurement(f"50 ms program, {WORKER_COUNT} workers", seconds, baseline, "program")
