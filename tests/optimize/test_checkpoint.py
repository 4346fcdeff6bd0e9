import os

import numpy as np
import pytest

import fmc
import fmc.distances
from fmc.optimize import journal
from tests.engine_helpers import assert_file_rejected
from tests.fixtures.optimize.generate import Objective, compute_gradient
from tests.optimize.file_limits import limit_file_size
from tests.optimize.helpers import (
    RecordingObjective,
    assert_results_equal,
    perturb_points,
    shifted_rastrigin,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def run(path):
    def run_minimize(fun=shifted_rastrigin, **options):
        defaults = {"bounds": [(-5, 5)] * 4, "max_evals": 200, "checkpoint": path, "rng": 0}
        return fmc.minimize(fun, **defaults | options)

    return run_minimize


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"jac": compute_gradient},
        {"jac": True},
        {"integrality": [1, 0, 1, 0]},
        {"constraints": {"type": "ineq", "fun": lambda x: 1 - x[0]}},
        {"warm_start": ([[1, 1, 1, 1]], [shifted_rastrigin(np.ones(4))])},
        {"critic": lambda walkers: np.exp(walkers.observations[:, 0])},
    ],
    ids="".join,
)
def test_resumes_and_extends_with_one_repeated_call(options, run):
    def compute_value_and_gradient(x):
        return shifted_rastrigin(x), compute_gradient(x)

    fun = compute_value_and_gradient if options.get("jac") is True else shifted_rastrigin
    expected = run(fun, max_evals=900, checkpoint=None, **options)
    objective = RecordingObjective(fun, fail_at=333)
    with pytest.raises(MemoryError):
        run(objective, max_evals=600, **options)
    for resume_count, budget in enumerate((600, 900, 900), 1):
        result = run(objective, max_evals=budget, **options)
        assert result.nfev == len(objective.xs) - resume_count == budget
    np.testing.assert_array_equal(objective.xs[-1], result.x)
    np.testing.assert_array_equal(result.x, expected.x)
    assert_results_equal(result, expected)
    assert result.get("njev") == expected.get("njev")


def test_extended_noisy_run_is_replayed_with_one_call(run):
    objective = Objective(noisy=True)
    for resume_count, budget in enumerate((15, 40, 200)):
        result = run(objective, noisy=True, max_evals=budget)
        assert result.nfev == objective.call_count - resume_count == budget
    for _ in range(2):
        assert_results_equal(run(objective, noisy=True), result)
    assert objective.call_count == 200 + 4


@pytest.mark.parametrize("options", [{"without": ["axes"]}, {"noisy": True}, {"batch_size": 16}])
def test_diverged_resume_returns_the_stored_result(options, run):
    objective = Objective(options.get("noisy", False))
    expected = run(objective, max_evals=1500, **options)
    with perturb_points():
        assert_results_equal(run(objective, max_evals=1500, **options), expected)
    assert expected.nfev == 1500 and objective.call_count == 1500 + 1
    assert len(expected.minima) > 1 or "without" not in options


def test_diverged_run_is_extended_within_its_budget(run):
    objective = RecordingObjective(shifted_rastrigin)
    first = run(objective, max_evals=800)
    with perturb_points():
        assert run(objective, max_evals=300).nfev == 300
        second = run(objective, max_evals=850)
        assert_results_equal(run(objective, max_evals=850), second)
    assert second.fun <= first.fun and second.nfev == len(objective.xs) - 3 == 850
    assert sum(second.nfev_by_algorithm.values()) == 850


def test_failed_noisy_run_keeps_its_recommendation_after_a_divergence(run):
    objective = RecordingObjective(Objective(noisy=True), fail_at=900)
    results = []
    with pytest.raises(MemoryError):
        run(objective, noisy=True, max_evals=2000, callback=results.append)
    with perturb_points():
        result = run(objective, noisy=True, max_evals=900)
    assert result.fun == results[-1].fun > min(objective.values) and len(objective.xs) == 900 + 1


def test_every_point_is_stored(run, path):
    objective = RecordingObjective(shifted_rastrigin)
    run(objective, bounds=[(-5, 5)] * 200, max_evals=500)
    contents = path.read_bytes()
    assert all(x.tobytes() in contents for x in objective.xs[::7])


def test_unseeded_run_resumes_with_the_stored_seed(run):
    objective = Objective()
    assert_results_equal(run(objective, rng=None), run(objective, rng=None))
    assert objective.call_count == 200 + 1


def test_resumed_run_appends_to_its_log(run, tmp_path):
    for budget in (40, 70):
        run(max_evals=budget, log=tmp_path / "log.csv")
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 1 + 70


@pytest.mark.parametrize("fraction", [0, 0.01, 0.5, 0.999])
def test_truncated_file_is_rejected(run, path, fraction):
    run()
    os.truncate(path, int(fraction * path.stat().st_size))
    assert_file_rejected(run, path, "damaged")


def test_newer_format_is_rejected(run, path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(journal, "FORMAT_VERSION", 3)
        run()
    assert_file_rejected(run, path, "format 3")


def test_other_kind_of_file_is_rejected(run, path):
    fmc.Optimizer([(0, 1)]).save(path)
    assert_file_rejected(run, path, "not an fmc")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rng": 1}, "another problem: its rng differs"),
        ({"bounds": [(0, 1)] * 4}, "bounds"),
        ({"bounds": [(0, 1)] * 3}, "variables"),
        ({"fun": lambda x: 2 * shifted_rastrigin(x)}, "its objective was"),
        ({"critic": fmc.critics.Basins()}, "critic was None, not 'Basins'"),
        ({"distance": fmc.distances.euclidean}, "distance was None"),
    ],
)
def test_other_problem_is_rejected(run, path, options, cause):
    run()
    assert_file_rejected(lambda: run(**options), path, cause)


def test_equivalent_objective_is_accepted_after_two_calls(run):
    expected = run()
    objective = RecordingObjective(shifted_rastrigin)
    assert_results_equal(run(objective), expected)
    assert len(objective.xs) == 2


def test_file_in_use_is_rejected(run, path):
    def start_second_run(result):
        assert_file_rejected(run, path, "in use")
        return True

    assert "callback" in run(callback=start_second_run).message


def test_full_disk_keeps_the_last_complete_state(run, path):
    expected = run(checkpoint=None)
    run(max_evals=10)
    message = f"{path.name}, which keeps its earlier state"
    with limit_file_size(path.stat().st_size + 100), pytest.warns(UserWarning, match=message):
        assert_results_equal(run(), expected)
    assert_results_equal(run(), expected)
    assert list(path.parent.iterdir()) == [path]


def test_search_finishes_if_the_disk_is_full_from_the_start(run, path):
    expected = run(checkpoint=None)
    with limit_file_size(10), pytest.warns(UserWarning, match=path.name):
        assert_results_equal(run(), expected)
    assert not list(path.parent.iterdir())
