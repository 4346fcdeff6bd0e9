import numpy as np
import pytest
import scipy.optimize

from fmc.envs.problems import rosenbrock
from fmc.optimize.solvers.limited_memory import LimitedMemoryBfgs
from tests.optimize.helpers import create_context, run_solver


@pytest.mark.parametrize("high", [5, -2])
def test_reaches_the_same_minimum_as_scipy(high):
    bounds = [(-5, 5), (-5, 5), (-5, high), (-5, 5)]
    context = create_context(bounds)
    search = LimitedMemoryBfgs(context, context.space.start)
    solution = run_solver(search.run(), context, rosenbrock)
    x0 = np.mean(bounds, axis=1)
    expected = scipy.optimize.minimize(rosenbrock, x0, bounds=bounds, tol=1e-14)
    assert solution.merit == pytest.approx(expected.fun, abs=1e-7)
