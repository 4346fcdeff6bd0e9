"""Evaluation of points that differ from a base point in one coordinate, in bounded memory."""

import numpy as np

from fmc.optimize.solvers.context import Algorithm, Evaluations, Proposal, Solver, SolverContext
from fmc.utils.types import Array

MAX_PROPOSAL_ELEMENTS = 2**20
"""The numbers in one proposal. One point for each axis fits up to about 1,000 variables."""


def evaluate_along_axes(
    context: SolverContext, algorithm: Algorithm, base_point: Array, axes: Array, positions: Array
) -> Solver[Evaluations]:
    """Evaluate, for each `i`, `base_point` with coordinate `axes[i]` set to `positions[i]`."""
    chunk_size = context.round_to_batches(MAX_PROPOSAL_ELEMENTS // len(base_point))
    chunks = []
    for offset in range(0, len(axes), chunk_size):
        rows = slice(offset, offset + chunk_size)
        points = build_axis_points(base_point, axes[rows], positions[rows])
        chunks.append((yield Proposal(algorithm, points)))
    return Evaluations._make(map(np.concatenate, zip(*chunks, strict=True)))


def build_axis_points(base_point: Array, axes: Array, positions: Array) -> Array:
    """Return `(len(axes), dim)` copies of `base_point`, each with one coordinate replaced."""
    points = np.tile(base_point, (len(axes), 1))
    points[np.arange(len(axes)), axes] = positions
    return points
