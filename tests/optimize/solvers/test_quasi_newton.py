import numpy as np
import pytest
import scipy.optimize

from fmc.envs.problems import rosenbrock
from fmc.optimize.solvers.quasi_newton import QuasiNewton
from tests.optimize.helpers import ROTATION, coupled_quadratic, create_context, run_solver


def test_reaches_the_same_minimum_as_scipy_on_an_active_bound():
    bounds = [(-5, 5), (-5, 5), (-5, -2), (-5, 5)]
    expected = scipy.optimize.minimize(rosenbrock, [0, 0, -3.5, 0], bounds=bounds, tol=1e-14)
    context = create_context(bounds)
    search = QuasiNewton(context, context.space.start)
    solution = run_solver(search.run(), context, rosenbrock)
    assert solution.merit == pytest.approx(expected.fun, abs=1e-7) and search.has_converged
    assert [minimum.merit for minimum in context.minima] == [solution.merit]


def test_solves_a_rotated_ellipsoid_with_condition_number_1e10():
    context = create_context()
    search = QuasiNewton(context, context.space.start).run()
    run_solver(search, context, lambda xs: ((xs - 1) @ ROTATION) ** 2 @ [1, 1e5, 1e10], 300)
    assert context.best.merit < 1e-10


def test_abandons_a_search_that_cannot_reach_the_incumbent():
    def count_evaluations(incumbent_merit):
        context = create_context()
        search = QuasiNewton(context, context.space.start).run(incumbent_merit)
        run_solver(search, context, rosenbrock)
        return context.evaluation_count

    assert count_evaluations(-1e3) < count_evaluations(np.inf) / 3


def test_integer_variables_stay_fixed():
    context = create_context(integrality=[0, 0, 1])
    solution = run_solver(
        QuasiNewton(context, context.space.start).run(), context, coupled_quadratic
    )
    np.testing.assert_allclose(context.space.decode(solution.point[None]), [[1.3, -2.1, 0]], 1e-6)
