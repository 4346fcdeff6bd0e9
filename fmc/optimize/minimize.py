"""Global minimization of a black-box function."""

import math
import os
import warnings
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from time import monotonic
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from fmc.optimize.callbacks import Callback
from fmc.optimize.checkpoint import MinimizeCheckpoint
from fmc.optimize.constraints import Constraints
from fmc.optimize.csv_log import CsvLogWriter, read_csv_log
from fmc.optimize.evaluation_log import parse_evaluations
from fmc.optimize.evaluator import CheckpointedEvaluator, Evaluator
from fmc.optimize.fixed_variables import build_fixed_result, find_fixed_point
from fmc.optimize.objective import Objective
from fmc.optimize.portfolio_options import PortfolioOptions
from fmc.optimize.scheduler import Scheduler, validate_batch_size
from fmc.optimize.scipy_protocol import accept_scipy_protocol
from fmc.optimize.search_loop import SearchLoop, TerminationCriteria
from fmc.optimize.search_space import SearchSpace
from fmc.parallel.workers import Workers
from fmc.protocols import Critic, Distance, Policy
from fmc.storage.checkpoint import Checkpoint, compute_checksum, contains_path
from fmc.utils.interrupts import InterruptHandler
from fmc.utils.types import Array, PathLike, Seed
from fmc.utils.validation import (
    InputError,
    resolve_rng,
    validate_callable,
    validate_flag,
    validate_number,
    validate_positive_int,
    validate_positive_number,
)

EVALS_PER_VARIABLE = 1000
FINITE_DIFFERENCE_NAMES = ("2-point", "3-point", "cs")
"""SciPy's values of `jac` for a function without a gradient."""
_USER_STACK_LEVEL = 3  # `minimize`, its decorator, and then the caller


@accept_scipy_protocol
def minimize(
    fun: Callable[..., Any],
    x0: Any = None,
    args: Any = (),
    *,
    bounds: Any = None,
    max_evals: int | None = None,
    max_time: float | None = None,
    target: float | None = None,
    jac: Callable[..., Any] | bool | None = None,
    constraints: Any = None,
    integrality: Any = None,
    log_scale: Any = None,
    maximize: bool = False,
    noisy: bool = False,
    vectorized: bool = False,
    workers: Workers | Executor | Callable[..., Any] = 1,
    batch_size: int | None = None,
    warm_start: tuple[Any, Any] | PathLike | None = None,
    log: PathLike | None = None,
    checkpoint: PathLike | Checkpoint | None = None,
    callback: Callable[[Any], object] | None = None,
    moves: Sequence[Policy] | None = None,
    without: Collection[str] = (),
    critic: Critic | None = None,
    distance: Distance | None = None,
    rng: Seed = None,
    hess: object = None,
    hessp: object = None,
) -> OptimizeResult:
    """Find the global minimum of `fun(x, *args)`.

    A portfolio shares the evaluations among BFGS, Brent-STEP, CMA-ES, basin hopping and a Fractal
    Monte Carlo swarm. The result reports which of them ran.

    As the `method` of `scipy.optimize.minimize`, it also takes `tol`, `maxiter`, `maxfev`, `maxfun`
    and `disp`, and calls `callback` as SciPy's solvers do.

    Args:
        fun: Returns a number. NaN and infinities mark failed evaluations.
        x0: The start. Default: the center of the bounds.
        args: Further arguments of `fun` and `jac`.
        bounds: (low, high) pairs or a `scipy.optimize.Bounds`. `fun` is called only within them.
        max_evals: The limit on the evaluations. Default: 1,000 per variable, unless `max_time` is
            set.
        max_time: The seconds after which no new evaluation starts.
        target: Stop at this value or a better one.
        jac: The gradient function; or true if `fun` returns the value and the gradient.
        constraints: Inequalities in SciPy's forms. `fun` is also called where they are violated.
        integrality: True for each integer variable.
        log_scale: True for each variable to search on a logarithmic scale.
        maximize: Find the maximum. `target`, the log and the result keep the sign of `fun`.
        noisy: Minimize the mean of a noisy objective, rather than its lowest sample.
        vectorized: `fun` maps `(batch, variables)` to `(batch,)`.
        workers: A number of processes; `"ray"`, `"ray:N"` or `"ray@HOST:PORT"`; or your own
            executor or map function. The result does not depend on it.
        batch_size: The number of points to evaluate at once. Set it to use more than two workers
            fully.
        warm_start: Earlier evaluations: `(points, values)`, or a CSV file that `log` wrote.
        log: A CSV file that receives every evaluation as it finishes. If a write fails, the
            search continues with a warning, and the result has the message as `log_error`.
        checkpoint: A file that stores the progress. The same call resumes from it, and a larger
            `max_evals` extends it. Resuming evaluates the stored best point again, outside
            `max_evals`, and refuses the file if the objective has changed.
        callback: Called after each batch with the result so far, or with only its `x` if the
            parameter is named `x` or `xk`. Return true, or raise `StopIteration`, to stop.
        moves: Replace the portfolio by one swarm with these moves, from `fmc.optimize.moves` or
            your own.
        without: The parts of the portfolio to disable.
        critic: Returns weights that multiply the walkers' virtual rewards, in place of the `Basins`
            critic. `walkers.observations` holds their `x`, and a higher score is a better value.
            With a critic or a distance, a swarm receives about half of the evaluations.
        distance: The distance between matching rows of two `(batch, variables)` arrays of `x`.
            Default: Euclidean, with each variable scaled to its bounds.
        rng: A seed or a generator.
        hess: Ignored. SciPy passes it with `method=fmc.minimize`.
        hessp: Ignored, like `hess`.

    Returns:
        SciPy's `OptimizeResult`, with further fields. `minima` lists the distinct good minima as
        `(x, fun)`, best first. `algorithm` names the algorithm that found `x`, and
        `nfev_by_algorithm` maps each algorithm that ran to its evaluations. `failures` counts the
        evaluations without a finite value. After Ctrl-C, the result is the best so far and
        `interrupted` is true.

    Raises:
        InputError: If an argument is invalid or could have no effect, if `fun` returns something
            other than a number, or if `log` or `checkpoint` cannot be used.
    """
    start_time = monotonic()
    validate_callable("fun", fun, allow_none=False)
    if max_evals is not None:
        max_evals = validate_positive_int("max_evals", max_evals)
    if max_time is not None:
        max_time = validate_positive_number("max_time", max_time)
    if target is not None and not (isinstance(target, float) and math.isinf(target)):
        target = validate_number("target", target)
    jac = _validate_jac(jac)
    noisy = validate_flag("noisy", noisy)
    vectorized = validate_flag("vectorized", vectorized)
    sign = -1.0 if validate_flag("maximize", maximize) else 1.0
    batch_size = validate_batch_size("batch_size", batch_size)
    _validate_path("log", log)
    if not isinstance(checkpoint, Checkpoint):
        _validate_path("checkpoint", checkpoint)
    adapted_callback = None if callback is None else Callback(callback)
    generator = resolve_rng(rng)
    options = PortfolioOptions(noisy, moves, without, critic, distance)
    args = args if isinstance(args, tuple) else (args,)
    objective = Objective(fun, args, vectorized, with_gradient=jac is True, sign=sign)
    fixed_x = find_fixed_point(bounds, x0, integrality)
    if fixed_x is not None:
        return _evaluate_fixed_point(fixed_x, objective, constraints, workers, log, warm_start)

    space = SearchSpace(bounds, x0, integrality, log_scale)
    scheduler = Scheduler(space, generator, options, constraints)
    context = scheduler.context
    if max_evals is not None:
        context.budget = max_evals
    elif max_time is None:
        context.budget = EVALS_PER_VARIABLE * space.dim
    context.batch_size = batch_size or 1
    _check_swarm_budget(scheduler)
    warm_xs, warm_values = _read_warm_start(warm_start, space.variable_count)
    criteria = TerminationCriteria(
        max_evals=context.budget,
        deadline=start_time + (max_time or math.inf),
        target_merit=None if target is None else sign * target,
        callback=adapted_callback,
    )

    with ExitStack() as stack:
        interrupt = stack.enter_context(InterruptHandler())
        store = None
        is_log_resumed = False
        checkpoint = None if checkpoint is None else Checkpoint.with_outputs(checkpoint, [log])
        if checkpoint is None or not checkpoint.path.exists():  # a stored call stays valid
            options.validate_without()
        if checkpoint is not None:
            stack.enter_context(checkpoint.acquire_lock())
            store = MinimizeCheckpoint(checkpoint, space, generator, is_seeded=rng is not None)
            is_log_resumed = contains_path(log, store.outputs)
            if is_log_resumed:
                # The warm start may be the log, which has grown since the first run.
                warm_xs = warm_xs[: store.warm_start_row_count]
                warm_values = warm_values[: store.warm_start_row_count]
        csv_log = None
        if log:
            csv_log = CsvLogWriter(log, space.variable_count, warm_start, is_log_resumed)
        evaluator = (
            CheckpointedEvaluator(objective, jac, workers, interrupt, store)
            if store
            else Evaluator(objective, jac, workers, interrupt)
        )
        stack.enter_context(closing(evaluator))
        if store:
            problem = _describe_space(space) | scheduler.describe_options()
            problem |= {
                "batch_size": batch_size,
                "jac": bool(jac),
                "warm_start": compute_checksum(warm_xs, warm_values),
                "maximize": True if maximize else None,
            }
            stack.enter_context(
                store.open_journal(problem, objective, evaluator.evaluate_point, len(warm_xs))
            )
        if csv_log:
            stack.enter_context(csv_log)
        if invalid_count := scheduler.add_external_evaluations(warm_xs, sign * warm_values):
            warnings.warn(
                f"{invalid_count} of the warm start's {len(warm_xs)} rows are ignored: they are "
                "outside the bounds, or have a fraction in an integer variable.",
                stacklevel=_USER_STACK_LEVEL,
            )
        if jac is True or callable(jac):
            scheduler.set_gradient(evaluator.compute_gradient)
        loop = SearchLoop(
            scheduler, evaluator, criteria, interrupt, batch_size, sign, store, csv_log
        )
        result = loop.run()
    is_resumed = store is not None and len(store.log) > 0
    if options.selection_arguments and not context.swarm_step_count and not is_resumed:
        warnings.warn(
            f"{options.selection_arguments} had no effect: the search ended after {result.nfev:,} "
            "evaluations, before the first cloning phase.",
            stacklevel=_USER_STACK_LEVEL,
        )
    return _add_log_error(result, csv_log)


def _validate_jac(jac: Any) -> Any:
    if jac is None or callable(jac) or (isinstance(jac, str) and jac in FINITE_DIFFERENCE_NAMES):
        return jac
    if not isinstance(jac, int | np.bool_):
        raise InputError(f"jac must be a function, True or False, not {jac!r:.100}.")
    return validate_flag("jac", jac)


def _validate_path(name: str, path: object) -> None:
    if path is not None and not (isinstance(path, str | os.PathLike) and path):
        raise InputError(f"{name} must be the path of a file, not {path!r:.100}.")


def _evaluate_fixed_point(
    x: Array,
    objective: Objective,
    constraints: Any,
    workers: Any,
    log: PathLike | None,
    warm_start: object,
) -> OptimizeResult:
    inequalities = Constraints(constraints)
    csv_log = CsvLogWriter(log, len(x), warm_start, is_resumed=False) if log else None
    with closing(Evaluator(objective, None, workers, InterruptHandler())) as evaluator:
        value = objective.sign * evaluator.evaluate_point(x)
    if csv_log:
        with csv_log:
            csv_log.write_rows(x, value)
    return _add_log_error(build_fixed_result(x, value, inequalities), csv_log)


def _add_log_error(result: OptimizeResult, csv_log: CsvLogWriter | None) -> OptimizeResult:
    if csv_log and csv_log.error_message:
        result.log_error = csv_log.error_message
    return result


def _check_swarm_budget(scheduler: Scheduler) -> None:
    """Refuse a critic or a distance if the budget ends before the first cloning phase."""
    arguments = scheduler.options.selection_arguments
    min_budget = scheduler.portfolio.count_evaluations_before_cloning() + 1
    if arguments and scheduler.context.budget < min_budget:
        raise InputError(
            f"{arguments} would have no effect: max_evals must be at least {min_budget:,} for the "
            f"swarm to clone, not {scheduler.context.budget:,}."
        )


def _read_warm_start(
    warm_start: tuple[Any, Any] | PathLike | None, variable_count: int
) -> tuple[Array, Array]:
    if warm_start is None:
        return np.empty((0, variable_count)), np.empty(0)
    if isinstance(warm_start, str | os.PathLike) and warm_start:
        return read_csv_log(warm_start, variable_count)
    if not (isinstance(warm_start, tuple | list) and len(warm_start) == 2):
        raise InputError(f"warm_start must be (points, values) or a path, not {warm_start!r:.100}.")
    try:
        return parse_evaluations(*warm_start, variable_count=variable_count)
    except InputError as error:
        raise InputError(f"Cannot use warm_start={warm_start!r:.100}. {error}") from None


def _describe_space(space: SearchSpace) -> dict[str, Any]:
    return {
        "variables": space.variable_count,
        "bounds": compute_checksum(space.x_low, space.x_high),
        "x0": compute_checksum(space.relative_start),
        "integrality": compute_checksum(space.integrality),
        "log_scale": compute_checksum(space.log_scale),
    }
