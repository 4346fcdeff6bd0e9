import numpy as np
from scipy.optimize import BFGS

from fmc.optimize.solvers.bfgs import compute_cholesky, update_hessian

STEP = np.array([1.0, -2.0, 0.5])


def test_update_matches_scipy():
    change = np.array([2.0, -1.0, 3.0])
    reference = BFGS(init_scale=1.0)
    reference.initialize(3, "hess")
    reference.update(STEP, change)
    hessian = np.eye(3)
    update_hessian(hessian, STEP, change, 0.0)
    np.testing.assert_allclose(hessian, reference.get_matrix())


def test_damping_keeps_the_hessian_positive_definite():
    hessian = np.eye(3)
    update_hessian(hessian, STEP, -STEP, 0.0)
    np.testing.assert_allclose(np.linalg.eigvalsh(hessian), [0.05, 1, 1])


def test_cholesky_regularizes_a_singular_matrix():
    factor = compute_cholesky(np.ones((2, 2)))
    np.testing.assert_allclose(factor @ factor.T, np.ones((2, 2)))
