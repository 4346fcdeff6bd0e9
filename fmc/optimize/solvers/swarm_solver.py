"""Fractal Monte Carlo on a function: a `Swarm` whose moves are accepted only if they improve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fmc.critics.basins import Basins
from fmc.optimize.landscape import Landscape, make_transition
from fmc.optimize.moves import Mixture
from fmc.optimize.search_space import SearchSpace
from fmc.optimize.solvers.context import Algorithm, Proposal, Solution, Solver, SolverContext
from fmc.optimize.solvers.endpoints import EndpointClusters
from fmc.protocols import Critic, Distance, Policy
from fmc.selection import FmcCloning, NoCloning
from fmc.swarm import Swarm
from fmc.utils.types import Array
from fmc.walkers import Walkers


@dataclass(frozen=True)
class SwarmConfig:
    """The selection phase of a `SwarmSolver`.

    Attributes:
        use_cloning: Whether walkers clone. Otherwise each is an independent hill climber.
        use_basins_critic: Whether to use a `Basins` critic, unless `critic` is given.
        critic: The user's critic. It receives walkers in the user's coordinates.
        distance: The user's distance. It receives points in the user's coordinates.
    """

    use_cloning: bool = True
    use_basins_critic: bool = True
    critic: Critic | None = None
    distance: Distance | None = None


@dataclass(frozen=True)
class SwarmRestartConfig:
    """The settings of `run_swarm_restarts`.

    Attributes:
        stagnation_steps: With `stagnation_steps_per_dim`, the steps without an improvement after
            which the swarm restarts.
        stagnation_steps_per_dim: See `stagnation_steps`.
        population_growth: The factor by which each restart multiplies the number of walkers.
        max_walkers: The limit on that growth.
    """

    stagnation_steps: int = 30
    stagnation_steps_per_dim: int = 5
    population_growth: int = 2
    max_walkers: int = 1024


DEFAULT_RESTART_CONFIG = SwarmRestartConfig()


class SwarmSolver:
    """Steps a `Swarm` with the solver protocol. All walkers begin at the start, unevaluated.

    Args:
        context: The shared state of the minimization.
        moves: The moves, of which a `Mixture` selects one for each step.
        n_walkers: The size of the population.
        center: The point at which moves with a distribution of their own begin.
        config: The selection phase.
    """

    def __init__(
        self,
        context: SolverContext,
        moves: Sequence[Policy],
        n_walkers: int,
        center: Array,
        config: SwarmConfig,
    ) -> None:
        space = context.space
        self._context = context
        self._mixture = Mixture(moves)
        self._mixture.begin(context, center)
        critic: Critic | None = None
        if config.critic is not None:
            critic = _decode_critic_inputs(config.critic, space)
        elif config.use_basins_critic:
            critic = Basins()
        distance: Distance | None = None
        if config.distance is not None:
            distance = _decode_distance_inputs(config.distance, space)
        self.swarm = Swarm(
            Landscape(space),
            n_walkers,
            policy=self._mixture,
            distance=distance,
            critic=critic,
            selection=FmcCloning() if config.use_cloning else NoCloning(),
            cumulative=False,
            ancestry=False,
            rng=context.rng,
        )

    @property
    def best(self) -> Solution:
        """The best solution that any walker has had."""
        return Solution(self.swarm.best.states[0], -self.swarm.best_score)

    def initialize_uniformly(self) -> Solver[None]:
        """Replace every walker by one at a uniformly random point."""
        points = self._context.space.sample(self.swarm.n_walkers, self._context.rng)
        evaluations = yield Proposal(Algorithm.SWARM, points)
        self.swarm.inject(make_transition(points, evaluations.merits), force=True)

    def inject(self, solutions: Sequence[Solution]) -> None:
        """Replace the worst walkers by `solutions`."""
        points, merits = map(np.array, zip(*solutions, strict=True))
        self.swarm.inject(make_transition(points, merits), force=True)

    def inject_incumbent(self) -> None:
        """Inject the best solution of all solvers, if it is better than this swarm's."""
        if self._context.best.merit < -self.swarm.best_score:
            self.inject([self._context.best])

    def step(self, local_search: Callable[[Array], Solver[Solution]] | None = None) -> Solver[None]:
        """Move, evaluate and clone once. `local_search` first refines each proposed point."""
        move = self.swarm.propose()
        points = self._context.space.clip_points(move.actions)
        if local_search is None:
            merits = (yield Proposal(Algorithm.SWARM, points)).merits
        else:
            merits = np.empty(len(points))
            for i in range(len(points)):
                points[i], merits[i] = yield from local_search(points[i].copy())
        self._context.swarm_step_count += 1
        self._mixture.learn(points, merits)
        previous_merits = -self.swarm.walkers.scores
        accepted_points = np.where((merits <= previous_merits)[:, None], points, move.states)
        accepted_merits = np.minimum(merits, previous_merits)
        self.swarm.absorb(move, make_transition(accepted_points, accepted_merits))


def run_swarm_restarts(
    context: SolverContext,
    moves: Sequence[Policy],
    n_walkers: int,
    swarm_config: SwarmConfig,
    config: SwarmRestartConfig = DEFAULT_RESTART_CONFIG,
) -> Solver[None]:
    """Run a swarm with `moves`, and restart it with more walkers whenever it stagnates."""
    stagnation_limit = config.stagnation_steps + config.stagnation_steps_per_dim * context.space.dim
    yield Proposal(Algorithm.SAMPLING, context.space.start[None])
    context.external_solutions.append(context.best)  # to be injected into the first swarm
    endpoints = EndpointClusters(context)
    while True:
        size = context.round_to_batches(n_walkers)
        solver = SwarmSolver(context, moves, size, context.best.point, swarm_config)
        yield from solver.initialize_uniformly()
        stagnant_steps = 0
        while stagnant_steps < stagnation_limit:
            if context.external_solutions:
                solver.inject(context.external_solutions)
                context.external_solutions.clear()
            previous_score = solver.swarm.best_score
            yield from solver.step()
            stagnant_steps = 0 if solver.swarm.best_score > previous_score else stagnant_steps + 1
        endpoints.add_endpoint(solver.best)
        n_walkers = min(config.population_growth * n_walkers, config.max_walkers)


def _decode_critic_inputs(critic: Critic, space: SearchSpace) -> Critic:
    def compute_weights(walkers: Walkers) -> Array:
        xs = space.decode(walkers.states)
        actions = None if walkers.actions is None else space.decode(walkers.actions)
        return critic(replace(walkers, states=xs, observations=xs, actions=actions))

    return compute_weights


def _decode_distance_inputs(distance: Distance, space: SearchSpace) -> Distance:
    return lambda points, others: distance(space.decode(points), space.decode(others))
