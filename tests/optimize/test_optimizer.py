import numpy as np
import pytest

import fmc
from fmc import InputError
from fmc.envs.problems import rosenbrock
from fmc.optimize.moves import Gaussian
from tests.optimize.helpers import (
    assert_results_equal,
    perturb_points,
    shifted_rastrigin,
)

BOUNDS = [(-5, 5)] * 4


def run_batches(optimizer, fun, batch_count, batch_size=None):
    for _ in range(batch_count):
        points = optimizer.ask(batch_size)[::-1]
        optimizer.tell(points, fun(points))


def test_ask_and_tell_matches_minimize():
    optimizer = fmc.Optimizer(BOUNDS, rng=0)
    for _ in range(250):
        points = optimizer.ask()
        optimizer.tell(points, rosenbrock(points))
    result = optimizer.result
    expected = fmc.minimize(
        rosenbrock, bounds=BOUNDS, max_evals=result.nfev, vectorized=True, rng=0
    )
    assert_results_equal(result, expected)
    np.testing.assert_array_equal(result.x, expected.x)


@pytest.mark.parametrize("loss_probability", [0, 0.02])
def test_values_may_arrive_out_of_order_or_never(loss_probability):
    optimizer = fmc.Optimizer(BOUNDS, rng=0)
    rng = np.random.default_rng(0)
    pending = list(optimizer.ask(16))
    for step in range(6000):
        x = pending.pop(rng.integers(len(pending)))
        if rng.random() >= loss_probability:
            optimizer.tell(x, rosenbrock(x))
        pending.extend(optimizer.ask(1))
        if step % 100 == 99 and optimizer.result.fun < 1e-6:
            break
    assert optimizer.result.fun < 1e-6


def test_points_may_be_told_rounded():
    optimizer = fmc.Optimizer(BOUNDS, rng=0)
    for _ in range(300):
        points = optimizer.ask().round(4)
        optimizer.tell(points, rosenbrock(points))
    assert optimizer.result.fun == rosenbrock(optimizer.result.x) < 1e-2


def test_external_point_redirects_the_search():
    optimizer = fmc.Optimizer(BOUNDS, rng=0)
    for step in range(60):
        points = optimizer.ask() if step != 20 else np.full((1, 4), 3.01)
        optimizer.tell(points, np.minimum(0, 1e3 * ((points - 3) ** 2).sum(axis=-1) - 1))
    assert optimizer.result.fun == pytest.approx(-1)
    assert optimizer.result.nfev_by_algorithm["external"] == 1


def test_external_point_does_not_block_a_large_batch():
    optimizer = fmc.Optimizer(BOUNDS, rng=0)
    optimizer.tell([0, 1, 1, 1], 7.0)
    assert optimizer.ask(64).shape == (64, 4)


def test_invalid_calls_are_explained():
    optimizer = fmc.Optimizer(BOUNDS)
    with pytest.raises(InputError, match="ask"):
        _ = optimizer.result
    with pytest.raises(InputError, match=r"\(2, 4\), not \(3, 4\)"):
        optimizer.tell(optimizer.ask(3), [1, 2])
    with pytest.raises(InputError, match="n must"):
        optimizer.ask(0)


@pytest.mark.parametrize(
    ("settings", "functions"),
    [
        ({}, {}),
        ({"noisy": True}, {}),
        ({}, {"critic": lambda walkers: np.exp(walkers.observations[:, 0])}),
        ({}, {"distance": lambda xs, others: np.abs(xs - others)[:, 1]}),
        ({}, {"constraints": {"type": "ineq", "fun": lambda x: 1 - x[1]}}),
    ],
)
def test_loaded_optimizer_continues_identically(settings, functions, tmp_path):
    path = tmp_path / "optimizer.npz"
    optimizer = fmc.Optimizer(
        BOUNDS, x0=[1, 2, 3, 4], integrality=[1, 0, 0, 0], rng=0, **settings, **functions
    )
    optimizer.tell([0, 1, 1, 1], 7.0)
    run_batches(optimizer, shifted_rastrigin, 20, 16)
    pending = optimizer.ask(5)
    optimizer.save(path)
    for name in functions:
        with pytest.raises(InputError, match=f"other {name}"):
            fmc.Optimizer.load(path)
    loaded = fmc.Optimizer.load(path, **functions)
    for instance in (optimizer, loaded):
        instance.tell(pending, shifted_rastrigin(pending))
    np.testing.assert_array_equal(loaded.ask(30), optimizer.ask(30))
    assert_results_equal(loaded.result, optimizer.result)
    assert loaded.result.nfev == 326


@pytest.mark.parametrize("noisy", [False, True])
def test_diverged_load_keeps_the_result(noisy, tmp_path):
    path = tmp_path / "optimizer.npz"
    rng = np.random.default_rng(0)
    noise = 1.0 if noisy else 0.0
    optimizer = fmc.Optimizer(BOUNDS[:2], noisy=noisy, without=[] if noisy else ["axes"], rng=0)
    run_batches(optimizer, lambda xs: shifted_rastrigin(xs) + rng.normal(0, noise, len(xs)), 90)
    expected = optimizer.result
    pending = optimizer.ask(3)
    optimizer.save(path)
    expected.nit += 1
    with np.load(path) as archive:
        assert len(archive["points"]) == expected.nfev
    # Halving the coordinates keeps the told points from matching as rounded ones.
    with perturb_points(0.5):
        loaded = fmc.Optimizer.load(path)
    assert_results_equal(loaded.result, expected)
    loaded.tell(pending, [1, 2, 3])
    run_batches(loaded, shifted_rastrigin, 10, 4)
    assert loaded.result.nfev == expected.nfev + 43


@pytest.mark.parametrize("is_asked", [False, True])
def test_point_just_outside_the_bounds_is_used(is_asked):
    optimizer = fmc.Optimizer([(0, 0.1)], x0=[0.1], rng=0)
    points = optimizer.ask(1) if is_asked else [[0.1]]
    optimizer.tell(np.float32(points), [-1.0])
    assert (optimizer.result.x[0], optimizer.result.fun) == (0.1, -1)
    assert ("external" in optimizer.result.nfev_by_algorithm) != is_asked


@pytest.mark.parametrize(
    ("column", "value"), [(0, 5.01), (0, np.nan), (1, 0.5), (1, 6.0), (2, 0.0), (3, np.inf)]
)
def test_invalid_point_is_refused_and_nothing_is_recorded(column, value):
    optimizer = fmc.Optimizer(
        [(-5, 5), (-5, 5), (1e-8, 1), (0, None)], integrality=[0, 1, 0, 0], log_scale=[0, 0, 1, 0]
    )
    points = optimizer.ask(2)
    invalid_points = points.copy()
    invalid_points[1, column] = value
    with pytest.raises(InputError, match=rf"points\[1, {column}\].*not {value}"):
        optimizer.tell(invalid_points, [1, 2])
    optimizer.tell(points, [1, 2])
    assert optimizer.result.nfev == 2 and "external" not in optimizer.result.nfev_by_algorithm


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"moves": ["Gaussian"]}, r"moves\[0\].*'Gaussian'"),
        ({"moves": [Gaussian]}, r"moves\[0\].*class"),
        ({"moves": Gaussian()}, "moves must be a list"),
        ({"moves": []}, "at least one move"),
        ({"without": "hops"}, "without must be a list.*not 'hops'"),
        ({"without": None}, "without must be a list.*not None"),
        ({"without": [1, "hop"]}, r"without=.*\[1, 'hop'\]"),
        ({"distance": "l2"}, "distance.*'l2'"),
        ({"noisy": "no"}, "noisy.*'no'"),
        ({"noisy": True, "without": ["covariance"]}, r"without=\['covariance'\].*noisy=True"),
        ({"moves": [Gaussian()], "without": ["hops"]}, r"without=\['hops'\].*moves="),
    ],
)
def test_invalid_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        fmc.Optimizer(BOUNDS, **options)
