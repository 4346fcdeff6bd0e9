import numpy as np
import pytest
import scipy.optimize

from fmc.optimize.solvers.quadratic_program import solve_quadratic_program


@pytest.mark.parametrize("seed", range(5))
def test_constrained_step_matches_slsqp(seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(4, 4))
    hessian = root @ root.T + np.eye(4)
    gradients = 3 * rng.normal(size=(3, 4))
    constraint_values = np.array([0.2, -0.1])
    expected = scipy.optimize.minimize(
        lambda step: step @ hessian @ step / 2 + gradients[0] @ step,
        np.zeros(4),
        method="SLSQP",
        bounds=[(-0.5, 0.5)] * 4,
        constraints=scipy.optimize.LinearConstraint(gradients[1:], ub=-constraint_values),
        tol=1e-12,
    )
    high = np.full(4, 0.5)
    step, multipliers = solve_quadratic_program(hessian, gradients, constraint_values, -high, high)
    np.testing.assert_allclose(step, expected.x, atol=1e-5)
    assert (multipliers >= 0).all()
