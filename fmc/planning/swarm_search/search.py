"""One swarm that searches a whole episode on a budget."""

from collections.abc import Generator, Sequence
from enum import Enum, auto
from time import perf_counter

import numpy as np

from fmc import swarm_state
from fmc.planning.episode_search import PackedState, Progress, SearchResult
from fmc.planning.options import EngineOptions
from fmc.planning.swarm_search import useful_size
from fmc.planning.swarm_search.automatic_cells import AutomaticCells
from fmc.planning.swarm_search.backtracking import BacktrackingPolicy, Recovery
from fmc.planning.swarm_search.cell_archive import CellArchive, Cells
from fmc.planning.swarm_search.config import DEFAULT_CONFIG, TEXTBOOK_CONFIG, SwarmSearchConfig
from fmc.planning.swarm_search.constraint import enforce_constraint, satisfies_constraint
from fmc.planning.swarm_search.go_explore import ExplorationEnd, GoExplore
from fmc.planning.swarm_search.niche_selection import NicheSelection
from fmc.planning.swarm_search.population_size import PopulationSizeSchedule
from fmc.planning.swarm_search.product_critic import ProductCritic
from fmc.planning.swarm_search.score_trend import ScoreTrend
from fmc.planning.swarm_search.selection_strategy import SelectionStrategy
from fmc.planning.swarm_search.snapshot_history import get_reachable_mask
from fmc.planning.swarm_search.step_analysis import StepAnalysis, StepAnalyzer
from fmc.planning.swarm_search.swarm_factory import create_swarm
from fmc.policies import Repeated
from fmc.protocols import ConstraintCritic, Environment, ValueCritic
from fmc.selection import MaskSelection, NoCloning
from fmc.spec import EnvironmentSpec, count_restore_steps
from fmc.storage.serialization import DeclaredState
from fmc.swarm import Move
from fmc.tree import Tree
from fmc.utils.types import Array, Seed
from fmc.utils.validation import InputError
from fmc.walkers import Candidates, Transition, Walkers

_FINISHING_RESERVE = 8  # steps of budget for each step of the horizon, where points can be lost


class SearchPhase(Enum):
    PLAYING = auto()
    EXPLORING = auto()
    FINISHED = auto()


class SwarmSearch(DeclaredState):
    """An `EpisodeSearch` that drives one swarm. Its components decide, and the swarm applies.

    Args:
        environment: The simulator.
        spec: Its description.
        budget: The maximum number of simulator steps.
        horizon: The length of the episode, if it is limited.
        rng: A seed or a generator.
        options: The user's engine settings.
        config: The enabled components.
        textbook: Run the published cycle with a constant population size, in place of `config`.
        start: A batch of one to start from. Default: `environment.reset()`.
        cells: The cell function of Go-Explore.
        schedule: Replaces the schedule that spreads `budget` over `horizon`.
    """

    state_attributes = (
        "schedule",
        "trend",
        "analyzer",
        "critic",
        "strategy",
        "backtracking",
        "go_explore",
        "_max_useful_size",
        "_is_sized",
        "_is_exhausted",
        "swarm",
    )

    def __init__(
        self,
        environment: Environment,
        spec: EnvironmentSpec,
        budget: int,
        horizon: int | None,
        rng: Seed = None,
        options: EngineOptions | None = None,
        config: SwarmSearchConfig = DEFAULT_CONFIG,
        *,
        textbook: bool = False,
        start: Transition | None = None,
        cells: Cells | None = None,
        schedule: PopulationSizeSchedule | None = None,
    ) -> None:
        options = options or EngineOptions()
        config = TEXTBOOK_CONFIG if textbook else config
        repeat = spec.mean_action_repeat
        self.schedule = schedule or PopulationSizeSchedule(
            budget, horizon, options.n_walkers, repeat, spec.restores_by_replay
        )
        if textbook:
            self.schedule.fixed_size = options.n_walkers or self.schedule.compute_constant_size()
            if self.schedule.fixed_size > budget:
                raise InputError(
                    f"textbook=True never resizes the swarm, so n_walkers={options.n_walkers} "
                    f"needs a budget of at least that, not {budget}."
                )
        swarm = create_swarm(
            environment,
            spec,
            options,
            config,
            textbook=textbook,
            start=start,
            horizon=horizon,
            rng=rng,
        )
        swarm.budget.limit = budget
        self.swarm = swarm
        self.trend = ScoreTrend()
        self.analyzer = StepAnalyzer(swarm.tree, spec, config.duplicate_pruning)
        self.critic = ProductCritic(swarm, config)
        self.strategy = SelectionStrategy(swarm, options, config, self.trend)
        self.backtracking = BacktrackingPolicy(
            swarm.tree, self.schedule, repeat, config.backtracking
        )
        swarm.memories += [self.backtracking.history.snapshots, self.backtracking.candidates]
        if cells is None and config.go_explore and self.analyzer.ram_statistics is not None:
            cells = AutomaticCells(self.analyzer.ram_statistics)
        self.go_explore = None
        if cells is not None:
            archive = CellArchive(cells, swarm.start)
            self.go_explore = GoExplore(
                archive, swarm.budget, self.schedule.move_cost, horizon is not None, swarm.rng
            )
            swarm.memories += [archive.memory, self.go_explore.memory]
        self._config = config
        self._is_textbook = textbook
        self._constraint = options.critic if isinstance(options.critic, ConstraintCritic) else None
        has_value_critic = isinstance(options.critic, ValueCritic)
        self._adapts_size = config.adaptive_population and not has_value_critic
        self._max_useful_size = useful_size.INITIAL_SIZE
        self._is_sized = False  # whether the swarm already has the size for its next move
        self._is_exhausted = False  # whether the remaining budget cannot pay for another move

    def __iter__(self) -> Generator[Progress]:
        start_time = perf_counter()
        while self.step():
            yield self.get_progress(self.swarm.simulated, self.swarm.budget.limit, start_time)

    def get_progress(self, simulated: int, budget: int, start_time: float) -> Progress:
        walkers = self.swarm.walkers
        return Progress(
            score=float(walkers.scores.max()),
            played=int(walkers.times.max()),
            simulated=simulated,
            share=simulated / budget,
            seconds=perf_counter() - start_time,
            swarm=self.swarm,
        )

    def step(self) -> bool:
        """Run one cycle, and return false if the search had already finished."""
        move = self.propose()
        if move is not None:
            self.absorb(move, self.swarm.environment.step(*move))
        return move is not None

    def propose(self) -> Move | None:
        """Return the next move, sized to the budget, or None if the search has finished."""
        if self.phase is SearchPhase.FINISHED:
            return None
        swarm = self.swarm
        remaining = swarm.budget.remaining
        if not self._is_sized or len(swarm.walkers) > remaining:
            self._resize_population(self._compute_size(int(swarm.walkers.times.min())))
        while True:
            restore_steps = count_restore_steps(swarm.environment, swarm.spec, swarm.walkers.states)
            if restore_steps + len(swarm.walkers) <= remaining:
                break
            if len(swarm.walkers) == 1 or self._is_textbook:
                self._is_exhausted = True
                return None
            self._resize_population(len(swarm.walkers) // 2)
        move = swarm.propose()
        np.minimum(move.repeats, (remaining - restore_steps) // len(move.repeats), out=move.repeats)
        return move

    def absorb(self, move: Move, outcome: Transition) -> None:
        """Finish the cycle that `propose` began."""
        swarm = self.swarm
        previous = swarm.walkers
        previously_simulated = swarm.simulated
        if self._constraint is not None:
            outcome = enforce_constraint(self._constraint, previous, outcome, swarm.horizon)
        moved = swarm.apply_move(move, outcome)
        analysis = self.analyzer.analyze_step(previous, moved)
        weights, viable_mask = self.critic.compute_weights(moved, analysis)
        candidates = swarm.score_candidates(weights)
        if swarm.critic is not None and (viable_mask & ~candidates.must_clone).any():
            viable_mask &= ~candidates.must_clone  # the user's vetoes hold under every rule
        self._is_sized = False
        if moved.done.any():
            self.backtracking.record_finished(moved.where(moved.done))
        if self.go_explore is not None and self.go_explore.suspended is not None:
            self._finish_exploring_step(self.go_explore, candidates)
        else:
            cost = swarm.simulated - previously_simulated
            self.schedule.record_move(cost, int(moved.times.max()), int(move.repeats.max()))
            self._finish_playing_step(candidates, analysis, viable_mask, previous.scores.max())
        if self.schedule.fixed_size is not None and swarm.walkers.running.any():
            self._resize_population(self.schedule.fixed_size)

    @property
    def phase(self) -> SearchPhase:
        swarm = self.swarm
        if self._is_exhausted or swarm.budget.remaining <= 0 or not swarm.walkers.running.any():
            return SearchPhase.FINISHED
        return SearchPhase.PLAYING if self.population is swarm.walkers else SearchPhase.EXPLORING

    @property
    def population(self) -> Walkers:
        """The walkers that are playing the episode, or will resume it after an exploration."""
        suspended = None if self.go_explore is None else self.go_explore.suspended
        return self.swarm.walkers if suspended is None else suspended

    def get_best_walker(self) -> Walkers:
        """Return the walker whose path is the result."""
        finished = self.backtracking.finished
        if self._constraint is not None and finished and finished.scores[0] > -np.inf:
            return finished  # only a whole episode is known to satisfy the constraint
        leader = self.population.take([int(self.population.scores.argmax())])
        return self.trend.choose_result(leader, self.swarm.best, finished)

    def get_result(self) -> SearchResult:
        swarm = self.swarm
        best = self.get_best_walker()
        return SearchResult(
            float(best.scores[0]),
            swarm.tree.trace_path(best.nodes[0]),
            swarm.simulated,
            swarm.faults,
            unfinished=not best.done[0],
            satisfies_constraint=not self._constraint
            or satisfies_constraint(self._constraint, best),
        )

    def pack_states(self) -> list[PackedState]:
        return [swarm_state.pack_state(self.swarm, self)]

    def unpack_states(self, states: Sequence[PackedState]) -> None:
        [(header, block)] = states
        swarm_state.unpack_state(self.swarm, self, header, block)

    def import_walkers(self, walkers: Walkers, source: Tree) -> None:
        """Inject walkers from another search, with their paths in its tree."""
        swarm = self.swarm
        is_behind = self.population.times.max() < walkers.times[0]
        walkers, new_nodes = swarm.import_paths(walkers, source)
        self.analyzer.reset_nodes(new_nodes)
        if self.critic.death_predictor is not None:
            self.critic.death_predictor.forget(new_nodes)
        swarm.inject(walkers, force=True)
        if is_behind:  # scores are comparable at equal times only
            swarm.restart(walkers)
            self.backtracking.clear_failure()
            self.schedule.set_time(int(walkers.times.max()))
            self._is_sized = False
            self._max_useful_size = useful_size.compute_size_after_restart(len(walkers))
        self.backtracking.history.add_snapshot(swarm.walkers)

    def commit_start(self, start: Walkers) -> None:
        """Make `start` the root, so that the search never backtracks beyond it."""
        self.swarm.set_start(start)
        candidates = self.backtracking.candidates
        for key in [key for key in candidates if not self.get_reachable_mask(candidates[key])[0]]:
            del candidates[key]

    def get_reachable_mask(self, walkers: Walkers) -> Array:
        return get_reachable_mask(self.swarm.tree, self.swarm.start, walkers)

    def _finish_playing_step(
        self, candidates: Candidates, analysis: StepAnalysis, viable_mask: Array, best_score: float
    ) -> None:
        swarm = self.swarm
        moved = candidates.walkers
        backtracking = self.backtracking
        time = int(moved.times.max())
        is_gain, is_rare_loss = self.trend.record_step(best_score, moved, swarm.n_steps)
        is_failure = is_rare_loss and backtracking.retries_losses and not self._is_textbook
        viable_count = int(viable_mask.sum())
        is_breadth_first = self.strategy.can_keep_all(viable_count, self.schedule.available_size)
        self._max_useful_size = useful_size.compute_size_after_step(
            viable_count, self.analyzer.inert_step_count, is_breadth_first
        )
        if self._config.backtracking and self.trend.is_dominated(moved, backtracking.finished):
            self._apply_recovery(
                candidates, backtracking.retry_ending(time, swarm.start, swarm.simulated)
            )
        elif is_failure or not moved.running.any():
            recovery = backtracking.handle_failure(moved, swarm.start, swarm.simulated)
            retry_size = useful_size.compute_size_after_restart(len(recovery.walkers))
            self._max_useful_size = retry_size if recovery.is_retry else useful_size.RESTART_SIZE
            self._apply_recovery(candidates, recovery)
        elif viable_count:
            backtracking.record_progress(time)
            viable = moved.where(viable_mask)
            if not self.analyzer.inert_step_count:
                backtracking.history.add_snapshot(viable)
            self._select_ancestors(candidates, analysis, viable_mask)
            if self.go_explore and self.go_explore.record_play(viable, is_gain, swarm.n_steps):
                self._start_exploration(self.go_explore)
        else:
            swarm.apply_selection(candidates)

    def _select_ancestors(
        self, candidates: Candidates, analysis: StepAnalysis, viable_mask: Array
    ) -> None:
        swarm = self.swarm
        rule = self.strategy.choose_rule(
            candidates,
            analysis,
            viable_mask,
            self.schedule.available_size,
            self.backtracking.reward_exponent_scale,
            self._compute_size,
        )
        swarm.apply_selection(candidates, rule)
        self._is_sized = isinstance(rule, NicheSelection) and self.schedule.fixed_size is None
        if rule is None and not self._is_textbook and not swarm.walkers.running.any():
            # Every walker has cloned onto one that is done, which would end the search early.
            swarm.apply_selection(candidates, MaskSelection(candidates.walkers.running))

    def _apply_recovery(self, candidates: Candidates, recovery: Recovery) -> None:
        policy = self.swarm.policy
        repeat_scale = recovery.repeat_scale if self._config.adaptive_action_repeat else None
        if repeat_scale and isinstance(policy, Repeated):
            policy.repeat_scale = repeat_scale
        if recovery.accepted_death_time is not None and self.critic.death_predictor is not None:
            self.critic.death_predictor.skip(recovery.accepted_death_time)
        self.swarm.discard_candidates(candidates, recovery.walkers)

    def _start_exploration(self, go_explore: GoExplore) -> None:
        if self._can_explore():
            size = self.schedule.exploration_size
            self.swarm.restart(go_explore.start_exploration(self.swarm.walkers, size))
            self._is_sized = True

    def _finish_exploring_step(self, go_explore: GoExplore, candidates: Candidates) -> None:
        swarm = self.swarm
        decision = go_explore.continue_exploration(swarm.moved, self._can_explore(), swarm.n_steps)
        if not isinstance(decision, ExplorationEnd):
            swarm.apply_selection(candidates, NoCloning())
            if decision.replacements is not None:
                swarm.mark_dead(decision.stopped_mask)
                swarm.inject(decision.replacements, force=True)
            self._is_sized = True
            return
        swarm.discard_candidates(candidates, decision.walkers)
        if decision.has_improved and (archived := go_explore.archive.walkers):
            self.backtracking.clear_failure()
            self.backtracking.history.switch_branch(decision.walkers, archived)
            self.schedule.set_time(int(decision.walkers.times[0]))
            self._max_useful_size = useful_size.RESTART_SIZE

    def _can_explore(self) -> bool:
        """Where points can be lost only a whole episode counts, so its cost is reserved."""
        reserve = _FINISHING_RESERVE * (self.swarm.horizon or 0) if self.trend.loss_count else 0
        return self.swarm.budget.remaining > 2 * self.schedule.move_cost + reserve

    def _resize_population(self, size: int) -> None:
        previous = self.swarm.walkers
        self.swarm.resize(size)
        if len(previous) > size and self.swarm.walkers.done.all():  # none could move
            self.swarm.restart(previous.where(previous.running))
            self.swarm.resize(size)

    def _compute_size(self, time: int) -> int:
        schedule = self.schedule
        if self._is_textbook and schedule.fixed_size is not None:
            return schedule.fixed_size
        must_finish = self.backtracking.finished is None and (
            self.trend.loss_count > 0 or not schedule.has_backtracked
        )
        max_useful_size = self._max_useful_size if self._adapts_size else None
        remaining = max(self.swarm.budget.remaining, 1)
        return schedule.compute_size(remaining, time, max_useful_size, must_finish)
