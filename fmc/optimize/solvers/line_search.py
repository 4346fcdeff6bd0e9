"""A batched line search with extrapolation, backtracking and parabolic interpolation."""

from collections.abc import Generator

import numpy as np

from fmc.optimize.numerics import TINY
from fmc.utils.jit import compile_kernel
from fmc.utils.types import Array

LARGE_BATCH_SIZE = 6
"""From this size, one batch resolves a bracket well enough that it is not refined."""
MAX_ROUNDS = 8
MAX_LARGE_BATCH_ROUNDS = 3
DENSE_GRID_BATCH_SIZE = 10
"""From this size, the initial lengths are `DENSE_GRID_SPACING` octaves apart rather than 1."""
DENSE_GRID_SPACING = 0.6
MIN_EXTRAPOLATION = 2.5
MAX_EXTRAPOLATION = 8
MIN_BACKTRACKING = 0.02
MAX_BACKTRACKING = 0.5
BACKTRACKING_GRID_RATIO = 3
MAX_BACKTRACKING_GRID_SPAN = 1e3
MIN_RELATIVE_DECREASE = 0.1
"""A bracket is refined while the predicted decrease exceeds this fraction of the achieved one."""


def search_line(
    initial_merit: float, slope: float, batch_size: int, noise: float
) -> Generator[Array, Array]:
    """Yield `batch_size` step lengths at a time and receive their merits.

    An empty batch ends the search. A step length costs one evaluation and a gradient costs `dim`,
    so the search is more exact than a Wolfe line search.

    Args:
        initial_merit: The merit at length 0.
        slope: The directional derivative at length 0.
        batch_size: At least 2.
        noise: The rounding error of a merit. A smaller predicted decrease ends the backtracking.
    """
    merits = {0.0: initial_merit}
    is_large_batch = batch_size >= LARGE_BATCH_SIZE
    spacing = DENSE_GRID_SPACING if batch_size >= DENSE_GRID_BATCH_SIZE else 1
    # The grid contains the Newton step, length 1, with about two thirds of its lengths below that.
    newton_index = (2 * batch_size - 3) // 3
    lengths = 2.0 ** ((np.arange(batch_size) - newton_index) * spacing)
    for _ in range(MAX_LARGE_BATCH_ROUNDS if is_large_batch else MAX_ROUNDS):
        new_merits = yield lengths
        merits.update(zip(lengths.tolist(), new_merits.tolist(), strict=True))
        sorted_lengths = sorted(merits)
        best = min(sorted_lengths, key=merits.__getitem__)
        best_index = sorted_lengths.index(best)
        if best_index == len(sorted_lengths) - 1:
            first = MIN_EXTRAPOLATION * best
            last = MAX_EXTRAPOLATION * best
        elif best_index == 0:
            shortest = sorted_lengths[1]
            if -slope * shortest < noise:
                break
            quadratic_term = merits[shortest] - initial_merit - slope * shortest
            vertex = -slope * shortest / (2 * quadratic_term + TINY)
            first = shortest * min(max(vertex, MIN_BACKTRACKING), MAX_BACKTRACKING)
            span = min(BACKTRACKING_GRID_RATIO ** (batch_size - 1), MAX_BACKTRACKING_GRID_SPAN)
            last = first / span
        else:
            left = sorted_lengths[best_index - 1]
            right = sorted_lengths[best_index + 1]
            first, predicted_decrease = fit_parabola(
                left, best, right, merits[left], merits[best], merits[right]
            )
            min_decrease = MIN_RELATIVE_DECREASE * (initial_merit - merits[best])
            if is_large_batch or not predicted_decrease > min_decrease:
                break
            last = (best + (left if best - left > right - best else right)) / 2
        if batch_size == 2:
            lengths = np.array([first, last])
        else:
            lengths = np.geomspace(first, last, batch_size)
    yield np.empty(0)


@compile_kernel
def fit_parabola(
    a: float, b: float, c: float, fa: float, fb: float, fc: float
) -> tuple[float, float]:
    """Return the vertex of the parabola through three points, and its depth below `fb`."""
    left_slope = (fb - fa) / (b - a)
    right_slope = (fc - fb) / (c - b)
    curvature = (right_slope - left_slope) / (c - a)
    vertex = (a + b) / 2 - left_slope / (2 * curvature)
    return vertex, curvature * (vertex - b) ** 2
