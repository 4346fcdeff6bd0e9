import numpy as np
import pytest

from fmc.optimize.solvers.brent_step import detect_separability, run_brent_step
from fmc.optimize.solvers.context import Solution
from tests.optimize.helpers import (
    coupled_quadratic,
    create_context,
    rotated_rastrigin,
    run_solver,
    shifted_rastrigin,
)


def create_started_context(fun, dim=3):
    context = create_context([(-5, 5)] * dim)
    context.best = Solution(context.space.start, fun(np.zeros((1, dim)))[0])
    return context


@pytest.mark.parametrize(
    ("fun", "expected"),
    [
        (shifted_rastrigin, True),
        (rotated_rastrigin, False),
        (coupled_quadratic, False),
        (lambda xs: np.zeros(len(xs)), False),
    ],
)
def test_detects_additive_separability(fun, expected):
    context = create_started_context(fun)
    assert run_solver(detect_separability(context), context, fun) is expected


def test_finds_the_global_minimum_of_a_multimodal_separable_function():
    context = create_started_context(shifted_rastrigin, dim=10)
    solution = run_solver(run_brent_step(context), context, shifted_rastrigin, max_evals=2000)
    assert solution.merit == pytest.approx(-30, abs=1e-9)
