"""The start-up time of commands, of first calls and of the dashboard."""

from dashboard import measure_startup_seconds

from interface_features.measurement import (
    PLOTTING_MODULE,
    Measurement,
    Size,
    time_command,
    time_imports,
    time_python,
)

REPETITIONS = 5
PLAY_REPETITIONS = 2


def measure_startup(size):
    if size is Size.LARGE:
        return
    seconds = min(time_command("--help") for _ in range(REPETITIONS))
    yield Measurement("fmc --help", seconds, time_imports("typer.rich_utils"), "Typer")

    arguments = "lambda x: x @ x + x[0] * x[1], bounds=[(-5, 5)] * 3, rng=0"
    fmc_code = f"import fmc; fmc.minimize({arguments})"
    scipy_code = f"import scipy.optimize; scipy.optimize.differential_evolution({arguments})"
    time_python("-c", fmc_code)  # fills Numba's cache
    cached_seconds = min(time_python("-c", fmc_code) for _ in range(REPETITIONS))
    scipy_seconds = min(time_python("-c", scipy_code) for _ in range(REPETITIONS))
    yield Measurement(
        "first minimize, cached", cached_seconds, scipy_seconds, "SciPy's differential evolution"
    )
    seconds = time_python("-c", fmc_code, NUMBA_CACHE_DIR="empty_minimize_cache")
    yield Measurement("first minimize, compiling", seconds, cached_seconds, "cached kernels")

    command_line = "play Zaxxon --horizon 100 --workers 1"
    cached_seconds = min(time_command(command_line) for _ in range(PLAY_REPETITIONS))
    seconds = time_command(command_line, NUMBA_CACHE_DIR="empty_play_cache")
    yield Measurement("first play, compiling", seconds, cached_seconds, "cached kernels")


def measure_dashboard(size):
    argument_lists = [["Rosenbrock", "--dim", size.select_value("2", "100")]]
    if size is Size.SMALL:
        argument_lists.append(["Zaxxon"])
    for arguments in argument_lists:
        seconds = measure_startup_seconds(*arguments)
        baseline = time_imports("panel", PLOTTING_MODULE)
        yield Measurement(f"first render, {arguments[0]}", seconds, baseline, "imports")
