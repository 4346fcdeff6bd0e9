"""The solver protocol, and the state that all solvers of one minimization share."""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from enum import StrEnum, auto
from itertools import compress
from typing import NamedTuple

import numpy as np

from fmc.optimize.search_space import SearchSpace
from fmc.utils.types import Array

INFEASIBLE_MERIT = 1e100
"""The merit of an infeasible point is `INFEASIBLE_MERIT * (1 + total violation)`."""
MAX_MINIMA = 20
MIN_MINIMA_SEPARATION = 0.01
"""The Chebyshev distance, in scaled coordinates, above which two minima are distinct."""


class Algorithm(StrEnum):
    """The source of an evaluation, as a result reports it."""

    SAMPLING = auto()
    QUASI_NEWTON = auto()
    BRENT_STEP = auto()
    CMA_ES = auto()
    BASIN_HOPPING = auto()
    SWARM = auto()
    SEQUENTIAL_HALVING = auto()
    EXTERNAL = auto()


class Proposal(NamedTuple):
    """A batch that a solver needs evaluated.

    Attributes:
        algorithm: The algorithm to which the evaluations are attributed.
        points: `(batch, dim)`, in scaled coordinates and within the bounds.
    """

    algorithm: Algorithm
    points: Array


class Evaluations(NamedTuple):
    """The outcome of a `Proposal`.

    Attributes:
        merits: `(batch,)`, lower is better. Equal to `values` at feasible points.
        values: `(batch,)` objective values, with infinity in place of any non-finite value.
        constraint_values: `(batch, inequalities)`, at most 0 where an inequality holds.
    """

    merits: Array
    values: Array
    constraint_values: Array


class Solution(NamedTuple):
    """A `(dim,)` point in scaled coordinates, and its merit."""

    point: Array
    merit: float


type Solver[Result] = Generator[Proposal, Evaluations, Result]
"""Yields each `Proposal`, receives its `Evaluations`, and may return a result."""


@dataclass
class SolverContext:
    """The problem and the progress of one minimization.

    Attributes:
        space: The variables and their scaling.
        rng: The generator that all solvers draw from.
        best: The incumbent: the evaluated point with the lowest merit.
        batch_size: The number of points that the caller can evaluate at once.
        evaluation_count: The evaluations so far.
        swarm_step_count: The cloning phases so far, over all swarms.
        budget: The limit on `evaluation_count`. Only the noisy solver reads it.
        has_constraints: Whether the problem has inequality constraints.
        gradient: Maps a point to the objective's gradient in scaled coordinates, if available.
        minima: The distinct points at which local searches terminated, best first.
        external_solutions: Incumbents that no solver proposed, until a solver uses them.
        recommendation: For a noisy objective, the point with the best mean, and that mean.
    """

    space: SearchSpace
    rng: np.random.Generator
    best: Solution
    batch_size: int = 1
    evaluation_count: int = 0
    swarm_step_count: int = 0
    budget: float = math.inf
    has_constraints: bool = False
    gradient: Callable[[Array], Array] | None = None
    minima: tuple[Solution, ...] = ()
    external_solutions: list[Solution] = field(default_factory=list)
    recommendation: Solution | None = None

    def record_minimum(self, solution: Solution) -> None:
        """Add a feasible `solution` to `minima`, unless a nearby minimum is at least as good."""
        if not solution.merit < INFEASIBLE_MERIT:
            return
        distinct_mask = [bool(is_distinct(known.point, solution.point)) for known in self.minima]
        for known, distinct in zip(self.minima, distinct_mask, strict=True):
            if not distinct and known.merit <= solution.merit:
                return
        minima = [*compress(self.minima, distinct_mask), solution]
        self.minima = tuple(sorted(minima, key=lambda minimum: minimum.merit)[:MAX_MINIMA])

    def round_to_batches(self, count: int) -> int:
        """Round `count` up to a multiple of `batch_size`, or of 2 so that two workers share it."""
        multiple = max(self.batch_size, 2)
        return math.ceil(count / multiple) * multiple


def is_distinct(points: Array, point: Array) -> Array:
    """Return whether each of `points` is more than `MIN_MINIMA_SEPARATION` from `point`."""
    return np.abs(points - point).max(axis=-1) > MIN_MINIMA_SEPARATION
