"""Monotonic basin hopping with a population: a swarm whose walkers are local minima.

Each walker is perturbed and then descends to a local minimum (Wales and Doye, "Global Optimization
by Basin-Hopping", 1997). The walker moves there only if it is no worse, and the swarm then clones.
"""

from dataclasses import dataclass

from fmc.optimize.moves import Coordinate, Gaussian, Uniform
from fmc.optimize.solvers.context import Algorithm, Solution, Solver, SolverContext
from fmc.optimize.solvers.limited_memory import create_local_search
from fmc.optimize.solvers.swarm_solver import SwarmConfig, SwarmSolver
from fmc.protocols import Policy
from fmc.utils.types import Array


@dataclass(frozen=True)
class BasinHoppingConfig:
    """The settings of `BasinHopping`. Lengths are in scaled coordinates.

    Attributes:
        n_walkers: The size of the population.
        coordinate_count: The adjacent coordinates that a `Coordinate` perturbation changes.
        min_coordinate_step: The `smallest` argument of that perturbation.
        gaussian_sigma: The step size of the `Gaussian` perturbation.
        initial_step: The first step of each local search.
    """

    n_walkers: int = 4
    coordinate_count: int = 3
    min_coordinate_step: float = 0.3
    gaussian_sigma: float = 0.08
    initial_step: float = 0.1


DEFAULT_CONFIG = BasinHoppingConfig()


class BasinHopping:
    """A population of local minima. Its first step draws the start points uniformly."""

    def __init__(
        self,
        context: SolverContext,
        swarm_config: SwarmConfig,
        config: BasinHoppingConfig = DEFAULT_CONFIG,
    ) -> None:
        self._context = context
        self._config = config
        moves: list[Policy] = [
            Uniform(),
            Coordinate(config.coordinate_count, config.min_coordinate_step),
            Gaussian(config.gaussian_sigma, adaptive=False),
        ]
        self._solver = SwarmSolver(
            context, moves, config.n_walkers, context.space.start, swarm_config
        )

    def step(self) -> Solver[None]:
        """Run one local search for each walker, clone, and inject the incumbent."""
        yield from self._solver.step(self._run_local_search)
        self._solver.inject_incumbent()

    def _run_local_search(self, start: Array) -> Solver[Solution]:
        context = self._context
        search = create_local_search(
            context, start, self._config.initial_step, Algorithm.BASIN_HOPPING
        )
        return search.run(incumbent_merit=context.best.merit)
