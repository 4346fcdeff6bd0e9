import math

import numpy as np
import pytest
import scipy.optimize
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

import fmc
from fmc import InputError
from tests.optimize.helpers import BOUNDS, RecordingObjective, coupled_quadratic


@pytest.mark.parametrize(
    "constraints",
    [
        {"type": "ineq", "fun": lambda x, limit: limit - x @ x, "args": (2,)},
        NonlinearConstraint(lambda x: x @ x, -np.inf, 2),
        [LinearConstraint([[1, 1]], -2, np.inf), LinearConstraint([[1, -1]], 0, 9)],
        Bounds(-1, 9),
    ],
)
def test_finds_minimum_on_an_active_constraint(constraints):
    result = fmc.minimize(
        lambda x: ((x + 3) ** 2).sum(),
        x0=[4, 3],
        bounds=[(-5, 5)] * 2,
        constraints=constraints,
        max_evals=200,
        rng=0,
    )
    assert result.success and result.maxcv == 0
    np.testing.assert_allclose(result.x, -1, atol=1e-5)


def test_solves_cec_2006_problem_g06():
    constraint = NonlinearConstraint(
        lambda x: [(x[0] - 5) ** 2 + (x[1] - 5) ** 2, (x[0] - 6) ** 2 + (x[1] - 5) ** 2],
        [100, -np.inf],
        [np.inf, 82.81],
    )
    result = fmc.minimize(
        lambda x: (x[0] - 10) ** 3 + (x[1] - 20) ** 3,
        bounds=[(13, 100), (0, 100)],
        constraints=constraint,
        rng=0,
    )
    assert result.fun == pytest.approx(-6961.81388, abs=1e-3)


def test_infeasible_problem_reports_the_least_violation():
    constraint = LinearConstraint([1, 0, 0], 6, 7)
    result = fmc.minimize(
        coupled_quadratic, bounds=BOUNDS, constraints=constraint, max_evals=500, rng=0
    )
    assert not result.success and "least violation was 1" in result.message


@pytest.mark.parametrize("x0", [None, [-1, 1]])
@pytest.mark.parametrize(
    "constraint",
    [
        {"type": "ineq", "fun": lambda x: np.sqrt(x[0]) - x[1]},
        {"type": "ineq", "fun": lambda x: float(x[0]) ** 0.5 - x[1]},
        NonlinearConstraint(lambda x: [math.sqrt(x[0]) - x[1], 1 / float(x[0])], 0, np.inf),
    ],
)
def test_undefined_constraint_counts_as_violated(constraint, x0):
    result = fmc.minimize(
        lambda x: ((x - [1, 2]) ** 2).sum(),
        x0,
        bounds=[(-5, 5)] * 2,
        constraints=constraint,
        target=0.8249,
        rng=0,
    )
    assert result.success and result.x[1] <= math.sqrt(result.x[0])
    assert result.fun == pytest.approx(0.82483, abs=1e-4)


def test_defect_in_a_constraint_propagates():
    constraint = {"type": "ineq", "fun": lambda x: x @ [1, 2]}
    with pytest.raises(ValueError, match=r"constraints\[0\] raised this at x"):
        fmc.minimize(coupled_quadratic, bounds=BOUNDS, constraints=constraint)


@pytest.mark.parametrize(("x0", "batch_size"), [([1, 0], None), ([-4, -4], 16)])
@pytest.mark.parametrize(
    "constraint",
    [
        LinearConstraint([1, 1], -2, np.inf, keep_feasible=True),
        NonlinearConstraint(lambda x: [x.sum(), x[0]], [-2, -3], 9, keep_feasible=[True, False]),
    ],
)
def test_keep_feasible_evaluates_only_feasible_points(constraint, x0, batch_size):
    objective = RecordingObjective(lambda x: ((x + 3) ** 2).sum())
    result = scipy.optimize.minimize(
        objective,
        x0,
        method=fmc.minimize,
        bounds=[(-5, 5)] * 2,
        constraints=constraint,
        options={"target": 8 + 1e-4, "batch_size": batch_size, "rng": 0},
    )
    assert np.sum(objective.xs, axis=1).min() >= -2
    assert result.fun == pytest.approx(8, abs=1e-4)
    assert (result.nfev, result.failures) == (len(objective.xs), 0)


def test_keep_feasible_without_a_feasible_point_ends_the_search(monkeypatch):
    monkeypatch.setattr("fmc.optimize.scheduler.MAX_SKIPPED_POINTS", 200)
    objective = RecordingObjective(coupled_quadratic)
    constraint = LinearConstraint([1, 0, 0], 6, 7, keep_feasible=True)
    result = fmc.minimize(objective, bounds=BOUNDS, constraints=constraint, rng=0)
    assert not objective.xs and not result.success and "least violation was 1" in result.message


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        ("x > 0", r"constraints\[0\] is invalid.*'x > 0'"),
        (LinearConstraint([1, 1], 0, 1), r"constraints\[0\].*3 columns"),
        (NonlinearConstraint("sum", 0, 1), r"fun of constraints\[0\].*'sum'"),
        (NonlinearConstraint(np.sum, 2, 1), "lb below ub, not 2 and 1"),
        (NonlinearConstraint(np.sum, np.nan, 1), "lb below ub, not nan"),
        (NonlinearConstraint(np.sum, "low", 1), "numeric lb.*'low'"),
        (NonlinearConstraint(np.sum, 0, 1, keep_feasible="no"), "keep_feasible.*'no'"),
        (NonlinearConstraint(np.abs, [0, 0], 1), "must return 2 numbers"),
        ({"type": "ineq", "fun": lambda x: None}, "real numbers, not None"),
        ({"type": "ineq", "fun": np.sum, "args": 2}, "args of.*not 2"),
    ],
)
def test_invalid_constraint_is_named(constraint, message):
    with pytest.raises(InputError, match=message):
        fmc.minimize(coupled_quadratic, bounds=BOUNDS, constraints=constraint)


def test_a_flat_constraint_with_a_large_violation_is_satisfied():
    constraint = {"type": "ineq", "fun": lambda x: -1e12 if x[0] < 1 else 1}
    result = fmc.minimize(
        lambda x: x @ x, bounds=[(-5, 5)] * 2, constraints=constraint, max_evals=400, rng=0
    )
    assert 1 <= result.x[0] < 1.2
