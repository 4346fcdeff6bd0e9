"""The progress of one solver's proposal, whose rows may be evaluated in several batches."""

from typing import NamedTuple

import numpy as np

from fmc.optimize.solvers.context import Algorithm, Evaluations, Solver
from fmc.utils.types import Array


class SolverTask:
    """A running solver, and the state of the proposal whose values it is waiting for.

    Attributes:
        solver: The solver, or None for points that the scheduler has sampled.
        points, xs: The proposal, in scaled coordinates and in the user's.
        values: The values so far, with NaN for the others.
        unrequested_rows: The rows that have yet to be handed out.
        missing_count: The rows whose values are outstanding.
        evaluations: The solver's reply, if all values arrived in one call.
        retried_rows: The rows that have been handed out a second time.
        reserved_keys: For each row that is being evaluated, its key in the `PointRegistry`.
    """

    def __init__(self, solver: Solver[None] | None) -> None:
        self.solver = solver
        self.reserved_keys: dict[int, bytes] = {}
        self.set_proposal(Algorithm.SAMPLING, np.empty(0), np.empty(0))

    def set_proposal(self, algorithm: Algorithm, points: Array, xs: Array) -> None:
        """Start a proposal of which no row has been handed out."""
        self.algorithm = algorithm
        self.points = points
        self.xs = xs
        self.values = np.empty(len(xs))
        self.values.fill(np.nan)
        self.unrequested_rows = np.arange(len(xs))
        self.missing_count = len(xs)
        self.evaluations: Evaluations | None = None
        self.retried_rows: set[int] = set()

    def requeue_rows(self, rows: Array | list[int]) -> None:
        """Make `rows` available to be handed out again."""
        self.unrequested_rows = np.union1d(self.unrequested_rows, rows)


class EvaluationRequest(NamedTuple):
    """Rows of a task's proposal that have been handed out."""

    task: SolverTask
    rows: Array
