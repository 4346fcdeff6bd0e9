"""`watch`, which chooses the monitor for a swarm, a function, an environment or a name."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from enum import Enum
from typing import Any

import gymnasium

from fmc.envs import Simulator, problems, registry
from fmc.swarm import Swarm
from fmc.utils.types import Array, Seed
from fmc.utils.validation import (
    InputError,
    resolve_rng,
    validate_callable,
    validate_flag,
    validate_positive_int,
)
from fmc.viz.dashboard.function_monitor import FunctionMonitor
from fmc.viz.dashboard.monitor import Monitor

type Target = Swarm | gymnasium.Env[Any, Any] | Simulator | Callable[[Array], Any] | str


class TargetKind(Enum):
    """The kinds of target. Each value is the description in error messages."""

    SWARM = "a Swarm"
    FUNCTION = "a function"
    TEST_PROBLEM = "a test problem"
    ENVIRONMENT = "an environment"
    ATARI = "an Atari game"


_ACCEPTED_ARGUMENTS = {
    TargetKind.SWARM: ("labels",),
    TargetKind.FUNCTION: ("bounds", "labels", "vectorized", "rng"),
    TargetKind.TEST_PROBLEM: ("bounds", "dim", "labels", "vectorized", "rng"),
    TargetKind.ENVIRONMENT: ("labels", "cells", "rng"),
    TargetKind.ATARI: ("cells", "rng"),
}


def watch(
    target: Target,
    bounds: Any = None,
    *,
    dim: int | None = None,
    labels: Sequence[str] | None = None,
    vectorized: bool = False,
    cells: Callable[[Array], Any] | None = None,
    rng: Seed = None,
) -> Monitor:
    """Create a monitor, which steps a search and plots its state.

    Args:
        target: A `Swarm`; a function to minimize; a Gymnasium environment or a `Simulator`; or
            the name of a test problem, an Atari game or a Gymnasium environment.
        bounds: One `(low, high)` pair for each variable of a function or a test problem.
        dim: The number of variables of a test problem.
        labels: One axis label for each variable or observation feature, except on Atari.
        vectorized: Whether the function takes a `(batch, variables)` array.
        cells: For an environment or a game, the cell function, as for `plan`. The chart `cells`
            shows the visit counts over the last two coordinates of the cells.
        rng: A seed or a generator, except for a `Swarm`, which has its own.

    Returns:
        The monitor. `run(steps)` steps its `swarm`, `plot(name)` returns one of its `charts` as a
        HoloViews object, and `close()` stops the worker process of an Atari game.

    Raises:
        InputError: If `target` is unknown, or an argument does not apply to it.
    """
    kind = validate_arguments(
        target, bounds=bounds, dim=dim, labels=labels, vectorized=vectorized, cells=cells, rng=rng
    )
    # The planner's monitors are imported on demand, so that a function's page starts sooner.
    match kind, target:
        case _, Swarm() as swarm:
            return Monitor(swarm, labels)
        case TargetKind.FUNCTION, function if callable(function):
            return FunctionMonitor(function, bounds, vectorized, labels, rng)
        case TargetKind.TEST_PROBLEM, str(name):
            problem = problems.create_problem(name, dim)
            bounds = problem.bounds if bounds is None else bounds
            monitor = FunctionMonitor(problem.fun, bounds, vectorized=True, labels=labels, rng=rng)
            if dim is not None and dim != monitor.space.variable_count:
                raise InputError(
                    f"dim is {dim}, but bounds has {monitor.space.variable_count} variables."
                )
            return monitor
        case TargetKind.ATARI, str(name):
            from fmc.viz.dashboard.atari_monitor import AtariMonitor

            return AtariMonitor(resolve_name(name), cells, rng)
        case _:
            from fmc.viz.dashboard.plan_monitor import create_plan_monitor

            return create_plan_monitor(target, labels, cells, rng)


def validate_arguments(target: Target, **arguments: Any) -> TargetKind:
    """Return the kind of `target`. Raise `InputError` if it does not use one of `arguments`."""
    kind = _classify_target(target)
    accepted_names = _ACCEPTED_ARGUMENTS[kind]
    for name, value in arguments.items():
        if name not in accepted_names and value is not None and value is not False:
            raise InputError(
                f"{name} does not apply to {kind.value}, which takes {', '.join(accepted_names)}."
            )
    resolve_rng(arguments.get("rng"))
    validate_callable("cells", arguments.get("cells"))
    validate_flag("vectorized", arguments.get("vectorized", False))
    if arguments.get("dim") is not None:
        validate_positive_int("dim", arguments["dim"])
    return kind


def resolve_name(name: str) -> str:
    """Return the canonical name of a test problem, or the id of a Gymnasium environment."""
    try:
        return problems.find_problem_name(name) or registry.import_and_resolve_id(name)
    except InputError as error:
        raise InputError(f"{error} Test problems: {', '.join(problems.NAMES)}.") from None


def copy_target(target: Target) -> Target:
    """Return a deep copy of a `Swarm`, which a monitor modifies, and any other target itself."""
    return deepcopy(target) if isinstance(target, Swarm) else target


def _classify_target(target: object) -> TargetKind:
    match target:
        case Swarm():
            return TargetKind.SWARM
        case gymnasium.Env() | Simulator():
            return TargetKind.ENVIRONMENT
        case str() if problems.find_problem_name(target):
            return TargetKind.TEST_PROBLEM
        case str():
            is_atari = registry.is_atari(resolve_name(target))
            return TargetKind.ATARI if is_atari else TargetKind.ENVIRONMENT
        case _ if callable(target):
            return TargetKind.FUNCTION
    raise InputError(
        "target must be a Swarm, a function, a Gymnasium environment, a Simulator or a name, "
        f"not {target!r:.100}."
    )
