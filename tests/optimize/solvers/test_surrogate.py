import numpy as np
import pytest
from scipy.stats import kendalltau

from fmc.optimize.solvers.cma_es_update import create_distribution
from fmc.optimize.solvers.surrogate import Surrogate, compute_ranking_error
from tests.optimize.helpers import coupled_quadratic


def train_surrogate(fun):
    surrogate = Surrogate(3)
    distribution = create_distribution(np.zeros(3), 1.0)
    model_count = 0
    for points in np.random.default_rng(0).normal(size=(60, 12, 3)):
        surrogate.update(distribution, points, fun(points))
        if surrogate.model is not None:
            model_count += 1
    return surrogate, model_count


def test_ranking_error_matches_kendall_tau():
    first, second = np.random.default_rng(0).random((2, 30))
    expected = (1 - kendalltau(first, second).statistic) / 2
    assert compute_ranking_error(first, second) == pytest.approx(expected)


def test_accurate_model_is_used_for_many_generations():
    surrogate, model_count = train_surrogate(coupled_quadratic)
    assert surrogate.error < 0.05 and surrogate.generation_count > 12 and model_count == 60


def test_model_of_noise_is_rarely_fitted():
    rng = np.random.default_rng(1)
    surrogate, model_count = train_surrogate(lambda points: rng.random(len(points)))
    assert surrogate.generation_count <= 1 and model_count < 30
