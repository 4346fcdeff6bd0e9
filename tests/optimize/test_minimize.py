import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import Bounds

import fmc
from fmc import InputError
from fmc.optimize import moves
from tests.optimize.helpers import BOUNDS, OPTIMUM, RecordingObjective, coupled_quadratic

OPTIONS = {"bounds": BOUNDS, "rng": 0}


def test_finds_minimum_when_half_of_the_domain_is_nan():
    result = fmc.minimize(
        lambda x: np.nan if x[0] < 0.5 else coupled_quadratic(x), target=1e-14, **OPTIONS
    )
    np.testing.assert_allclose(result.x, OPTIMUM, atol=1e-6)
    assert result.failures > 0


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("noisy", [False, True])
def test_fails_without_a_finite_value(value, noisy):
    result = fmc.minimize(lambda x: value, noisy=noisy, **OPTIONS)
    assert not result.success and "No finite value" in result.message and not result.minima
    assert result.algorithm is None and result.failures == result.nfev


def test_fixed_variable_keeps_its_value():
    fun = RecordingObjective(coupled_quadratic)
    result = fmc.minimize(fun, bounds=[(-5, 5), (-5, 5), (2, 2)], max_evals=200, rng=0)
    assert {x[2] for x in fun.xs} == {2}
    np.testing.assert_allclose(result.x, [1.3, -2.1, 2], atol=1e-6)


def test_each_integer_is_evaluated_once():
    fun = RecordingObjective(lambda x: (x[0] - 2.8) ** 2)
    result = fmc.minimize(fun, bounds=[(0.5, 3.5)], integrality=[True], rng=0)
    assert sorted(x[0] for x in fun.xs) == [1, 2, 3] and result.x == [3]


@pytest.mark.parametrize("integrality", [[1, 0, 1, 0, 1, 0], True])
def test_solves_coupled_integer_variables(integrality):
    optimum = np.array([3, -7, 12, 0, -15, 4])
    result = fmc.minimize(
        lambda x: (np.cumsum(x - optimum) ** 2).sum(),
        bounds=[(-20, 20)] * 6,
        integrality=integrality,
        target=1e-12,
        rng=0,
    )
    np.testing.assert_allclose(result.x, optimum, atol=1e-5)


@pytest.mark.parametrize(("offset", "scale"), [(1e6, 1), (0, 1e-30), (0, 1e30), (0, 1e120)])
def test_minimizer_is_invariant_to_offset_and_scale(offset, scale):
    result = fmc.minimize(lambda x: offset + scale * coupled_quadratic(x), max_evals=300, **OPTIONS)
    assert result.success
    np.testing.assert_allclose(result.x, OPTIMUM, atol=1e-4)


@pytest.mark.parametrize("dim", [1, 4])
def test_finds_minimum_on_the_bounds(dim):
    bounds = [(0.1, 0.7)] * dim
    result = fmc.minimize(lambda x: np.exp(x.sum()), bounds=bounds, max_evals=100, rng=0)
    np.testing.assert_allclose(result.x, 0.1, atol=1e-12)


@settings(max_examples=40)
@given(
    st.integers(0, 999), st.integers(1, 6), st.integers(1, 900), st.sampled_from([None, 1, 7, 32])
)
def test_respects_bounds_and_budget_and_reports_the_best_call(seed, dim, budget, batch_size):
    rng = np.random.default_rng(seed)
    low = 10 ** rng.uniform(-3, 3, dim)
    high = low * 1.5 + 3
    matrix = rng.normal(size=(dim, dim)) / high
    functions = [np.sin, np.floor, np.abs, np.sqrt, lambda z: 0 * z, lambda z: 1e300 * np.sin(z)]
    fun = RecordingObjective(
        np.errstate(all="ignore")(lambda x: functions[seed % 6](30 * matrix @ x).sum())
    )
    masks = {"integrality": rng.random(dim) < 0.3, "log_scale": rng.random(dim) < 0.3}
    result = fmc.minimize(
        fun, bounds=Bounds(low, high), max_evals=budget, batch_size=batch_size, rng=seed, **masks
    )
    xs = np.array(fun.xs)
    assert result.nfev == len(xs) == sum(result.nfev_by_algorithm.values()) <= budget
    assert ((xs >= low) & (xs <= high)).all() and (xs[:, masks["integrality"]] % 1 == 0).all()
    if result.success:
        assert result.fun == np.nanmin(fun.values) == fun(result.x)


@pytest.mark.parametrize("convert", [float, np.float32, np.atleast_1d, np.atleast_2d])
def test_accepts_any_scalar_type(convert):
    assert (
        fmc.minimize(lambda x: convert(coupled_quadratic(x)), max_evals=600, **OPTIONS).fun < 1e-8
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_evals": 0}, "max_evals"),
        ({"max_time": -1}, "max_time"),
        ({"max_time": "5"}, "max_time.*'5'"),
        ({"fun": 5}, "fun.*5"),
        ({"target": "0"}, "target.*'0'"),
        ({"target": np.nan}, "target.*nan"),
        ({"callback": 5}, "callback.*5"),
        ({"callback": lambda: None}, "callback must accept one argument"),
        ({"jac": "yes"}, "jac.*'yes'"),
        ({"jac": np.ones(3)}, "jac.*array"),
        ({"jac": True}, r"jac=True.*\(value, gradient\)"),
        ({"maximize": "no"}, "maximize.*'no'"),
        ({"noisy": 0.1}, "noisy.*0.1"),
        ({"vectorized": "no"}, "vectorized.*'no'"),
        ({"workers": 1.5}, "workers.*1.5"),
        ({"workers": ThreadPoolExecutor}, "workers.*ThreadPoolExecutor"),
        ({"warm_start": 5}, "warm_start.*5"),
        ({"warm_start": ([[0, 0, 0]],)}, "warm_start"),
        ({"warm_start": ([[0, 0]], [1])}, "warm_start.*shape"),
        ({"log": True}, "log.*True"),
        ({"log": ""}, "log.*''"),
        ({"checkpoint": 5}, "checkpoint.*5"),
        ({"bounds": [(0.2, 0.8)], "integrality": True}, "integer, but there is none"),
        ({"fun": lambda x: x}, r"shape \(3,\)"),
        ({"fun": lambda x: None}, "not None"),
        ({"bounds": [[0, 0], [1, 1]]}, "all the lows"),
        ({"bounds": [[0, -1], [1, 2]]}, "all the lows"),
        ({"bounds": [[0, 0, 0], [1, 1, 1]]}, "all the lows"),
        ({"bounds": [(0, np.nan)]}, "No number"),
        ({"bounds": None, "x0": [(0, 1), (0, 1)]}, "write bounds="),
        ({"bounds": None}, "Give bounds"),
        ({"bounds": [(0, 1)] * 20_000}, "10,000"),
        ({"x0": [0, 0]}, "2 variables"),
        ({"log_scale": True}, "above 0"),
        ({"integrality": [0, 2]}, "integrality"),
        ({"fun": lambda x: (x**2).sum(axis=0), "vectorized": True}, r"\(D, batch\)"),
        ({"jac": lambda x: x[:2]}, r"gradient has shape \(2,\)"),
        ({"constraints": {"type": "eq", "fun": sum}}, "Equality"),
        ({"constraints": sum}, "constraint must be"),
        ({"moves": [moves.Langevin()]}, "jac="),
        ({"moves": [lambda walkers, rng: (np.zeros(len(walkers)), 1)]}, "A move must"),
        ({"without": ["luck"]}, "descent"),
    ],
)
def test_invalid_argument_is_named(options, message):
    with pytest.raises(InputError, match=message):
        fmc.minimize(**{"fun": coupled_quadratic, "bounds": BOUNDS} | options)


def test_works_as_scipy_method_without_bounds():
    iterates = []
    result = scipy.optimize.minimize(
        lambda x, shift: scipy.optimize.rosen(x - shift),
        [0.0, 0.0],
        args=(50,),
        method=fmc.minimize,
        callback=lambda xk: iterates.append(xk),
        options={"rng": 0},
    )
    np.testing.assert_allclose([result.x, iterates[-1]], 51, atol=1e-5)


@pytest.mark.parametrize("bounds", [[(-1e9, 1e9)] * 3, [(0, None), (None, 0), (None, None)]])
def test_accepts_wide_and_one_sided_bounds(bounds):
    result = fmc.minimize(coupled_quadratic, bounds=bounds, max_evals=500, rng=0)
    np.testing.assert_allclose(result.x, OPTIMUM, atol=1e-5)


def test_unbounded_linear_function_stays_finite():
    assert -np.inf < fmc.minimize(lambda x: x.sum(), x0=[0, 0], rng=0).fun < -1e9


def test_log_scale_resolves_a_small_value():
    result = fmc.minimize(
        lambda x: (np.log10(x[0]) + 7) ** 2 + (x[1] - 1) ** 2,
        bounds=[(1e-9, 1), (0, 3)],
        log_scale=[1, 0],
        max_evals=60,
        rng=0,
    )
    np.testing.assert_allclose(result.x, [1e-7, 1], rtol=1e-5)


@pytest.mark.parametrize(
    ("fun", "jac"),
    [
        (scipy.optimize.rosen, scipy.optimize.rosen_der),
        (lambda x: (scipy.optimize.rosen(x), scipy.optimize.rosen_der(x)), True),
    ],
)
def test_gradient_replaces_finite_differences(fun, jac):
    result = fmc.minimize(fun, bounds=[(-3, 3)] * 20, jac=jac, max_evals=600, target=1e-10, rng=0)
    assert result.message == "Reached the target." and result.njev > 0


@pytest.mark.parametrize(
    ("fun", "jac"), [(lambda x: -x @ x, lambda x: -2 * x), (lambda x: (-x @ x, -2 * x), True)]
)
def test_maximize_negates_the_gradient(fun, jac):
    result = fmc.minimize(fun, [3, 1, 2], jac=jac, max_evals=15, maximize=True, **OPTIONS)
    assert result.fun > -1e-12


def test_noisy_result_estimates_the_mean():
    rng = np.random.default_rng(0)
    result = fmc.minimize(lambda x: coupled_quadratic(x) + rng.normal(), noisy=True, **OPTIONS)
    assert coupled_quadratic(result.x) < 0.05 and abs(result.fun) < 0.4 and result.nfev == 3000
    assert result.algorithm == "cma_es"
    assert set(result.nfev_by_algorithm) == {"cma_es", "sequential_halving"}


@pytest.mark.parametrize("noise", [0, 0.1])
def test_message_reports_undeclared_noise(noise):
    rng = np.random.default_rng(0)
    result = fmc.minimize(lambda x: x @ x + rng.normal(0, noise), [1, 2], max_evals=60, rng=0)
    assert ("noisy" in result.message) == bool(noise)


def test_lists_the_four_minima_of_himmelblau():
    result = fmc.minimize(
        lambda x: (x[0] ** 2 + x[1] - 11) ** 2 + (x[0] + x[1] ** 2 - 7) ** 2,
        bounds=[(-5, 5)] * 2,
        rng=0,
    )
    minima = sorted(x.round(2).tolist() for x, _ in result.minima)
    assert minima == [[-3.78, -3.28], [-2.81, 3.13], [3, 2], [3.58, -1.85]]


def test_every_batch_is_full():
    fun = RecordingObjective(coupled_quadratic)
    result = fmc.minimize(fun, vectorized=True, batch_size=64, max_evals=6400, **OPTIONS)
    assert {len(np.unique(xs, axis=0)) for xs in fun.xs[:20]} == {64} and result.nit == 100
    assert result.fun < 1e-12


def test_callback_stops_the_search():
    result = fmc.minimize(coupled_quadratic, callback=lambda result: result.nfev > 50, **OPTIONS)
    assert 50 < result.nfev < 100 and "callback" in result.message


def test_max_time_stops_within_a_batch(monkeypatch):
    fun = RecordingObjective(coupled_quadratic)
    for module in ("minimize", "search_loop"):
        monkeypatch.setattr(f"fmc.optimize.{module}.monotonic", lambda: len(fun.xs))
    result = fmc.minimize(fun, max_time=9.5, batch_size=32, **OPTIONS)
    assert result.nfev == 10 and "max_time" in result.message


@pytest.mark.parametrize("finished_count", [0, 29])
def test_interrupt_returns_the_best_so_far(finished_count):
    def interrupt_at_count(x):
        if len(fun.values) == finished_count:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(60)
        return coupled_quadratic(x)

    fun = RecordingObjective(interrupt_at_count)
    result = fmc.minimize(fun, **OPTIONS)
    assert result.interrupted and result.nfev == finished_count
    assert result.fun == min(fun.values, default=np.inf) and "interrupted: True" in repr(result)


def test_warm_start_is_used_and_not_evaluated_again():
    def narrow_well(x):
        return min(0, 1e3 * coupled_quadratic(x) - 1)

    xs = np.array([[0, 0, 0], OPTIMUM + 0.005, [9, 9, 9]])
    fun = RecordingObjective(narrow_well)
    with pytest.warns(UserWarning, match="1 of the warm start's 3 rows"):
        result = fmc.minimize(
            fun, warm_start=(xs, [0, narrow_well(xs[1]), -7]), max_evals=80, **OPTIONS
        )
    assert result.fun == pytest.approx(-1) and all(x.any() for x in fun.xs)


def test_warm_start_does_not_block_a_large_batch():
    result = fmc.minimize(
        coupled_quadratic, warm_start=([OPTIMUM], [0.0]), batch_size=32, max_evals=64, **OPTIONS
    )
    assert result.nfev == 64 and result.algorithm == "external"
