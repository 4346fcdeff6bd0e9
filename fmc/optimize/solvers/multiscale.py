"""Searches at the scale of the function, for a space whose own scale may be far from it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fmc.optimize.search_space import UNBOUNDED_WIDTH_FACTOR
from fmc.optimize.solvers.context import Solver, SolverContext
from fmc.optimize.solvers.limited_memory import create_local_search
from fmc.optimize.solvers.quasi_newton import QuasiNewton
from fmc.optimize.solvers.rescaling import measure_scales, run_rescaled
from fmc.utils.types import Array

MAX_LOCAL_SEARCH_RUNS = 3


@dataclass(frozen=True)
class MultiscaleConfig:
    """The settings of `MultiscaleSearch`.

    Attributes:
        max_descents: The limit on consecutive local searches, each with new scales.
        min_relative_improvement: A local search that improves the merit by less is the last.
        max_similar_ratio: A region is similar to the space's own if its widths are within this
            factor of 1.
        restart_decades: The standard deviation of the decimal logarithm of the factor by which a
            restart multiplies the start, at most.
        max_distance: The region is replaced once the incumbent is this many widths away.
    """

    max_descents: int = 8
    min_relative_improvement: float = 1e-6
    max_similar_ratio: float = 30
    restart_decades: float = 2
    max_distance: float = 4


DEFAULT_CONFIG = MultiscaleConfig()


class MultiscaleSearch:
    """Tracks the region around the incumbent over which the function varies.

    Args:
        context: The shared state of the minimization.
        use_descent: Whether to run local searches. Otherwise the scales are only measured.
        config: The settings.
    """

    def __init__(
        self, context: SolverContext, use_descent: bool, config: MultiscaleConfig = DEFAULT_CONFIG
    ) -> None:
        self._context = context
        self._use_descent = use_descent
        self._config = config
        self._origin = context.space.start
        self._scales = np.ones(context.space.dim)
        self._min_scales: Array | None = None
        self._restart_count = 0

    @property
    def needs_own_search(self) -> bool:
        """Whether the region differs so much from the space's own that it needs its own solvers."""
        space = self._context.space
        ratios = np.maximum(self._scales, 1 / self._scales)
        distances = np.abs(self._origin - space.center)
        config = self._config
        return bool(
            ratios.max() > config.max_similar_ratio or distances.max() > config.max_distance
        )

    def locate_region(self, start: Array) -> Solver[None]:
        """Descend from `start`, measuring the scales again wherever a local search ends."""
        context = self._context
        space = context.space
        point = start
        for _ in range(self._config.max_descents):
            previous_merit = context.best.merit
            scales = yield from measure_scales(context, point)
            if self._min_scales is None:
                # A variable whose best value is near 0 keeps its first scale, up to that of 1.
                self._min_scales = np.minimum(scales, UNBOUNDED_WIDTH_FACTOR * space.unit_lengths)
            if not self._use_descent:
                break
            yield from run_rescaled(context, point, scales, _run_local_search)
            point = context.best.point
            if not self._has_improved(previous_merit):
                break
        assert self._min_scales is not None
        self._origin = context.best.point
        magnitudes = UNBOUNDED_WIDTH_FACTOR * space.compute_magnitudes(self._origin)
        scales = np.max([scales, magnitudes, self._min_scales], axis=0)
        self._scales = np.minimum(scales, space.high - space.low)

    def run_restart(self) -> Solver[None]:
        """Descend from the start, and in later calls from the start times random factors.

        Uniform samples of a wide region almost never have the magnitude of the start, or less.
        """
        context = self._context
        space = context.space
        rng = context.rng
        point = space.start
        if self._restart_count:
            decades = self._config.restart_decades * rng.random()
            exponents = decades * (rng.standard_normal() + rng.standard_normal(space.dim) / 2)
            point = space.clip_points(point * 10**exponents)
        self._restart_count += 1
        previous_merit = context.best.merit
        magnitudes = np.maximum(space.compute_magnitudes(point), space.integer_spacings)
        yield from run_rescaled(
            context,
            point,
            np.minimum(magnitudes, space.high - space.low),
            lambda local: create_local_search(local, local.space.start).run(local.best.merit),
        )
        if self._has_improved(previous_merit):
            yield from self.locate_region(context.best.point)

    def _has_improved(self, previous_merit: float) -> bool:
        merit = self._context.best.merit
        return merit < previous_merit - self._config.min_relative_improvement * abs(merit)

    def run(self, create_solver: Callable[[SolverContext], Solver[None]]) -> Solver[None]:
        """Run a global solver in the region, and in a new one whenever the incumbent leaves it."""
        context = self._context
        while True:
            yield from run_rescaled(
                context, self._origin, self._scales, create_solver, self._config.max_distance
            )
            yield from self.locate_region(context.best.point)


def _run_local_search(context: SolverContext) -> Solver[None]:
    yield from finish_local_search(create_local_search(context, context.space.start))


def finish_local_search(search: QuasiNewton) -> Solver[None]:
    """Run `search` past its iteration limit: a badly scaled problem often has a long valley."""
    for _ in range(MAX_LOCAL_SEARCH_RUNS):
        yield from search.run()
