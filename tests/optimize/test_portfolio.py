from functools import cache

import numpy as np
import pytest

import fmc
from fmc import InputError
from fmc.optimize import moves
from fmc.optimize.portfolio_options import PARTS
from tests.optimize.helpers import (
    BOUNDS,
    RecordingObjective,
    coupled_quadratic,
    rotated_rastrigin,
    shifted_rastrigin,
)

OPTIONS = {"bounds": BOUNDS, "vectorized": True, "rng": 0}


def record_search(fun, **options):
    objective = RecordingObjective(fun)
    result = fmc.minimize(objective, **OPTIONS | options)
    return result, np.concatenate(objective.xs)


@cache
def record_rugged_search(*without):
    return record_search(rotated_rastrigin, max_evals=4000, without=without)


def compute_uniform_weights(walkers):
    return np.ones(len(walkers))


def compute_l1_distances(xs, others):
    return np.abs(xs - others).sum(axis=1)


@pytest.mark.parametrize(
    ("part", "algorithms"),
    [
        ("descent", {"quasi_newton", "basin_hopping"}),
        ("axes", {"brent_step"}),
        ("covariance", {"cma_es"}),
        ("hops", {"basin_hopping"}),
        ("roaming", {"swarm"}),
    ],
)
def test_without_removes_exactly_its_algorithms(part, algorithms):
    default_algorithms = set(record_rugged_search()[0].nfev_by_algorithm)
    assert default_algorithms - set(record_rugged_search(part)[0].nfev_by_algorithm) == algorithms


@pytest.mark.parametrize("part", ["model", "cloning", "memory"])
def test_without_changes_the_evaluated_points(part):
    assert not np.array_equal(record_rugged_search(part)[1], record_rugged_search()[1])


@pytest.mark.parametrize("part", PARTS)
def test_search_converges_without_any_one_part(part):
    assert fmc.minimize(coupled_quadratic, without=[part], target=1e-3, **OPTIONS).fun < 1e-2


def test_swarm_runs_when_every_part_is_disabled():
    result = fmc.minimize(coupled_quadratic, without=PARTS, **OPTIONS)
    assert result.fun < 1e-2 and result.nfev_by_algorithm == {"sampling": 1, "swarm": 2999}


def test_result_names_the_algorithm_that_found_the_best_point():
    assert fmc.minimize(coupled_quadratic, target=1e-9, **OPTIONS).algorithm == "quasi_newton"
    assert fmc.minimize(shifted_rastrigin, target=-8.99, **OPTIONS).algorithm == "brent_step"
    result = fmc.minimize(coupled_quadratic, target=1e-9, without=["descent"], **OPTIONS)
    assert result.algorithm == "cma_es"


@pytest.mark.parametrize(
    "options",
    [
        {"max_evals": 30},
        {"max_evals": 1000},
        {"max_evals": 640, "batch_size": 64},
        {"max_evals": 300, "integrality": True, "bounds": [(-50, 50)] * 3},
        {"max_evals": 100, "moves": [moves.Gaussian()]},
    ],
)
@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("critic", compute_uniform_weights, lambda walkers: np.exp(walkers.observations[:, 0] / 2)),
        ("distance", compute_l1_distances, lambda xs, others: np.exp(-xs[:, 0] / 2)),
    ],
)
def test_critic_and_distance_change_the_search_on_an_easy_function(name, first, second, options):
    result, xs = record_search(coupled_quadratic, **options, **{name: first})
    assert not np.array_equal(xs, record_search(coupled_quadratic, **options, **{name: second})[1])
    assert result.nfev_by_algorithm["swarm"] > 0.4 * result.nfev


def test_basin_hopping_uses_the_critic_if_roaming_is_disabled():
    options = {"max_evals": 1500, "without": ["roaming"]}
    result, xs = record_search(rotated_rastrigin, critic=compute_uniform_weights, **options)
    _, other_xs = record_search(
        rotated_rastrigin, critic=lambda walkers: np.exp(3 * walkers.observations[:, 0]), **options
    )
    assert not np.array_equal(xs, other_xs)
    assert result.nfev_by_algorithm["basin_hopping"] > 0.4 * result.nfev


def test_critic_steers_the_swarm_on_a_symmetric_function():
    def measure_positive_fraction(side):
        coordinates = []

        def prefer_side(walkers):
            coordinates.append(walkers.observations[:, 0])
            return np.where(side * coordinates[-1] > 0, 1, 1e-6)

        for seed in range(5):
            record_search(
                lambda xs: (np.abs(xs[:, 0]) - 3) ** 2, critic=prefer_side, max_evals=100, rng=seed
            )
        return np.mean(np.array(coordinates) > 0)

    assert measure_positive_fraction(1) > measure_positive_fraction(-1) + 0.3


def test_critic_and_distance_receive_the_users_coordinates():
    received = []

    def compute_weights(walkers):
        np.testing.assert_allclose(walkers.scores, -walkers.observations.sum(axis=1))
        received.extend([*walkers.observations, *walkers.states])
        return np.ones(len(walkers))

    def compute_distances(xs, others):
        received.extend([*xs, *others])
        return compute_l1_distances(xs, others)

    _, xs = record_search(
        lambda xs: xs.sum(axis=1),
        bounds=[(100, 200), (7, 7), (1e-3, 1)],
        integrality=[1, 0, 0],
        log_scale=[0, 0, 1],
        critic=compute_weights,
        distance=compute_distances,
        max_evals=100,
    )
    assert received and set(map(tuple, received)) <= set(map(tuple, xs))


def test_portfolio_still_converges_with_a_critic():
    result = fmc.minimize(
        coupled_quadratic, critic=compute_uniform_weights, max_evals=200, **OPTIONS
    )
    assert result.fun < 1e-12


@pytest.mark.parametrize("name", ["critic", "distance"])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"without": ["cloning"]}, "cloning"),
        ({"without": ["hops", "roaming"]}, "no swarm solver"),
        ({"without": ["descent", "roaming"]}, "no swarm solver"),
        ({"without": ["roaming"], "integrality": True}, "no swarm solver"),
        ({"noisy": True}, "noisy"),
        ({"moves": [moves.Covariance(), moves.Uniform()]}, "moves="),
    ],
)
def test_ineffective_critic_or_distance_is_rejected(name, options, cause):
    options = options | {name: compute_uniform_weights}
    with pytest.raises(InputError, match=f"{name}= would have no effect.*{cause}"):
        fmc.minimize(coupled_quadratic, **OPTIONS, **options)
    with pytest.raises(InputError, match=f"{name}= would have no effect.*{cause}"):
        fmc.Optimizer(BOUNDS, **options)


@pytest.mark.parametrize("name", ["critic", "distance"])
@pytest.mark.parametrize("value", ["novelty", 0, fmc.critics.Basins])
def test_critic_and_distance_must_be_callable(name, value):
    with pytest.raises(InputError, match=f"{name} must be a function"):
        fmc.minimize(coupled_quadratic, **OPTIONS, **{name: value})


def test_budget_must_reach_the_first_cloning_phase():
    critic = RecordingObjective(compute_uniform_weights)
    options = OPTIONS | {"critic": lambda walkers: critic(walkers.observations)}
    with pytest.raises(InputError, match=r"critic=.*max_evals must be at least 10 "):
        fmc.minimize(coupled_quadratic, max_evals=9, **options)
    fmc.minimize(coupled_quadratic, max_evals=10, **options)
    assert len(critic.xs) == 1


def test_warns_if_the_search_ends_before_the_critic_is_used():
    with pytest.warns(UserWarning, match="critic= had no effect"):
        fmc.minimize(coupled_quadratic, critic=compute_uniform_weights, target=99, **OPTIONS)
