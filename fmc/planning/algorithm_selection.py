"""The choice of the planning algorithm, as one pure function."""

from dataclasses import dataclass
from typing import Literal, get_args

from fmc.planning.options import EngineOptions
from fmc.protocols import ValueCritic
from fmc.selection import FmcCloning
from fmc.spec import ActionType, EnvironmentSpec
from fmc.utils.validation import InputError

type Algorithm = Literal["swarm", "icem", "rollout", "value_iteration"]
ALGORITHMS: tuple[Algorithm, ...] = get_args(Algorithm.__value__)

MIN_AUTO_ICEM_STEPS = 100
"""The simulated steps per played step from which `plan` prefers iCEM for an articulated body."""
MIN_RECEDING_HORIZON_STEPS = 2  # one to search with, and one to apply the action

_SWARM_ARGUMENTS = {"n_walkers", "distance", "selection", "reward_exponent", "distance_exponent"}
_ACCEPTED_ARGUMENTS = {
    "icem": {"policy", "critic"},
    "rollout": {"policy", "critic"},
    "value_iteration": {"critic", *_SWARM_ARGUMENTS},
}


@dataclass(frozen=True)
class AlgorithmOptions:
    """What the choice depends on, besides the environment.

    Attributes:
        algorithm: "auto", or one of `ALGORITHMS`.
        closed_loop: Whether the caller is `Planner` rather than `plan`.
        arguments: The names of the given arguments that some algorithm cannot use.
        has_value_critic: Whether the critic estimates returns, as `fmc.critics.Value` does.
        steps_per_decision: For `plan`, the budget divided by the horizon, if there is a horizon.
        mispredicts: Whether the simulator has lately failed to predict the real environment.
    """

    algorithm: str = "auto"
    closed_loop: bool = False
    arguments: frozenset[str] = frozenset()
    has_value_critic: bool = False
    steps_per_decision: int | None = None
    mispredicts: bool = False


def describe_arguments(
    algorithm: str, engine: EngineOptions, textbook: bool, **other_arguments: bool
) -> AlgorithmOptions:
    """Return the options of a call. `other_arguments` says which further ones were given."""
    if not isinstance(textbook, bool):
        raise InputError(f"textbook must be True or False, not {textbook!r:.100}.")
    if textbook and not isinstance(engine.selection, FmcCloning | None):
        raise InputError("textbook=True always uses FmcCloning, so it cannot use selection.")
    if textbook and other_arguments.get("cells"):
        raise InputError("textbook=True never runs Go-Explore, so it cannot use cells.")
    flags = other_arguments | {"textbook": textbook}
    return AlgorithmOptions(
        algorithm,
        arguments=engine.get_given_names() | {name for name, is_given in flags.items() if is_given},
        has_value_critic=isinstance(engine.critic, ValueCritic),
    )


def select_algorithm(spec: EnvironmentSpec, options: AlgorithmOptions) -> Algorithm:
    """Return the most preferred algorithm that suits `spec` and uses every given argument.

    Raises:
        InputError: If there is none. The message names the argument or the property in the way.
    """
    if options.algorithm == "auto":
        preferences = _rank_algorithms(spec, options)
    else:
        preferences = [algorithm for algorithm in ALGORITHMS if algorithm == options.algorithm]
    if not preferences:
        raise InputError(
            f"algorithm must be one of auto, {', '.join(ALGORITHMS)}, "
            f"not {options.algorithm!r:.100}."
        )
    messages = []
    for algorithm in preferences:
        conflict = _find_conflict(algorithm, spec, options)
        if conflict is None:
            return algorithm
        messages.append(f"algorithm={algorithm!r} {conflict}.")
    raise InputError(" ".join(messages))


def _rank_algorithms(spec: EnvironmentSpec, options: AlgorithmOptions) -> list[Algorithm]:
    if not options.closed_loop:
        is_body = spec.integer_mask is not None and spec.is_high_dimensional
        if is_body and (options.steps_per_decision or 0) >= MIN_AUTO_ICEM_STEPS:
            return ["icem", "swarm"]
        return ["swarm"]
    has_vector_actions = spec.action_type is ActionType.VECTOR
    sequence_algorithm: Algorithm = "icem" if has_vector_actions else "rollout"
    if spec.stochastic:
        return ["value_iteration", sequence_algorithm, "swarm"]
    if has_vector_actions or spec.restores_by_replay or options.mispredicts:
        return [sequence_algorithm, "swarm"]
    return ["swarm"]


def _find_conflict(
    algorithm: Algorithm, spec: EnvironmentSpec, options: AlgorithmOptions
) -> str | None:
    """Return the reason why `algorithm` cannot run, or None."""
    if algorithm == "swarm":
        if options.closed_loop and spec.restores_by_replay:
            return "needs a simulator that restores without replay, or save= and restore="
        return None
    if unused := sorted(options.arguments - _ACCEPTED_ARGUMENTS[algorithm]):
        return f"cannot use {' or '.join(unused)}"
    if algorithm == "value_iteration":
        if options.has_value_critic:
            return "cannot use a value function as its critic"
        if spec.action_type is not ActionType.DISCRETE or not spec.tabular:
            return "needs discrete actions and integer observations"
        if spec.has_replay_costs:
            return "needs a simulator that restores without replay"
    elif "critic" in options.arguments and not options.has_value_critic:
        return "cannot use a critic other than a value function, such as fmc.critics.Value"
    if algorithm == "icem" and spec.action_type is not ActionType.VECTOR:
        return "needs a Box or another vector action space"
    if spec.objective_count + spec.tally_count > 1:
        return "cannot use several objectives, or a critic with a tally"
    return None if options.closed_loop else _find_receding_horizon_conflict(spec, options)


def _find_receding_horizon_conflict(spec: EnvironmentSpec, options: AlgorithmOptions) -> str | None:
    if spec.restores_by_replay:
        return "needs a simulator that restores without replay to plan a whole episode"
    if options.steps_per_decision is None:
        return "needs a horizon"
    if options.steps_per_decision < MIN_RECEDING_HORIZON_STEPS:
        return f"needs a budget of at least {MIN_RECEDING_HORIZON_STEPS} times the horizon"
    return None
