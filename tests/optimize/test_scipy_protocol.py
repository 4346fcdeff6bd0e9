from collections import deque

import numpy as np
import pytest
import scipy.optimize
from scipy.optimize import OptimizeResult, OptimizeWarning, rosen, rosen_der

import fmc
from fmc import InputError


def run_scipy(fun=rosen, options=(), **arguments):
    options = {"rng": 0, "max_evals": 60} | dict(options)
    return scipy.optimize.minimize(fun, [-1, 2], method=fmc.minimize, options=options, **arguments)


@pytest.mark.parametrize("name", ["maxfev", "maxfun"])
def test_evaluation_limit_is_applied(name):
    assert run_scipy(options={name: 25, "maxiter": None}).nfev == 25
    assert run_scipy(options={name: np.inf}).nfev == 60


def test_maxiter_limits_the_batches():
    iterates = []
    result = run_scipy(options={"maxiter": 5}, callback=iterates.append)
    assert result.nit == len(iterates) == 5 and "maxiter" in result.message


def test_larger_tol_stops_earlier():
    coarse, fine = (run_scipy(tol=tol, options={"max_evals": 2000}) for tol in (1e-1, 1e-10))
    assert coarse.nfev < fine.nfev < 2000 and fine.fun < 1e-9
    assert fine.success and "tol" in fine.message


def test_disp_prints_the_summary(capsys):
    run_scipy(options={"disp": False})
    assert not capsys.readouterr().out
    run_scipy(options={"disp": True})
    assert "Function evaluations: 60" in capsys.readouterr().out


def test_unknown_option_warns_only_under_scipy():
    with pytest.warns(OptimizeWarning, match="Unknown solver options: gtol") as warnings:
        assert run_scipy(options={"gtol": 1e-5}).nfev == 60
    assert warnings[0].filename == __file__
    with pytest.raises(TypeError, match="max_eval"):
        fmc.minimize(rosen, [-1, 2], max_eval=5)


@pytest.mark.parametrize(("name", "value"), [("maxiter", "5"), ("maxfev", 0), ("tol", -1)])
def test_invalid_option_is_named(name, value):
    with pytest.raises(InputError, match=f"{name}.*{value}"):
        run_scipy(options={name: value})


@pytest.mark.parametrize("options", [{}, {"maxiter": 3}])
@pytest.mark.parametrize(
    ("create_callback", "expected_types"),
    [
        (lambda record: lambda params: record(params), [np.ndarray]),
        (lambda record: lambda xk, extra=None: record(xk, extra), [np.ndarray, type(None)]),
        (lambda record: lambda intermediate_result: record(intermediate_result), [OptimizeResult]),
        (
            lambda record: lambda *, intermediate_result: record(intermediate_result),
            [OptimizeResult],
        ),
        (lambda record: lambda xk, convergence: record(xk, convergence), [np.ndarray, float]),
        (lambda record: lambda xk, state: record(xk, state), [np.ndarray, OptimizeResult]),
    ],
)
def test_callback_receives_the_arguments_of_its_signature(create_callback, expected_types, options):
    calls = []
    run_scipy(callback=create_callback(lambda *args: calls.append(args)), options=options)
    assert list(map(type, calls[-1])) == expected_types


@pytest.mark.parametrize("container", [list, deque])
def test_built_in_method_receives_x(container):
    iterates = container()
    run_scipy(callback=iterates.append)
    assert np.shape(iterates)[1:] == (2,)


@pytest.mark.parametrize("value", [17, 1, "text", np.ones(2), False])
def test_other_return_values_do_not_stop_the_search(value):
    result = run_scipy(callback=lambda xk: value)
    assert result.nfev == 60 and result.success


@pytest.mark.parametrize(
    "callback", [lambda xk: True, lambda xk: np.True_, lambda intermediate_result: next(iter(()))]
)
def test_stop_by_the_callback_is_no_success(callback):
    result = run_scipy(callback=callback)
    assert (result.nit, result.success, result.status) == (1, False, 99)


def test_combined_gradient_stays_within_the_budget():
    xs = []

    def compute_value_and_gradient(x, scale):
        xs.append(x)
        return scale * rosen(x), scale * rosen_der(x)

    result = run_scipy(compute_value_and_gradient, {"max_evals": 500}, jac=True, args=(2,))
    assert len(xs) == result.nfev == 500 and result.njev > 0 and result.fun < 1e-12
