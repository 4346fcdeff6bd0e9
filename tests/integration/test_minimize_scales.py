"""`minimize` on variables whose scale is far from 1, or far from the width of their bounds."""

import tracemalloc

import numpy as np
import pytest

import fmc
from fmc.envs.problems import rosenbrock
from fmc.optimize.journal import read_journal
from fmc.optimize.moves import Covariance
from fmc.storage.checkpoint import compute_checksum
from tests.optimize.helpers import RecordingObjective, shifted_rastrigin

CENTER = np.linspace(2.3, 2.7, 10)
TEMPERATURES = np.linspace(50, 900, 30)
COEFFICIENTS = np.array([30, 3e-6, 1e-11])


def compute_squared_distance(x):
    return np.sum((x - CENTER[: len(x)]) ** 2)


def predict_resistance(b):
    return b[0] * np.exp(-b[1] * 300 * TEMPERATURES) + 1 / (0.1 + b[2] * TEMPERATURES**4)


def compute_residual_sum(b):
    with np.errstate(all="ignore"):
        return np.sum((predict_resistance(b) - predict_resistance(COEFFICIENTS)) ** 2)


@pytest.mark.parametrize(
    ("x0", "pair"),
    [
        (1, (0, 1e9)),
        (1, (0, 1e20)),
        (1, (-1e300, 1e300)),
        (0, (0, 1e20)),
        (1e-12, (0, 1e20)),
        (1e-12, (-5, 5)),
        (1e-20, (None, None)),
        (1e15, (None, None)),
        (None, (0, 1e20)),
        (None, (-1e30, 1e30)),
    ],
)
def test_sphere_is_solved_for_any_start_and_width(x0, pair):
    start = None if x0 is None else np.full(10, x0)
    result = fmc.minimize(
        compute_squared_distance, start, bounds=[pair] * 10, max_evals=3000, target=1e-9, rng=0
    )
    assert result.fun < 1e-9


@pytest.mark.parametrize("bounds", [None, [(0, None)] * 3, [(0, 100)] * 3])
def test_fit_follows_the_scale_of_each_variable(bounds):
    x0 = [35, 2e-6, 1.4e-11]
    result = fmc.minimize(compute_residual_sum, x0, bounds=bounds, target=1e-14, rng=0)
    np.testing.assert_allclose(result.x, COEFFICIENTS, rtol=1e-5)


@pytest.mark.parametrize("x0", [0, 1e-9, 1])
@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_scale_follows_the_function(x0, scale):
    result = fmc.minimize(
        lambda x: compute_squared_distance(x / scale), np.full(4, x0), target=1e-9, rng=0
    )
    assert result.fun < 1e-9


def test_global_search_covers_a_wide_box():
    def evaluate_two_basins(x):
        return min(compute_squared_distance(x), np.sum((x / 1e8 - 7) ** 2) - 1)

    result = fmc.minimize(evaluate_two_basins, [1, 1], bounds=[(0, 1e9)], target=-1 + 1e-9, rng=0)
    np.testing.assert_allclose(result.x, 7e8, rtol=1e-4)


def test_global_search_covers_the_scale_of_the_start():
    result = fmc.minimize(shifted_rastrigin, [4] * 3, bounds=[(0, 1e20)], target=-9 + 1e-9, rng=0)
    np.testing.assert_allclose(result.x, 1.3, rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"jac": lambda x: 2 * (x - CENTER[:3])}, 0),
        ({"batch_size": 8}, 0),
        ({"without": ["descent"]}, 0),
        ({"moves": [Covariance()]}, 0),
        ({"integrality": [1, 0, 0]}, 0.09),
        ({"constraints": {"type": "ineq", "fun": lambda x: 2 - x[0]}}, 0.09),
    ],
)
def test_options_work_in_a_wide_box(options, expected):
    target = expected + 1e-6
    result = fmc.minimize(
        compute_squared_distance, [1] * 3, bounds=[(0, 1e20)], target=target, rng=0, **options
    )
    assert result.fun < target


@pytest.mark.parametrize("x0", [1, 1e-9])
def test_noisy_search_works_in_a_wide_box(x0):
    rng = np.random.default_rng(0)
    result = fmc.minimize(
        lambda x: compute_squared_distance(x) + 0.1 * rng.normal(),
        [x0] * 3,
        bounds=[(0, 1e20)],
        noisy=True,
        rng=0,
    )
    assert compute_squared_distance(result.x) < 0.05


@pytest.mark.parametrize("seed", range(40))
def test_result_is_consistent_at_random_scales(seed):
    rng = np.random.default_rng(seed)
    dim = rng.integers(1, 5)
    scales = 10 ** rng.uniform(-12, 12, dim)
    optimum = scales * rng.normal(size=dim)
    extents = 10 ** rng.uniform(np.log10(scales), 30, (2, dim))
    low = np.choose(rng.integers(3, size=dim), [-extents[0], 0, -np.inf])
    high = np.where(rng.random(dim) < 0.7, extents[1], np.inf)
    magnitudes = np.choose(rng.integers(3, size=dim), [scales, 0, 10 ** rng.uniform(-30, 30, dim)])
    x0 = magnitudes * rng.normal(size=dim)
    function = shifted_rastrigin if seed % 2 else lambda z: z @ z
    objective = RecordingObjective(lambda x: function((x - optimum) / scales))
    max_evals = int(10 ** rng.uniform(0, 3))

    bounds = np.column_stack([low, high])
    result = fmc.minimize(objective, x0, bounds=bounds, max_evals=max_evals, rng=seed)
    np.testing.assert_array_equal(objective.xs[0], np.clip(x0, low, high))
    xs = np.array([*objective.xs, result.x])
    assert ((xs >= low) & (xs <= high)).all()
    assert result.nfev == len(objective.xs) <= max_evals
    assert result.fun == objective.fun(result.x) <= objective.values[0]


@pytest.mark.parametrize(("dim", "max_evals"), [(2000, 2100), (10_000, 100)])
def test_memory_is_linear_in_the_number_of_variables(dim, max_evals):
    def run_minimize(variable_count):
        bounds = [(-5, 5)] * variable_count
        fmc.minimize(lambda x: (x - 1) @ (x - 1), bounds=bounds, max_evals=max_evals, rng=0)

    run_minimize(2)  # compiles the kernels
    tracemalloc.start()
    try:
        run_minimize(dim)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 50e6 + 8e3 * dim


@pytest.mark.parametrize(("dim", "seed"), [(2, 0), (3, 1), (3, 2)])
def test_points_in_the_rosenbrock_valley_are_not_listed_as_minima(dim, seed):
    result = fmc.minimize(rosenbrock, bounds=[(-5, 10)] * dim, rng=seed)
    assert [minimum.fun for minimum in result.minima] == [result.fun]


@pytest.mark.parametrize(
    ("x0", "bounds", "released_start"),
    [([1], [(0, 1e9)], (1 - 5e8) / 1e9), ([3], None, 0.0), (None, [(0, 1e20)], 0.0)],
)
def test_checkpoint_identifies_x0_as_version_1_does(x0, bounds, released_start, tmp_path):
    path = tmp_path / "run.ckpt"
    fmc.minimize(compute_squared_distance, x0, bounds=bounds, max_evals=1, checkpoint=path)
    expected = compute_checksum(np.array([released_start]))
    assert read_journal(path).header["problem"]["x0"] == expected


def test_exact_objective_in_a_wide_box_is_not_reported_as_noisy():
    result = fmc.minimize(
        compute_squared_distance, np.ones(10), bounds=[(0, 1e20)], max_evals=60, rng=0
    )
    assert "noisy" not in result.message
