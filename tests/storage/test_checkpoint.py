import numpy as np
import pytest

from fmc import InputError
from fmc.storage import checkpoint
from fmc.storage.checkpoint import Checkpoint, WriteRateLimiter
from tests.engine_helpers import list_file_names


def test_lock_is_exclusive_and_removes_only_own_temporary_files(tmp_path):
    for name in (".0123abcd.run", ".0123abcd.other.run"):
        (tmp_path / name).touch()
    with (
        Checkpoint(tmp_path / "run").acquire_lock(),
        pytest.raises(InputError, match="in use by another run"),
        Checkpoint(tmp_path / "run").acquire_lock(),
    ):
        pass
    assert list_file_names(tmp_path) == [".0123abcd.other.run"]


def test_outputs_accumulate_and_exclude_checkpoint(tmp_path):
    first = Checkpoint(tmp_path / "run", [tmp_path / "a", None])
    second = Checkpoint.with_outputs(first, [tmp_path / "b"])
    assert second.outputs == [str(tmp_path.resolve() / name) for name in "ab"]
    with pytest.raises(InputError, match="both the checkpoint and an output"):
        Checkpoint.with_outputs(first, [tmp_path / "run"])


def test_problem_mismatch_names_first_different_entry():
    stored = {"shape": [1, 2], "horizon": 9, "start": "#00000000"}
    Checkpoint("run").check_problem(stored, {"shape": (1, 2)})
    with pytest.raises(InputError, match="its horizon was 9, not 8"):
        Checkpoint("run").check_problem(stored, {"horizon": 8, "start": "#11111111"})
    with pytest.raises(InputError, match="its start differs"):
        Checkpoint("run").check_problem(stored, {"start": "#11111111"})


@pytest.mark.parametrize(("min_interval", "expected_time"), [(0, 202), (500, 502)])
def test_write_interval_is_multiple_of_write_duration(monkeypatch, min_interval, expected_time):
    now = 0
    monkeypatch.setattr(checkpoint, "monotonic", lambda: now)
    limiter = WriteRateLimiter(min_interval)
    assert limiter.is_due
    with limiter.measure_write():
        now = 2
    now = expected_time - 1
    assert not limiter.is_due
    now = expected_time
    assert limiter.is_due


def test_checksum_matches_crc_32_check_value():
    digits = np.frombuffer(b"123456789", np.uint8)
    assert checkpoint.compute_checksum(digits[:4], digits[4:]) == "#cbf43926"


@pytest.mark.parametrize("name", ["PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"])
def test_generator_state_round_trip(name):
    rng = np.random.Generator(getattr(np.random, name)(3))
    restored = checkpoint.create_generator(checkpoint.get_generator_state(rng))
    assert restored.random() == rng.random()
