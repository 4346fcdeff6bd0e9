import numpy as np
import pytest

import fmc
from fmc.utils.user_modules import FileFunction
from tests.engine_helpers import assert_file_rejected


# Class attributes are not pickled, so a change to them is like an edit of a file that is read.
class Model:
    offset = -9
    noise = 0
    failure_probability = 0
    rng = None

    def __call__(self, x):
        if self.rng.random() < self.failure_probability:
            return np.nan
        return x @ x + self.offset + self.noise * self.rng.normal()


@pytest.fixture
def configure_model(monkeypatch):
    def set_attributes(**attributes):
        for name, value in attributes.items():
            monkeypatch.setattr(Model, name, value)

    set_attributes(rng=np.random.default_rng(0))
    return set_attributes


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run"


def run_minimize(path, fun=None, **options):
    return fmc.minimize(fun or Model(), [1, 2], max_evals=150, checkpoint=path, rng=0, **options)


@pytest.mark.parametrize(
    ("noise", "noisy", "offset"),
    [(0, False, 21), (0, False, -9.000001), (0, False, np.nan), (1, True, 21), (0.1, False, 21)],
)
def test_changed_data_is_refused(configure_model, path, noise, noisy, offset):
    configure_model(noise=noise)
    expected = run_minimize(path, noisy=noisy)
    configure_model(offset=offset)
    assert_file_rejected(lambda: run_minimize(path, noisy=noisy), path, "its objective was")
    configure_model(offset=-9)
    assert run_minimize(path, noisy=noisy).fun == expected.fun


@pytest.mark.parametrize(
    "attributes", [{"noise": 1e-6}, {"noise": 1}, {"failure_probability": 0.2}], ids=str
)
@pytest.mark.parametrize("noisy", [False, True])
def test_random_objective_is_accepted(configure_model, path, attributes, noisy):
    configure_model(**attributes)
    assert len({run_minimize(path, noisy=noisy).fun for _ in range(4)}) == 1


def test_rounding_error_near_zero_is_accepted(configure_model, path):
    configure_model(offset=0)
    expected = run_minimize(path)
    configure_model(offset=1e-15)
    assert run_minimize(path).fun == expected.fun


def test_edited_code_with_the_same_minimum_is_refused(path):
    run_minimize(path, lambda x: np.abs(x - [1, 2]).sum())
    assert_file_rejected(
        lambda: run_minimize(path, lambda x: 2 * np.abs(x - [1, 2]).sum()), path, "objective was"
    )


def test_edited_file_with_the_same_minimum_is_refused(path, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)  # undoes the entry that `FileFunction` adds
    source_path = tmp_path / "model.py"
    source_path.write_text("def f(x): return abs(x - [1, 2]).sum()")
    run_minimize(path, FileFunction(source_path, "f"))
    source_path.write_text("def f(x): return -abs(x - [1, 2]).sum()")
    assert_file_rejected(
        lambda: run_minimize(path, FileFunction(source_path, "f")), path, "objective was"
    )


def test_verification_runs_on_the_workers(path):
    batches = []

    def map_and_record(function, xs):
        batches.append(xs)
        return map(function, xs)

    expected = run_minimize(path, np.linalg.norm)
    run_minimize(path, np.linalg.norm, workers=map_and_record)
    np.testing.assert_array_equal(batches, [[expected.x]])
