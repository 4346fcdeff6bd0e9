"""The `cmaes` package is the reference. `cma_es_update` documents the differences from it."""

import numpy as np
import pytest
from cmaes import CMA

from fmc.optimize.solvers import cma_es_update
from fmc.optimize.solvers.cma_es_update import (
    compute_strategy_parameters,
    create_distribution,
    transform_normals,
    update_distribution,
    whiten_points,
)


@pytest.fixture
def tutorial_constants(monkeypatch):
    monkeypatch.setattr(cma_es_update, "RANK_MU_OFFSET", 0)
    monkeypatch.setattr(cma_es_update, "C_SIGMA_OFFSET", 5)


def get_full_covariance(distribution):
    return np.tril(distribution.covariance) + np.tril(distribution.covariance, -1).T


@pytest.mark.parametrize(("dim", "population_size"), [(2, 6), (10, 10), (10, 27), (40, 100)])
def test_parameters_match_reference_apart_from_two_constants(
    dim, population_size, tutorial_constants
):
    reference = CMA(np.zeros(dim), 1.0, population_size=population_size)
    parameters = compute_strategy_parameters(dim, population_size)
    np.testing.assert_allclose(parameters.weights, reference._weights, atol=1e-12)
    names = ("_mu_eff", "_c_sigma", "_d_sigma", "_cc", "_c1", "_cmu")
    np.testing.assert_allclose(parameters[1:], [vars(reference)[name] for name in names])


def test_two_constants_have_the_values_of_pycma():
    parameters = compute_strategy_parameters(10, 10)
    mu_eff = parameters.mu_eff
    assert parameters.c_sigma == pytest.approx((mu_eff + 2) / (10 + mu_eff + 3))
    assert parameters.c_mu == pytest.approx(2 * (0.25 + mu_eff + 1 / mu_eff - 2) / (144 + mu_eff))


def test_update_matches_reference(tutorial_constants):
    dim = 5
    reference = CMA(np.ones(dim), 0.5, population_size=12)
    distribution = create_distribution(np.ones(dim), 0.5)
    parameters = compute_strategy_parameters(dim, 12)
    rng = np.random.default_rng(0)
    for generation in range(6):
        # Clipped samples are never truncated, and random ranks keep `h_sigma` at 1.
        points = transform_normals(distribution, rng.normal(size=(12, dim)).clip(-1.5, 1.5))
        values = rng.random(12)
        reference.tell(list(zip(points, values, strict=True)))
        update_distribution(distribution, parameters, points, values.argsort())
        np.testing.assert_allclose(distribution.mean, reference.mean)
        np.testing.assert_allclose(distribution.p_c, reference._pc)
        np.testing.assert_allclose(get_full_covariance(distribution), reference._C, atol=1e-7)
        # The two square roots of the covariance agree only while it is the identity.
        tolerance = 1e-12 if generation == 0 else 0.02
        assert distribution.sigma[0] == pytest.approx(reference._sigma, rel=tolerance)
        distribution.sigma[0] = reference._sigma
    factor = distribution.factor
    np.testing.assert_allclose(factor @ factor.T, get_full_covariance(distribution))


@pytest.mark.parametrize("dim", [1, 4, 120])
def test_whitening_inverts_sampling(dim):
    distribution = create_distribution(np.ones(dim), 0.3)
    normals = np.random.default_rng(0).normal(size=(8, dim))
    points = transform_normals(distribution, normals)
    update_distribution(distribution, compute_strategy_parameters(dim, 8), points, np.arange(8))
    points = transform_normals(distribution, normals)
    np.testing.assert_allclose(whiten_points(distribution, points).T, normals)
    assert distribution.covariance.shape == (dim, dim if dim <= 100 else 1)
