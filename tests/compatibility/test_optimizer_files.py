"""The released files of `minimize` and `Optimizer`. `generate.py` documents the fixtures."""

import json
import shutil
from contextlib import nullcontext

import numpy as np
import pytest

import fmc
from fmc import InputError
from fmc.optimize.csv_log import read_csv_log
from fmc.optimize.evaluation_log import EvaluationLog
from fmc.optimize.journal import Journal, read_journal
from fmc.storage.archive import read_archive, write_archive
from tests.fixtures.optimize.generate import (
    BOUNDS,
    CHECKPOINT_CASES,
    DIRECTORY,
    MAX_EVALS,
    OPTIMIZER_CASES,
    Objective,
    describe_result,
    shifted_rastrigin,
)
from tests.optimize.helpers import RecordingObjective, perturb_points

EXPECTED = {
    name: result
    for path in sorted(DIRECTORY.glob("expected-*.json"))
    for name, result in json.loads(path.read_text()).items()
}
CHECKPOINT_NAMES = [name for name in EXPECTED if name.startswith("minimize")]
OPTIMIZER_NAMES = [name for name in EXPECTED if name.startswith("optimizer")]


def get_case(name):
    return name.split("-")[1]


def resume_checkpoint(path, objective, max_evals=MAX_EVALS):
    options = CHECKPOINT_CASES[get_case(path.name)]
    return fmc.minimize(
        objective, bounds=BOUNDS, max_evals=max_evals, checkpoint=path, rng=0, **options
    )


def load_optimizer(path):
    constraints = OPTIMIZER_CASES[get_case(path.name)].get("constraints")
    return fmc.Optimizer.load(path, constraints=constraints)


def read_checkpoint_log(path):
    log = EvaluationLog(len(BOUNDS))
    for record in read_journal(path).records:
        if record[:1] == b"E":
            log.append_bytes(bytes(record[1:]))
    return log


def assert_result_restored(result, name, is_exact_replay):
    """Version 1 has no summary, so its minima and its noisy mean need an exact replay."""
    actual = describe_result(result)
    expected = EXPECTED[name]
    assert actual["nfev"] == expected["nfev"]
    if is_exact_replay or "-v1" not in name:
        for key in actual:
            np.testing.assert_allclose(actual[key], expected[key], rtol=1e-12, err_msg=key)
    elif get_case(name) == "noisy":
        # The lowest single sample is more than 2 below its true value.
        assert result.fun == pytest.approx(shifted_rastrigin(result.x), abs=0.7)
        assert shifted_rastrigin(result.x) < shifted_rastrigin(np.array(expected["x"])) + 0.5
    elif get_case(name) == "hashed":
        # Of several points with the best value, version 1 may have stored any one.
        assert shifted_rastrigin(result.x) == pytest.approx(result.fun, abs=1e-14)
        assert result.fun == expected["fun"]
    else:
        assert (actual["x"], actual["fun"]) == (expected["x"], expected["fun"])


def is_exact_replay(result):
    """Another processor may round differently from the one that wrote the fixtures."""
    return result.nfev_by_algorithm.get("external", 0) <= 1


@pytest.mark.parametrize("diverge", [False, True])
@pytest.mark.parametrize("name", CHECKPOINT_NAMES)
def test_checkpoint_resumes_with_every_evaluation(name, diverge, tmp_path):
    path = shutil.copy(DIRECTORY / name, tmp_path / name)
    stored = read_checkpoint_log(path).export_arrays()
    objective = Objective(get_case(name) == "noisy")
    with perturb_points() if diverge else nullcontext():
        result = resume_checkpoint(path, objective)
        assert_result_restored(result, name, is_exact_replay(result))
        # An objective whose fingerprint differs is verified at two points, or by ten samples.
        verification_count = objective.call_count
        assert verification_count <= (10 if get_case(name) == "noisy" else 2)
        assert resume_checkpoint(path, objective, MAX_EVALS + 30).nfev == MAX_EVALS + 30
    assert objective.call_count == verification_count + 1 + 30
    assert read_journal(path).stored_version == 2
    upgraded = read_checkpoint_log(path).export_arrays()
    assert len(upgraded["values"]) == MAX_EVALS + 30
    for column in ("keys", "values"):
        np.testing.assert_array_equal(upgraded[column][:MAX_EVALS], stored[column])
    if is_exact_replay(result) and not diverge:
        assert upgraded["has_point"].all()


def test_checkpoint_keeps_its_gradients(tmp_path):
    name = "minimize-gradient-v1.ckpt"
    path = shutil.copy(DIRECTORY / name, tmp_path / name)
    jac = RecordingObjective(CHECKPOINT_CASES["gradient"]["jac"])
    for _ in range(2):
        result = fmc.minimize(
            Objective(), bounds=BOUNDS, max_evals=MAX_EVALS, checkpoint=path, jac=jac, rng=0
        )
        assert result.njev > 0
        assert not jac.xs or not is_exact_replay(result)


@pytest.mark.parametrize("diverge", [False, True])
@pytest.mark.parametrize("name", OPTIMIZER_NAMES)
def test_optimizer_loads_with_every_evaluation(name, diverge, tmp_path):
    with perturb_points(0.5) if diverge else nullcontext():
        optimizer = load_optimizer(DIRECTORY / name)
    result = optimizer.result
    assert_result_restored(result, name, is_exact_replay(result))
    optimizer.save(tmp_path / name)
    with np.load(DIRECTORY / name) as stored, np.load(tmp_path / name) as saved:
        for column in ("keys", "values"):
            np.testing.assert_array_equal(np.sort(saved[column]), np.sort(stored[column]))
        assert saved["has_point"].all() or not is_exact_replay(result)
    assert load_optimizer(tmp_path / name).result.fun == result.fun

    pending_points = EXPECTED[name]["pending_points"]
    for x in pending_points:
        optimizer.tell(x, -100.0)
        assert optimizer.result.x.tolist() == pending_points[0]
    assert optimizer.result.nfev == result.nfev + len(pending_points)
    assert is_exact_replay(optimizer.result) == is_exact_replay(result)


def test_hashed_fixtures_lack_the_majority_of_points():
    with np.load(DIRECTORY / "optimizer-hashed-v1.npz") as stored:
        assert stored["spelled"].mean() < 0.2
    log = read_checkpoint_log(DIRECTORY / "minimize-hashed-v1.ckpt")
    assert len(log.get_points()) < len(log) / 2


def test_earliest_files_open(tmp_path):
    path = shutil.copy(DIRECTORY.parent / "minimize-checkpoint-v1", tmp_path)
    objective = Objective()
    result = fmc.minimize(objective, bounds=[(-5, 5)] * 4, max_evals=60, checkpoint=path, rng=0)
    assert result.fun <= -11.9797 and objective.call_count < 20 and result.nfev == 60
    result = fmc.Optimizer.load(DIRECTORY.parent / "optimizer-v1.npz").result
    assert (result.fun, result.nfev) == (pytest.approx(-5.8478766), 40)


def test_csv_log_is_read_and_extended(tmp_path):
    path = shutil.copy(DIRECTORY / "log-v1.csv", tmp_path)
    assert read_csv_log(path, 2)[1].min() == EXPECTED["log-v1.csv"]["fun"]
    fmc.minimize(Objective(), bounds=BOUNDS, max_evals=5, warm_start=path, log=path, rng=0)
    assert len(read_csv_log(path, 2)[1]) == 25


def iterate_without_each_key(data):
    """Yield copies of `data` that lack one key, at the top or in `problem` or `summary`."""
    for key, value in data.items():
        yield {other: item for other, item in data.items() if other != key}
        if key in ("problem", "summary"):
            for nested in iterate_without_each_key(value):
                yield data | {key: nested}


def test_optimizer_requires_every_stored_key(tmp_path):
    path = tmp_path / "optimizer.npz"
    with read_archive(DIRECTORY / "optimizer-noisy-v2.npz", "optimizer", 2) as (header, arrays):
        variants = [(variant, arrays) for variant in iterate_without_each_key(header)]
        variants += [(header, variant) for variant in iterate_without_each_key(arrays)]
    for contents in variants:
        write_archive(path, "optimizer", 2, *contents, overwrite=True)
        with pytest.raises(InputError, match="damaged"):
            fmc.Optimizer.load(path)


def test_checkpoint_requires_every_stored_key(tmp_path):
    path = tmp_path / "minimize-plain-v2.ckpt"
    header, records, *_ = read_journal(DIRECTORY / path.name)
    *records, summary_record = map(bytes, records)
    variants = [(variant, records) for variant in iterate_without_each_key(header)]
    for summary in iterate_without_each_key(json.loads(summary_record[1:])):
        variants.append((header, [*records, b"S" + json.dumps(summary).encode()]))
    for contents in variants:
        Journal.create_file(path, *contents).close()
        with pytest.raises(InputError, match="damaged"):
            resume_checkpoint(path, Objective())


@pytest.mark.parametrize("name", [name for name in OPTIMIZER_NAMES if "-v1" in name])
def test_optimizer_migration_drops_only_checksums(name):
    with np.load(DIRECTORY / name) as archive:
        stored = dict(archive)
    stored_header = json.loads(stored.pop("header").tobytes())
    stored["has_point"] = stored.pop("spelled")
    with read_archive(DIRECTORY / name, "optimizer", 2) as contents:
        header, arrays = contents
    np.testing.assert_equal({key: arrays[key] for key in stored}, stored)
    for key in stored_header.keys() - {"format", "version", "problem"}:
        assert header[key] == stored_header[key]
    dropped = {
        key
        for key, value in stored_header["problem"].items()
        if (key, value) not in header["problem"].items()
    }
    assert dropped == {"variables", "bounds", "x0", "integrality", "log_scale"}


@pytest.mark.parametrize("name", [name for name in CHECKPOINT_NAMES if "-v1" in name])
def test_checkpoint_upgrade_keeps_the_header_and_the_other_records(name, tmp_path):
    path = shutil.copy(DIRECTORY / name, tmp_path / name)
    data = path.read_bytes()
    stored_header, _ = json.JSONDecoder().raw_decode(data[data.index(b'{"f') :].decode("latin-1"))
    stored_records = [bytes(record) for record in read_journal(path).records if record[:1] != b"E"]
    resume_checkpoint(path, Objective(get_case(name) == "noisy"))
    header, records, *_ = read_journal(path)
    stored_header["problem"] |= {"critic": None, "distance": None}
    assert header | {"format": "fmc minimize checkpoint", "version": 1} == stored_header
    assert list(map(bytes, records[: len(stored_records)])) == stored_records
    expected_types = {"noisy": b"BO", "gradient": b"GO"}.get(get_case(name), b"O")
    assert {record[0] for record in stored_records} == set(expected_types)


def test_optimizer_opens_with_parts_and_points_that_are_now_refused(tmp_path):
    name = "optimizer-noisy-v1.npz"
    with np.load(DIRECTORY / name) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    header["problem"]["without"] = ["covariance", "hops"]
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    for column, row in {
        "calls": [1, 1],
        "keys": 0,
        "values": -100.0,
        "spelled": True,
        "points": [99.0] * len(BOUNDS),
    }.items():
        arrays[column] = np.concatenate([arrays[column], np.array([row], arrays[column].dtype)])
    np.savez(tmp_path / name, **arrays)
    result = load_optimizer(tmp_path / name).result
    expected = load_optimizer(DIRECTORY / name).result
    assert (result.fun, result.nfev) == (expected.fun, expected.nfev + 1)
