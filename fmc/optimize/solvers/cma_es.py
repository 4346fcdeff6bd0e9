"""Surrogate-assisted active CMA-ES, with bounds and integer variables."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fmc.optimize.numerics import TINY
from fmc.optimize.search_space import SearchSpace
from fmc.optimize.solvers.cma_es_update import (
    compute_strategy_parameters,
    create_distribution,
    transform_normals,
    update_distribution,
)
from fmc.optimize.solvers.context import Algorithm, Proposal, Solution, Solver, SolverContext
from fmc.optimize.solvers.surrogate import Surrogate
from fmc.utils.types import Array

MIN_POPULATION_SIZE = 4
RESERVED_DRAWS_PER_POINT = 3
"""Uniform numbers that `CmaEs.run_generation` draws and discards for each point.

The position of the random stream is part of the stored formats. A version 1 file identifies most
points of a long run only by a hash, and they are recovered by repeating the same draws.
"""


@dataclass(frozen=True)
class CmaEsConfig:
    """The settings of `CmaEs` and `run_cma_es`.

    `max_std` below is the largest standard deviation of a coordinate, in scaled coordinates. The
    *range* is the worst median merit of the last window of generations, less the best merit.
    """

    # Each coordinate outside the bounds worsens a point's rank, in proportion to this.
    bound_penalty: float = 2
    # An integer variable whose standard deviation is below its spacing divided by
    # `integer_spacing_ratio` would never change again, so it mutates by ±1. The rate is the
    # expected number of such mutations per point.
    integer_mutation_rate: float = 0.3
    integer_spacing_ratio: float = 3

    # The termination criteria are checked at this interval, in generations.
    check_interval: int = 4
    # The window is `window_factor` (1 + dim / population size) generations.
    window_factor: int = 10
    tol_x: float = 1e-14
    tol_up_x: float = 1e20
    tol_fun: float = 1e-14
    # Stop if the best merit is more than this many ranges above the incumbent.
    max_ranges_above_incumbent: float = 3
    # Stop if the median has not improved over `stagnation_windows` windows, provided that
    # `max_std` is below `stagnation_std` or the run is longer than `max_stagnant_windows` windows.
    stagnation_windows: int = 4
    stagnation_std: float = 0.05
    max_stagnant_windows: int = 12
    # A competitive run is polished once when `max_std` falls below `polish_std`. It stops below
    # `polished_std` if it has not reached the polished merit.
    polish_std: float = 1e-3
    polished_std: float = 5e-5
    # A run has converged if `max_std` is below `converged_std`, or if it is below
    # `max_std_at_minimum` and the range is below `converged_range` times the best merit.
    converged_std: float = 1e-8
    max_std_at_minimum: float = 1e-4
    converged_range: float = 1e-10


DEFAULT_CONFIG = CmaEsConfig()


def compute_default_population_size(dim: int) -> float:
    """Return 4 + 3 ln(dim), the default population size of CMA-ES, before rounding."""
    return 4 + 3 * math.log(dim)


class CmaEs:
    """The state of one CMA-ES run.

    Args:
        space: The bounds and the integer variables.
        mean: The initial mean, in scaled coordinates.
        sigma: The initial step size.
        use_surrogate: Whether to run generations on a `Surrogate` between the real ones.
        config: The settings.

    Attributes:
        distribution: The search distribution.
        best: The best solution that `run_generation` has evaluated.
        generation_count: The calls of `run_generation` so far.
    """

    def __init__(
        self,
        space: SearchSpace,
        mean: Array,
        sigma: float = 0.2,
        use_surrogate: bool = True,
        config: CmaEsConfig = DEFAULT_CONFIG,
    ) -> None:
        self.distribution = create_distribution(mean, sigma)
        self.best = Solution(space.start, math.inf)
        self.generation_count = 0
        self.config = config
        self._space = space
        self._parameters = compute_strategy_parameters(space.dim, MIN_POPULATION_SIZE)
        self._surrogate = Surrogate(space.dim) if use_surrogate else None
        self._integer_count = int(space.integer_mask.sum())
        self._samples = np.empty((0, space.dim))  # the last population, before clipping

    @property
    def standard_deviations(self) -> Array:
        """`(dim,)`: the standard deviation of each coordinate."""
        covariance = self.distribution.covariance
        variances = covariance.diagonal() if covariance.shape[1] > 1 else covariance[:, 0]
        return self.distribution.sigma[0] * np.sqrt(np.abs(variances))

    def ask(self, population_size: int, rng: np.random.Generator) -> Array:
        """Return `(population_size, dim)` points, clipped to the bounds."""
        if MIN_POPULATION_SIZE <= population_size != len(self._parameters.weights):
            self._parameters = compute_strategy_parameters(self._space.dim, population_size)
        self._run_surrogate_generations(rng)
        self._samples = self._sample_points(population_size, rng)
        if self._integer_count:
            self._samples += self._sample_integer_mutations(self._samples.shape, rng)
        return self._space.clip_points(self._samples)

    def tell(self, points: Array, merits: Array) -> None:
        """Update the distribution with the `merits` of the `points` that `ask` last returned.

        A population below `MIN_POPULATION_SIZE` is too small to rank, and changes nothing.
        """
        if len(points) < MIN_POPULATION_SIZE:
            return
        self._update_distribution(self._samples, points, merits)
        if self._surrogate:
            self._surrogate.update(self.distribution, points, merits)

    def run_generation(self, population_size: int, rng: np.random.Generator) -> Solver[Array]:
        """Sample, evaluate and update once, and return the merits."""
        points = self.ask(population_size, rng)
        merits = (yield Proposal(Algorithm.CMA_ES, points)).merits
        self.tell(points, merits)
        rng.random(RESERVED_DRAWS_PER_POINT * population_size)
        best_index = merits.argmin()
        if merits[best_index] < self.best.merit:
            self.best = Solution(points[best_index].copy(), float(merits[best_index]))
        self.generation_count += 1
        return merits

    def _sample_points(self, count: int, rng: np.random.Generator) -> Array:
        return transform_normals(self.distribution, rng.standard_normal((count, self._space.dim)))

    def _sample_integer_mutations(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        spacings = self._space.integer_spacings
        probability = self.config.integer_mutation_rate / max(self._integer_count, 2)
        mutation_mask = rng.random(shape) < probability
        mutation_mask &= self.standard_deviations < spacings / self.config.integer_spacing_ratio
        return np.where(mutation_mask, rng.choice([-1, 1], shape) * spacings, 0.0)

    def _update_distribution(self, samples: Array, points: Array, merits: Array) -> None:
        ranking = merits.argsort()
        if (samples != points).any():
            # A sample outside the bounds has the rank of its clipped point, plus a penalty.
            distances = (samples - points) / (self.standard_deviations + TINY)
            penalties = self.config.bound_penalty * len(ranking) * (distances**2).mean(axis=1)
            ranking = (ranking.argsort() + penalties).argsort()
        update_distribution(self.distribution, self._parameters, samples, ranking)

    def _run_surrogate_generations(self, rng: np.random.Generator) -> None:
        if self._surrogate is None or self._surrogate.model is None:
            return
        for _ in range(self._surrogate.generation_count):
            samples = self._sample_points(len(self._parameters.weights), rng)
            points = self._space.clip_points(samples)
            self._update_distribution(samples, points, self._surrogate.model.predict(points))


def run_cma_es(
    context: SolverContext,
    cma_es: CmaEs,
    population_size: int,
    polish: Callable[[Solution], Solver[Solution]],
    is_preemptible: bool = True,
) -> Solver[Solution]:
    """Run `cma_es` until a termination criterion holds, and return its best solution.

    Args:
        context: The shared state of the minimization.
        cma_es: A new run.
        population_size: λ.
        polish: The local search that refines the best solution.
        is_preemptible: Whether to stop as soon as the context has an external solution.
    """
    config = cma_es.config
    integer_mask = context.space.integer_mask
    # Convergence is measured on the continuous variables, if there are any.
    monitored_mask = integer_mask if integer_mask.all() else ~integer_mask
    window = config.window_factor + config.window_factor * context.space.dim // population_size
    medians: deque[float] = deque(maxlen=config.stagnation_windows * window)
    is_global = cma_es.distribution.sigma[0] > config.polish_std
    polished = None
    while not (is_preemptible and context.external_solutions):
        merits = yield from cma_es.run_generation(population_size, context.rng)
        medians.append(float(np.sort(merits)[population_size // 2]))
        if cma_es.generation_count % config.check_interval:
            continue
        max_std = cma_es.standard_deviations[monitored_mask].max()
        if _should_terminate(cma_es, max_std, list(medians), window, context.best.merit):
            break
        best_merit = cma_es.best.merit
        if polished is None:
            merit_range = max(list(medians)[-window:]) - best_merit
            is_competitive = best_merit <= context.best.merit + merit_range
            if is_global and is_competitive and max_std < config.polish_std:
                polished = yield from polish(cma_es.best)
        elif max_std < config.polished_std and polished.merit < best_merit:
            break
    # CMA-ES converges slowly on an active constraint, and while integer variables mutate.
    if context.has_constraints or (integer_mask.any() and cma_es.best.merit <= context.best.merit):
        yield from polish(cma_es.best)
    max_std = cma_es.standard_deviations[monitored_mask].max()
    merit_range = max(list(medians)[-window:], default=math.inf) - cma_es.best.merit
    is_flat = merit_range <= config.converged_range * abs(cma_es.best.merit)
    if max_std < (config.max_std_at_minimum if is_flat else config.converged_std):
        context.record_minimum(cma_es.best)
    return cma_es.best


def _should_terminate(
    cma_es: CmaEs, max_std: float, medians: list[float], window: int, incumbent_merit: float
) -> bool:
    config = cma_es.config
    best_merit = cma_es.best.merit
    recent_medians = medians[-window:]
    merit_range = max(recent_medians) - best_merit
    if max_std < config.tol_x or max_std > config.tol_up_x:
        return True
    if not merit_range > config.tol_fun * abs(best_merit):
        return True
    optimistic_merit = best_merit - config.max_ranges_above_incumbent * merit_range
    if len(medians) >= window and optimistic_merit > incumbent_merit:
        return True
    has_full_history = len(medians) == config.stagnation_windows * window
    is_stagnant = has_full_history and min(recent_medians) >= min(medians[:window])
    is_long = cma_es.generation_count > config.max_stagnant_windows * window
    return is_stagnant and (max_std < config.stagnation_std or is_long)
