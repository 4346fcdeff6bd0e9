"""The `fmc minimize` command."""

import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

import typer

from fmc.cli.common import (
    INTERRUPTED_EXIT_CODE,
    CheckpointFile,
    Json,
    Overwrite,
    Report,
    Seed,
    Workers,
    open_progress_bar,
    parse_workers,
    print_result,
    write_output,
)
from fmc.utils.validation import InputError, validate_positive_int

DEFAULT_TIMEOUT = 600
REDRAW_INTERVAL = 0.1


def minimize(
    problem: Annotated[
        str,
        typer.Argument(
            help="A test problem such as Rastrigin; file.py:function; or a quoted command that "
            "takes the variables as arguments and prints a number."
        ),
    ],
    bounds: Annotated[
        list[str] | None,
        typer.Option(help="LOW:HIGH, once per variable. Add :int or :log, as in 1e-4:1:log."),
    ] = None,
    dim: Annotated[
        int | None, typer.Option(help="The number of variables that share one --bounds.")
    ] = None,
    x0: Annotated[str | None, typer.Option(help="The start, as in 1,2.5,3.")] = None,
    max_evals: Annotated[
        int | None,
        typer.Option(help="The limit on the evaluations.", show_default="1,000 per variable"),
    ] = None,
    max_time: Annotated[float | None, typer.Option(help="The time limit in seconds.")] = None,
    target: Annotated[float | None, typer.Option(help="Stop at this value or better.")] = None,
    maximize: Annotated[bool, typer.Option("--maximize", help="Find the maximum.")] = False,
    noisy: Annotated[
        bool, typer.Option("--noisy", help="Optimize the mean of a noisy function.")
    ] = False,
    batch_size: Annotated[
        int | None,
        typer.Option(help="Points per batch. With more than two workers, set it to their number."),
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            help="The seconds allowed for one run of a command.", show_default=str(DEFAULT_TIMEOUT)
        ),
    ] = None,
    log: Annotated[
        Path | None, typer.Option(help="Write every evaluation to this CSV file.")
    ] = None,
    warm_start: Annotated[
        Path | None, typer.Option(help="Start from the evaluations in this CSV file.")
    ] = None,
    checkpoint: CheckpointFile = None,
    report: Report = None,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Find the global minimum of a function or a program."""
    from fmc.optimize.checkpoint import read_outputs, record_output
    from fmc.optimize.minimize import EVALS_PER_VARIABLE, minimize
    from fmc.optimize.search_space import MAX_VARIABLES
    from fmc.storage.archive import check_writable
    from fmc.storage.checkpoint import Checkpoint, contains_path, is_file_unchanged

    if dim is not None:
        validate_positive_int("--dim", dim, MAX_VARIABLES)
    planned_paths: list[str] = []
    digests: dict[str, str] = {}
    if report:
        for option, path in (("--log", log), ("--warm-start", warm_start)):
            if path and path.expanduser().resolve() == report.expanduser().resolve():
                raise InputError(f"--report and {option} both name {report}.")
        if checkpoint and checkpoint.expanduser().exists():
            planned_paths, digests = read_outputs(checkpoint.expanduser())
        # A resumed run replaces its own report, or chooses another name if the file is not its own.
        check_writable(report, overwrite or contains_path(report, planned_paths))
    start = None
    if x0 is not None:
        start = _parse_numbers(re.split(r"[,\s]+", x0.strip("[]() ")), f"--x0 {x0}")
        if dim not in (None, len(start)):
            raise InputError(f"--dim is {dim}, but --x0 {x0} has {len(start)} variables.")
    dim = dim or (len(start) if start else None)
    variables = _parse_bounds(bounds or [], dim)
    if variables:
        dim = len(variables["bounds"])
    options = _resolve_objective(problem, dim, timeout) | variables
    if "bounds" not in options and start is None:
        raise InputError("Give --bounds LOW:HIGH for each variable, or --x0.")
    if workers is None and options.get("vectorized"):
        workers = "1"  # A test problem takes microseconds, so workers would only slow it down.
    expected_evals = max_evals
    if not max_evals and not max_time:
        expected_evals = EVALS_PER_VARIABLE * len(options.get("bounds") or start or [])

    with open_progress_bar("Minimizing") as draw:
        monitor = _ProgressMonitor(draw, expected_evals, max_time)
        result = minimize(
            x0=start,
            max_evals=max_evals,
            max_time=max_time,
            target=target,
            maximize=maximize,
            noisy=noisy,
            workers=parse_workers(workers),
            batch_size=batch_size,
            log=log,
            warm_start=warm_start,
            checkpoint=checkpoint and Checkpoint(checkpoint, [report]),
            callback=monitor if report or sys.stderr.isatty() else None,
            rng=seed,
            **options,
        )
    if not result.success:
        summary = f"{result.nfev:,} evaluations: {result.message}"
        if result.interrupted:
            print(f"Interrupted after {summary}", file=sys.stderr)
            raise typer.Exit(INTERRUPTED_EXIT_CODE)
        raise InputError(f"After {summary}")
    fields = dict(result) | {"minima": [minimum._asdict() for minimum in result.minima]}
    print_result(as_json, fields, _format_result(result))
    if report:
        from fmc.viz.reports.search import write_minimum_report

        write_report = partial(write_minimum_report, problem, result, monitor.improvements)
        overwrite = overwrite or is_file_unchanged(report.expanduser(), digests)
        written_path = write_output(report, write_report, overwrite)
        if checkpoint:
            record_output(Checkpoint(checkpoint), written_path)
    if "log_error" in result:
        raise InputError(result.log_error)
    if result.interrupted:
        raise typer.Exit(INTERRUPTED_EXIT_CODE)


@dataclass
class _ProgressMonitor:
    """The callback that updates the progress bar, and records `(nfev, fun)` at each improvement."""

    draw: Callable[[float, str], None]
    max_evals: int | None
    max_time: float | None
    improvements: list[tuple[int, float]] = field(default_factory=list)
    start_time: float = field(default_factory=monotonic)
    next_draw_time: float = REDRAW_INTERVAL

    def __call__(self, result: Any) -> None:
        if result.success and (not self.improvements or result.fun != self.improvements[-1][1]):
            self.improvements.append((result.nfev, result.fun))
        elapsed = monotonic() - self.start_time
        if elapsed > self.next_draw_time:
            fraction = max(
                elapsed / self.max_time if self.max_time else 0,
                result.nfev / self.max_evals if self.max_evals else 0,
            )
            self.draw(fraction, f"best {result.fun:.10g} after {result.nfev:,}")
            self.next_draw_time = elapsed + REDRAW_INTERVAL


def _format_result(result: Any) -> str:
    x = ", ".join(f"{value:.10g}" for value in result.x)
    counts = ", ".join(f"{name} {count:,}" for name, count in result.nfev_by_algorithm.items())
    return (
        f"fun = {result.fun:.12g}\nx = {x}\n{result.nfev:,} evaluations. {result.message}\n"
        f"Found by {result.algorithm}. Evaluations by algorithm: {counts}."
    )


def _resolve_objective(problem: str, dim: int | None, timeout: float | None) -> dict[str, Any]:
    """Return the arguments of `fmc.minimize` for a function, a test problem or a command."""
    from fmc.envs import problems
    from fmc.optimize.program import Program
    from fmc.utils.user_modules import parse_function_reference

    function = parse_function_reference(problem)
    if timeout is not None and (function or problems.find_problem_name(problem)):
        raise InputError("--timeout is for a command. A Python function cannot be stopped safely.")
    if function:
        return {"fun": function}
    is_executable = shutil.which(problem) is not None
    if problems.find_problem_name(problem) or (
        re.fullmatch(r"[\w-]+", problem) and not is_executable
    ):
        test_problem = problems.create_problem(problem, dim)
        return {"fun": test_problem.fun, "bounds": test_problem.bounds, "vectorized": True}
    if problem.endswith(".py") and Path(problem).is_file() and not is_executable:
        raise InputError(f'Write {problem}:FUNCTION, or "python {problem}" to run it.')
    return {"fun": Program(problem, DEFAULT_TIMEOUT if timeout is None else timeout)}


def _parse_bounds(bounds: list[str], dim: int | None) -> dict[str, Any]:
    """Return the arguments of `fmc.minimize` for the values of `--bounds`, if there are any."""
    pairs = []
    modifiers = []
    for text in bounds:
        parts = re.split(r"\s*[:,]\s*|\s+", text.lower().strip("[]() "))
        if len(parts) < 2 or not set(parts[2:]) <= {"int", "log"}:
            raise InputError(
                f"Write --bounds as LOW:HIGH, LOW:HIGH:int or LOW:HIGH:log, not {text}."
            )
        pairs.append(_parse_numbers(parts[:2], f"--bounds {text}"))
        modifiers.append(parts[2:])
    if not pairs:
        return {}
    if dim is not None and len(pairs) not in (1, dim):
        raise InputError(f"There are {dim} variables, but {len(pairs)} --bounds.")
    if dim is not None and len(pairs) == 1:
        pairs *= dim
        modifiers *= dim
    return {
        "bounds": pairs,
        "integrality": ["int" in words for words in modifiers],
        "log_scale": ["log" in words for words in modifiers],
    }


def _parse_numbers(words: list[str], source: str) -> list[float]:
    try:
        return [float(word) for word in words]
    except ValueError:
        raise InputError(f"Cannot read the numbers in {source}.") from None
