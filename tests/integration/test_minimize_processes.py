import multiprocessing
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fmc
from tests.optimize.helpers import (
    BOUNDS,
    assert_results_equal,
    coupled_quadratic,
    shifted_rastrigin,
)

OPTIONS = {"bounds": BOUNDS, "max_evals": 500, "rng": 0}


@pytest.mark.parametrize("workers", [1, 2])
def test_exception_of_the_objective_names_the_point_and_the_best(workers):
    def raise_beyond_one(x):
        if x[0] > 1:
            raise KeyError("from the objective")
        return coupled_quadratic(x)

    with pytest.raises(KeyError, match="from the objective") as raised:
        fmc.minimize(raise_beyond_one, workers=workers, **OPTIONS)
    notes = "\n".join(raised.value.__notes__)
    assert "raised this at x = [" in notes and "best so far is " in notes


@pytest.mark.parametrize("vectorized", [False, True])
def test_workers_accept_closures_and_do_not_change_the_result(vectorized):
    def run_minimize(workers):
        return fmc.minimize(
            lambda x: (x**2).sum(axis=-1) + np.sin(9 * x + 1).prod(axis=-1),
            workers=workers,
            vectorized=vectorized,
            **OPTIONS,
        )

    expected = run_minimize(1)
    with ThreadPoolExecutor(2) as executor:
        for workers in (2, executor, map):
            result = run_minimize(workers)
            np.testing.assert_array_equal(result.x, expected.x)
            assert_results_equal(result, expected)


def test_survives_twenty_kills_and_repeats_only_interrupted_batches(tmp_path):
    calls_path = tmp_path / "calls"
    options = OPTIONS | {"batch_size": 4}

    def evaluate_slowly(x):
        time.sleep(0.002)
        with calls_path.open("a") as file:
            file.write(".")
        return shifted_rastrigin(x)

    def run_without_rate_limit():
        # Continuous writing makes some of the kills interrupt a write.
        fmc.storage.checkpoint.WriteRateLimiter.is_due = True
        fmc.minimize(evaluate_slowly, checkpoint=tmp_path / "run", **options)

    expected = fmc.minimize(shifted_rastrigin, **options)
    for delay in np.random.default_rng(0).uniform(0, 0.1, 20):
        process = multiprocessing.get_context("fork").Process(target=run_without_rate_limit)
        process.start()
        time.sleep(delay)
        os.kill(process.pid, signal.SIGKILL)
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
    assert calls_path.stat().st_size > 20
    result = fmc.minimize(evaluate_slowly, checkpoint=tmp_path / "run", **options)
    np.testing.assert_array_equal(result.x, expected.x)
    assert_results_equal(result, expected)
    assert 500 <= calls_path.stat().st_size <= 500 + 20 * (4 + 1)  # a batch, and the verification
