"""Open-loop planning of a whole episode."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import gymnasium

from fmc.envs import Simulator
from fmc.envs.monitored_simulator import MonitoredSimulator
from fmc.envs.resolve import resolve_environment
from fmc.envs.tallied import Tallied
from fmc.parallel import distribute_environment
from fmc.parallel.workers import Workers
from fmc.planning.algorithm_selection import Algorithm, describe_arguments, select_algorithm
from fmc.planning.checkpoint import PlanCheckpoint
from fmc.planning.controllers.protocol import ControllerConfig
from fmc.planning.controllers.registry import create_controller
from fmc.planning.episode import Episode
from fmc.planning.episode_search import EpisodeSearch, Progress
from fmc.planning.islands import MAX_ISLANDS, IslandSearch
from fmc.planning.options import EngineOptions, PolicyLike
from fmc.planning.receding_horizon import RecedingHorizonSearch
from fmc.planning.swarm_search.cell_archive import Cells
from fmc.planning.swarm_search.config import DEFAULT_CONFIG, TEXTBOOK_CONFIG, SwarmSearchConfig
from fmc.planning.swarm_search.population_size import DEFAULT_POPULATION_SIZE
from fmc.planning.swarm_search.search import SwarmSearch
from fmc.planning.verification import create_episode, verify_episode
from fmc.protocols import (
    ConstraintCritic,
    Critic,
    Distance,
    Environment,
    SelectionRule,
    TallyCritic,
)
from fmc.spec import EnvironmentSpec, describe_environment
from fmc.storage.checkpoint import Checkpoint
from fmc.utils.interrupts import InterruptHandler
from fmc.utils.types import PathLike, Seed
from fmc.utils.validation import InputError, resolve_rng, validate_callable, validate_positive_int

STANDARD_FRAMES = 18_000
"""The default length of an Atari episode: five minutes."""
DEFAULT_HORIZON = 1000
DEFAULT_BUDGET = 200_000
_REPLAY_BUDGET_FACTOR = 10


def plan(
    env: str | gymnasium.Env[Any, Any] | Environment,
    *,
    horizon: int | None = None,
    budget: int | None = None,
    algorithm: Algorithm | Literal["auto"] = "auto",
    rng: Seed = None,
    workers: Workers = 1,
    islands: int = 1,
    checkpoint: PathLike | Checkpoint | None = None,
    n_walkers: int | None = None,
    policy: PolicyLike | None = None,
    distance: Distance | None = None,
    critic: Critic | None = None,
    selection: SelectionRule | None = None,
    reward_exponent: float | Sequence[float] | None = None,
    distance_exponent: float | None = None,
    cells: Cells | None = None,
    textbook: bool = False,
    config: SwarmSearchConfig | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    callback: Callable[[Progress], object] | None = None,
) -> Episode:
    """Search for the best episode, and verify it by replay.

    Args:
        env: A game's name, a Gymnasium id or environment, a `Simulator`, or an `Environment`.
        horizon: The steps to play. Default: the time limit; in Atari, 18,000 frames.
        budget: The maximum number of steps to simulate. Default: 30 for each step of a given
            horizon, and in Atari; otherwise 200,000.
        algorithm: "swarm", "icem", "rollout" or "value_iteration". "auto" chooses from the
            simulator's properties, among the algorithms that use every given argument.
        rng: A seed or a generator.
        workers: The processes that step the simulator; or `"ray"`, `"ray:N"` or `"ray@HOST:PORT"`.
            They do not affect the result.
        islands: The number of swarms that share the budget and exchange their best walkers. Each
            runs on one worker.
        checkpoint: A file that stores the progress. The same call resumes from it.
        n_walkers: A fixed population size. Default: what the remaining budget affords.
        policy: A `Policy`, or a function from a batch of observations to actions.
        distance: A `Distance` between observations.
        critic: A `Critic`, whose weights multiply those of the built-in critics.
        selection: A `SelectionRule` for every clone phase. Default: chosen for each step.
        reward_exponent: α; one number, or one for each objective. Default: 2; with `textbook`, 1.
        distance_exponent: β. Default: 1.
        cells: The cell function of Go-Explore, which maps a batch of observations to a row of
            numbers each. Default in Atari: estimated from RAM.
        textbook: Run the published cycle alone, with a constant population size. It excludes
            `config`, `cells` and any `selection` but `FmcCloning`.
        config: A `SwarmSearchConfig`, to disable single components of the swarm search.
        env_kwargs: For `gymnasium.make`. Atari defaults to one frame a step and no sticky actions.
        callback: Called with a `Progress` after each step. A true result stops the search.

    Returns:
        The best episode. After Ctrl-C it is the best so far, with `interrupted` set.

    Raises:
        InputError: If an argument is invalid, the algorithm cannot use it, the checkpoint belongs
            to another call, a step function is random, or the result does not replay.
    """
    horizon = None if horizon is None else validate_positive_int("horizon", horizon)
    budget = None if budget is None else validate_positive_int("budget", budget)
    islands = validate_positive_int("islands", islands, MAX_ISLANDS)
    validate_callable("callback", callback)
    if not isinstance(checkpoint, str | os.PathLike | Checkpoint | None):
        raise InputError(f"checkpoint must be a path, not {checkpoint!r:.100}.")
    options = EngineOptions(
        n_walkers, policy, distance, critic, selection, reward_exponent, distance_exponent
    )
    arguments = describe_arguments(
        algorithm,
        options,
        textbook,
        islands=islands > 1,
        cells=cells is not None,
        config=config is not None,
    )
    config = _resolve_config(config, textbook)
    is_seeded = rng is not None
    rng = resolve_rng(rng)

    with ExitStack() as stack:
        plan_checkpoint = None
        if checkpoint is not None:
            checkpoint = Checkpoint.with_outputs(checkpoint)
            stack.enter_context(checkpoint.acquire_lock())
            plan_checkpoint = PlanCheckpoint(checkpoint, rng, is_seeded)
        # A user's policy or critic knows only the game's own actions.
        autofire = config.autofire and policy is None and critic is None
        environment, spec = resolve_environment(env, env_kwargs, rng, horizon or budget, autofire)
        horizon, budget = _resolve_limits(spec, horizon, budget)
        if budget < islands:
            raise InputError(f"A budget of {budget} cannot be shared among {islands} islands.")
        simulator: Any = environment
        if isinstance(environment, Simulator):
            simulator = MonitoredSimulator(environment, is_open_loop=True)
        simulator, search_spec = _add_tallies(simulator, spec, critic)
        arguments = replace(arguments, steps_per_decision=budget // horizon if horizon else None)
        algorithm = select_algorithm(search_spec, arguments)
        if plan_checkpoint:
            settings = {
                "horizon": horizon,
                "budget": budget,
                "islands": islands,
                "textbook": textbook,
                "config": config.get_disabled_names(),
            }
            plan_checkpoint.set_problem(environment, spec, options, cells, settings, algorithm)

        interrupt = stack.enter_context(InterruptHandler())
        if islands == 1:
            simulator = stack.enter_context(distribute_environment(simulator, workers))
        create_swarm_search = partial(
            SwarmSearch,
            simulator,
            search_spec,
            budget // islands,
            horizon,
            options=options,
            config=config,
            textbook=textbook,
            cells=cells,
        )
        search: EpisodeSearch
        if algorithm != "swarm" and horizon is not None:
            # The state includes the generator, so an episode from one seed is deterministic.
            controller_spec = replace(search_spec, stochastic=False)
            controller_config = ControllerConfig(simulator, controller_spec, rng, options)
            controller = create_controller(algorithm, controller_config)
            search = RecedingHorizonSearch(controller, controller_config, budget, horizon)
        elif islands > 1:
            seeds = rng.integers(2**63, size=islands).tolist()
            search = IslandSearch([create_swarm_search(seed) for seed in seeds], workers)
        else:
            search = create_swarm_search(rng)

        def get_best_episode() -> Episode:
            episode = create_episode(environment, spec, search.get_result())
            return replace(episode, algorithm=algorithm, interrupted=interrupt.requested)

        if plan_checkpoint:
            plan_checkpoint.restore_search(search)
        for progress in stack.enter_context(closing(iter(search))):
            if plan_checkpoint and plan_checkpoint.is_due:
                plan_checkpoint.save(search, get_best_episode)
            if interrupt.requested or (callback and callback(progress)):
                break
        if plan_checkpoint:
            plan_checkpoint.save(search, get_best_episode)
        result = search.get_result()
        if not result.satisfies_constraint:
            raise InputError(
                f"No episode was found that {type(critic).__name__} allows. "
                "Raise its limit or the budget."
            )
        episode = get_best_episode()
        verify_episode(episode, environment, spec, result.path)
        if plan_checkpoint and episode.stochastic != spec.stochastic:
            plan_checkpoint.save(search, lambda: episode)
    return episode


def _resolve_config(config: object, textbook: bool) -> SwarmSearchConfig:
    if config is None:
        return TEXTBOOK_CONFIG if textbook else DEFAULT_CONFIG
    if not isinstance(config, SwarmSearchConfig):
        raise InputError(f"config must be an fmc.SwarmSearchConfig, not {config!r:.100}.")
    if textbook:
        raise InputError("textbook=True disables every component, so it cannot use config.")
    return config


def _resolve_limits(
    spec: EnvironmentSpec, horizon: int | None, budget: int | None
) -> tuple[int | None, int]:
    """Return the horizon and the budget, with the defaults that `plan` documents."""
    if horizon is None and budget is None and spec.frameskip is not None:
        horizon = STANDARD_FRAMES // spec.frameskip
    if horizon is not None and budget is None:
        budget = DEFAULT_POPULATION_SIZE * horizon
    limits = [limit for limit in (horizon, spec.episode_limit) if limit]
    if budget is not None:
        return min(limits, default=None), budget
    budget = DEFAULT_BUDGET * (_REPLAY_BUDGET_FACTOR if spec.restores_by_replay else 1)
    return min(limits, default=DEFAULT_HORIZON), budget


def _add_tallies(
    environment: Environment, spec: EnvironmentSpec, critic: Critic | None
) -> tuple[Environment, EnvironmentSpec]:
    """Wrap `environment` if `critic` reads sums along each path."""
    if not isinstance(critic, TallyCritic):
        return environment, spec
    tallied: Any = Tallied(environment, critic.tally)
    spec = describe_environment(tallied)
    if isinstance(critic, ConstraintCritic) and spec.has_replay_costs:
        # There a move is observed only at its end, and a constraint must see every step.
        spec = replace(spec, action_repeat_range=(1, 1))
    return tallied, spec
