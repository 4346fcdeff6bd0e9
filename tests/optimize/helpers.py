"""Objectives and drivers that the optimizer's tests share."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from fmc.optimize.search_space import SearchSpace
from fmc.optimize.solvers.context import Evaluations, Solution, SolverContext

BOUNDS = [(-5, 5)] * 3
OPTIMUM = np.array([1.3, -2.1, 0.7])
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]


def coupled_quadratic(x):
    z = x - OPTIMUM
    return (z**2).sum(axis=-1) + z[..., 0] * z[..., 1]


def shifted_rastrigin(x):
    return np.sum((x - 1.3) ** 2 - 3 * np.cos(5 * (x - 1.3)), axis=-1)


def rotated_rastrigin(x):
    return shifted_rastrigin(x @ ROTATION)


class RecordingObjective:
    """Records each call. The call with index `fail_at` raises `MemoryError`, once."""

    def __init__(self, fun, fail_at=None):
        self.fun = fun
        self.fail_at = fail_at
        self.xs = []
        self.values = []

    def __call__(self, x):
        if len(self.xs) == self.fail_at:
            self.fail_at = None
            raise MemoryError
        self.xs.append(x.copy())
        self.values.append(self.fun(x))
        return self.values[-1]


def create_context(bounds=BOUNDS, integrality=None):
    space = SearchSpace(bounds, integrality=integrality)
    return SolverContext(space, np.random.default_rng(0), Solution(space.start, np.inf))


def run_solver(solver, context, fun, max_evals=20_000):
    """Drive `solver` on a vectorized `fun`. Return its result, or None at `max_evals`."""
    try:
        points = next(solver).points
        while context.evaluation_count < max_evals:
            assert ((points >= context.space.low) & (points <= context.space.high)).all()
            values = fun(context.space.decode(points))
            context.evaluation_count += len(points)
            if values.min() < context.best.merit:
                context.best = Solution(points[values.argmin()].copy(), values.min())
            points = solver.send(Evaluations(values, values, np.empty((0, 0)))).points
    except StopIteration as stop:
        return stop.value
    return None


@contextmanager
def perturb_points(relative_error=1e-15):
    """Make the search request other points, as another processor's rounding would."""
    decode = SearchSpace.decode

    def decode_with_error(space, points):
        return decode(space, points * (1 - relative_error))

    with patch.object(SearchSpace, "decode", decode_with_error):
        yield


def assert_results_equal(result, expected):
    """Compare everything but the last digits of decoded points, which `perturb_points` changes."""
    for name in ("fun", "nfev", "nit", "failures", "algorithm", "nfev_by_algorithm"):
        assert result[name] == expected[name], name
    assert [minimum.fun for minimum in result.minima] == [m.fun for m in expected.minima]
    np.testing.assert_allclose(result.x, expected.x, rtol=1e-12)
