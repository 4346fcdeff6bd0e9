import numpy as np
import pytest

import fmc
from fmc.optimize.solvers.noisy_cma_es import run_sequential_halving
from tests.optimize.helpers import create_context, run_solver


def select_candidate(means, rng):
    context = create_context([(-0.5, 0.5)])
    solver = run_sequential_halving(context, np.array(means)[:, None], 120)
    run_solver(solver, context, lambda xs: xs[:, 0] + rng.normal(0, 0.2, len(xs)))
    assert context.evaluation_count == 120
    return context.recommendation


def test_sequential_halving_selects_the_best_mean():
    assert select_candidate([0.2, 0.4, -0.1, 0.1], np.random.default_rng(0)).point == [-0.1]


def test_estimate_of_the_winner_has_no_selection_bias():
    rng = np.random.default_rng(0)
    # The lowest of four means of 10 samples would average −0.065.
    assert abs(np.mean([select_candidate([0.0] * 4, rng).merit for _ in range(200)])) < 0.008


@pytest.mark.parametrize("seed", range(10))
def test_converges_if_a_fifth_of_the_evaluations_fail(seed):
    rng = np.random.default_rng(seed)

    def evaluate_with_failures(xs):
        values = ((xs - 2) ** 2).sum(axis=1) + rng.normal(0, 0.3, len(xs))
        return np.where(rng.random(len(xs)) < 0.2, np.nan, values)

    result = fmc.minimize(
        evaluate_with_failures, bounds=[(-5, 5)] * 3, noisy=True, vectorized=True, rng=seed
    )
    true_value = ((result.x - 2) ** 2).sum()
    assert true_value < 0.15 and result.fun == pytest.approx(true_value, abs=0.15)
