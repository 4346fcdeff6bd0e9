"""The algorithm portfolio: which solver receives the next evaluations.

The schedule does not depend on the budget, so a run with a larger budget extends a smaller one.
"""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fmc.critics.basins import Basins
from fmc.optimize.moves import Coordinate, Difference, Uniform
from fmc.optimize.portfolio_options import DEFAULT_CONFIG, PortfolioConfig, PortfolioOptions
from fmc.optimize.solvers.basin_hopping import BasinHopping
from fmc.optimize.solvers.brent_step import detect_separability, run_brent_step
from fmc.optimize.solvers.cma_es import CmaEs, compute_default_population_size, run_cma_es
from fmc.optimize.solvers.context import Algorithm, Proposal, Solution, Solver, SolverContext
from fmc.optimize.solvers.interleaving import interleave_solvers
from fmc.optimize.solvers.limited_memory import create_local_search
from fmc.optimize.solvers.multiscale import MultiscaleSearch, finish_local_search
from fmc.optimize.solvers.noisy_cma_es import run_noisy_cma_es
from fmc.optimize.solvers.quasi_newton import QuasiNewton
from fmc.optimize.solvers.rescaling import measure_scales, run_rescaled
from fmc.optimize.solvers.swarm_solver import SwarmConfig, SwarmSolver, run_swarm_restarts
from fmc.protocols import Policy
from fmc.utils.types import Array

MAX_POPULATION_ELEMENTS = 2**22
"""The population of IPOP-CMA-ES stops growing at this many coordinates, which bounds its memory."""
SCALE_RESTART_SHARE = 0.5
"""The weight of `MultiscaleSearch.run_restart`, in a space without a reliable scale."""


@dataclass
class PortfolioEntry:
    """A global solver under weighted fair queuing: the lowest `virtual_time` runs next.

    Attributes:
        run: Runs one turn of the solver.
        share: The solver's weight.
        virtual_time: The sum, over its turns, of the evaluations divided by the weight.
    """

    run: Callable[[], Solver[None]]
    share: float
    virtual_time: float


class Portfolio:
    """Creates the solvers of one minimization.

    Raises:
        InputError: If no solver could use `options.critic` or `options.distance`.
    """

    def __init__(
        self,
        context: SolverContext,
        options: PortfolioOptions,
        config: PortfolioConfig = DEFAULT_CONFIG,
    ) -> None:
        self._context = context
        self._options = options
        self._config = config
        self._parts = options.select_parts(context)
        self._swarm_config = SwarmConfig(
            "cloning" in self._parts, "memory" in self._parts, options.critic, options.distance
        )
        default_size = compute_default_population_size(context.space.dim)
        self._population_size = round(config.population_factor * default_size)
        self._dedicated_swarm_size = round(default_size)
        self._cma_es_endpoints = Basins()
        use_descent = "descent" in self._parts and options.moves is None
        self._multiscale = MultiscaleSearch(context, use_descent)
        self._restart_count = 0
        self._swarm: SwarmSolver | None = None

    def create_primary_solver(self) -> Solver[None]:
        """Return the solver that receives every evaluation that it can use. It never ends."""
        if self._options.moves is not None:
            return self._run_primary_moves(self._options.moves)
        if self._options.noisy:
            return self._run_noisy_search()
        if self._options.selection_arguments:
            return interleave_solvers(
                self._context, self._run_schedule(), self._run_dedicated_swarm(), self._swarm_lead
            )
        return self._run_schedule()

    def create_secondary_solver(self) -> Solver[None]:
        """Return a solver for the part of a batch that earlier solvers leave empty."""
        if self._options.moves is not None:
            return self._run_user_moves(deepcopy(self._options.moves))
        return self._run_independent_restarts()

    def count_evaluations_before_cloning(self) -> int:
        """Return a lower bound on the evaluations that precede the first cloning phase."""
        context = self._context
        if self._options.moves is not None:
            return context.batch_size + 2 * context.round_to_batches(self._population_size)
        return context.batch_size + self._swarm_lead

    @property
    def _swarm_lead(self) -> int:
        return self._context.round_to_batches(self._dedicated_swarm_size)

    def _run_schedule(self) -> Solver[None]:
        """Run the local phase and the global phase, at the function's scale too if it differs."""
        context = self._context
        space = context.space
        multiscale = self._multiscale
        if space.has_small_start:
            start = yield from self._select_start()
            yield from multiscale.locate_region(start)
            solver = self._run_both_phases()
        else:
            local_search = yield from self._run_local_phase()
            solver = self._run_global_phase(local_search)
            if not space.has_reliable_scale:
                if len(local_search.decreases) > self._config.probe_iterations:
                    yield from finish_local_search(local_search)
                yield from multiscale.locate_region(context.best.point)
        if multiscale.needs_own_search:
            rescaled_solver = multiscale.run(
                lambda local: Portfolio(local, self._options, self._config)._run_both_phases()
            )
            solver = interleave_solvers(context, rescaled_solver, solver, 0)
        yield from solver

    def _run_both_phases(self) -> Solver[None]:
        local_search = yield from self._run_local_phase()
        yield from self._run_global_phase(local_search)

    def _select_start(self) -> Solver[Array]:
        """Evaluate `x0`, and return it or a better external solution."""
        context = self._context
        yield Proposal(Algorithm.SAMPLING, context.space.start[None])
        context.external_solutions.clear()
        return context.best.point

    def _run_noisy_search(self) -> Solver[None]:
        context = self._context
        if context.space.has_small_start:
            start = context.best.point
            scales = yield from measure_scales(context, start, is_noisy=True)
            yield from run_rescaled(context, start, scales, run_noisy_cma_es)
        else:
            yield from run_noisy_cma_es(context)

    def _run_primary_moves(self, moves: Sequence[Policy]) -> Solver[None]:
        context = self._context
        solver = self._run_user_moves(moves)
        if context.space.has_small_start:
            multiscale = self._multiscale
            start = yield from self._select_start()
            yield from multiscale.locate_region(start)
            if multiscale.needs_own_search:
                rescaled_solver = multiscale.run(
                    lambda local: run_swarm_restarts(
                        local, deepcopy(moves), self._population_size, self._swarm_config
                    )
                )
                solver = interleave_solvers(context, rescaled_solver, solver, 0)
        yield from solver

    def _run_global_phase(self, local_search: QuasiNewton) -> Solver[None]:
        """Share the evaluations among the global solvers."""
        context = self._context
        config = self._config
        dim = context.space.dim
        local_decrease = sum(local_search.decreases[config.probe_iterations :])

        # A negative virtual time is a head start, and a positive one is a delay.
        hopping = PortfolioEntry(self._run_basin_hopping, config.rugged_hopping_share, 0)
        if self._is_smooth(local_search):
            hopping.share = config.smooth_hopping_share
            hopping.virtual_time = -config.hopping_head_start * dim
        delay = config.minor_solver_delay * dim
        swarm = PortfolioEntry(self._run_swarm, config.swarm_share, delay)
        ipop = PortfolioEntry(self._run_ipop_restart, config.ipop_share, -1)
        local_cma_es = PortfolioEntry(self._run_local_cma_es, config.local_cma_es_share, delay)
        entries = []
        if "hops" in self._parts:
            entries.append(hopping)
        if "roaming" in self._parts:
            entries.append(swarm)
        if "covariance" in self._parts:
            entries += [ipop, local_cma_es]
        if "descent" in self._parts and not context.space.has_reliable_scale:
            entries.append(PortfolioEntry(self._multiscale.run_restart, SCALE_RESTART_SHARE, -1))

        leader = None
        while True:
            if context.external_solutions:
                context.external_solutions.clear()
                yield from self._polish_solution(context.best)
            entry = min(entries, key=lambda entry: entry.virtual_time, default=swarm)
            previous_count = context.evaluation_count
            previous_merit = context.best.merit
            yield from entry.run()
            merit = context.best.merit
            if merit < previous_merit - config.min_relative_improvement * abs(merit):
                leader = entry
            if entry is ipop and previous_merit - merit > config.funnel_ratio * local_decrease:
                hopping.share = config.rugged_hopping_share
            share = entry.share * (config.leader_factor if entry is leader else 1)
            entry.virtual_time += max(context.evaluation_count - previous_count, 1) / share

    def _run_local_phase(self) -> Solver[QuasiNewton]:
        """Run the solvers that finish a unimodal or separable function in few evaluations."""
        context = self._context
        config = self._config
        start = context.space.start
        if context.external_solutions or "descent" not in self._parts:
            start = yield from self._select_start()
        search = create_local_search(context, start)
        if "descent" in self._parts:
            yield from search.run(max_iterations=config.probe_iterations)
        if not math.isfinite(context.best.merit):
            count = context.round_to_batches(config.fallback_sample_count)
            yield Proposal(Algorithm.SAMPLING, context.space.sample(count, context.rng))
            search = create_local_search(context, context.best.point)
        if "axes" in self._parts and (yield from detect_separability(context)):
            solution = yield from run_brent_step(context)
            yield from self._polish_solution(solution)
        elif "descent" in self._parts:
            yield from search.run()
            if not search.has_converged and self._is_smooth(search):
                yield from self._run_cma_es(
                    context.best.point, config.continuation_sigma, self._population_size // 2
                )
        return search

    def _is_smooth(self, search: QuasiNewton) -> bool:
        """On a rugged function, a local search ends near its start."""
        distance = np.sqrt(np.mean((search.point - search.start) ** 2))
        return bool(distance > self._config.min_smooth_distance)

    def _polish_solution(self, solution: Solution) -> Solver[Solution]:
        if "descent" not in self._parts:
            return solution
        search = create_local_search(self._context, solution.point, self._config.polish_step)
        return (yield from search.run())

    def _run_ipop_restart(self) -> Solver[None]:
        """IPOP-CMA-ES (Auger and Hansen, 2005): each restart doubles the population."""
        config = self._config
        mean = self._sample_restart_mean() if self._restart_count else self._context.space.start
        size = self._population_size * 2 ** min(self._restart_count, config.max_doublings)
        size = min(size, MAX_POPULATION_ELEMENTS // self._context.space.dim)
        self._restart_count += 1
        yield from self._run_cma_es(mean, config.global_sigma, size)

    def _run_local_cma_es(self) -> Solver[None]:
        """CMA-ES around the incumbent, with a small population and a log-uniform step size."""
        config = self._config
        exponent = -config.local_sigma_decades * self._context.rng.random()
        sigma = config.max_local_sigma * 10**exponent
        yield from self._run_cma_es(self._context.best.point, sigma, self._population_size // 2)

    def _run_independent_restarts(self) -> Solver[None]:
        while True:
            mean = self._sample_restart_mean()
            yield from self._run_cma_es(
                mean, self._config.global_sigma, self._population_size, is_preemptible=False
            )

    def _run_cma_es(
        self, mean: Array, sigma: float, population_size: int, is_preemptible: bool = True
    ) -> Solver[None]:
        context = self._context
        cma_es = CmaEs(context.space, mean, sigma, use_surrogate="model" in self._parts)
        size = context.round_to_batches(max(population_size, self._config.min_population_size))
        best = yield from run_cma_es(context, cma_es, size, self._polish_solution, is_preemptible)
        self._cma_es_endpoints.remember(best.point[None])

    def _sample_restart_mean(self) -> Array:
        """Return the random candidate that is farthest from the results of earlier runs."""
        context = self._context
        count = self._config.restart_candidate_count if "memory" in self._parts else 1
        center = context.space.center
        offsets = context.space.sample(count, context.rng) - center
        candidates = center + self._config.restart_range * offsets
        # Rounding makes all distant candidates tie, so that the choice does not favor corners.
        return candidates[np.argmax(self._cma_es_endpoints.weights(candidates).round(1))]

    @cached_property
    def _basin_hopping(self) -> BasinHopping:
        return BasinHopping(self._context, self._swarm_config)

    def _run_basin_hopping(self) -> Solver[None]:
        return self._basin_hopping.step()

    def _run_swarm(self) -> Solver[None]:
        """Step a swarm with coordinate and difference moves, which assume no smoothness."""
        context = self._context
        if self._swarm is None:
            self._swarm = self._create_swarm(_create_swarm_moves(), self._population_size)
            yield from self._swarm.initialize_uniformly()
        previous_merit = yield from self._step_swarm(self._swarm)
        if context.best.merit < previous_merit:
            yield from self._polish_solution(context.best)

    def _run_dedicated_swarm(self) -> Solver[None]:
        """Run the swarm that gives the user's critic and distance half of the evaluations."""
        if "roaming" not in self._parts:
            basin_hopping = BasinHopping(self._context, self._swarm_config)
            while True:
                yield from basin_hopping.step()
        # A small population that starts with a `Uniform` step clones after its first batch.
        solver = self._create_swarm([Uniform(), *_create_swarm_moves()], self._dedicated_swarm_size)
        while True:
            yield from self._step_swarm(solver)

    def _create_swarm(self, moves: Sequence[Policy], n_walkers: int) -> SwarmSolver:
        context = self._context
        n_walkers = context.round_to_batches(n_walkers)
        return SwarmSolver(context, moves, n_walkers, context.best.point, self._swarm_config)

    def _step_swarm(self, solver: SwarmSolver) -> Solver[float]:
        """Run one turn of `solver`, and return the merit that the incumbent had before it."""
        solver.inject_incumbent()
        previous_merit = self._context.best.merit
        for _ in range(self._config.swarm_steps_per_turn):
            yield from solver.step()
        return previous_merit

    def _run_user_moves(self, moves: Sequence[Policy]) -> Solver[None]:
        return run_swarm_restarts(self._context, moves, self._population_size, self._swarm_config)


def _create_swarm_moves() -> list[Policy]:
    return [Coordinate(), Coordinate(2), Difference()]
