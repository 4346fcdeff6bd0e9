import zipfile

import numpy as np
import pytest

from fmc import InputError
from fmc.storage import archive
from fmc.storage.archive import find_unused_path, read_archive, write_archive, write_atomically
from tests.engine_helpers import assert_file_rejected, list_file_names, write_raw_archive

HEADER = {"format": "fmc sample", "version": 1}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sample.npz"


def read_sample(path):
    with read_archive(path, "sample", 1) as contents:
        return contents


def assert_sample_rejected(path, reason):
    assert_file_rejected(lambda: read_sample(path), path, reason)


@pytest.mark.parametrize("compress", [False, True])
def test_round_trip_is_readable_by_numpy(path, compress):
    write_archive(path, "sample", 1, {"name": "a"}, {"x": np.zeros(1000)}, compress=compress)
    header, arrays = read_sample(path)
    assert header == {"name": "a"}
    with np.load(path) as members:
        assert arrays["x"].tolist() == members["x"].tolist() == [0] * 1000
    assert (path.stat().st_size < 8000) == compress


def test_failed_write_keeps_previous_file(path):
    path.write_text("previous")
    with pytest.raises(KeyboardInterrupt), write_atomically(path, overwrite=True) as temporary:
        temporary.write_text("partial")
        raise KeyboardInterrupt
    assert path.read_text() == "previous"
    assert list_file_names(path.parent) == [path.name]


@pytest.mark.parametrize(
    ("name", "message"),
    [("sample.npz", "already exists"), (".", "is a directory"), ("missing/a", "Cannot write")],
)
def test_unwritable_path_is_rejected(path, name, message):
    path.touch()
    with pytest.raises(InputError, match=message):
        archive.check_writable(path.parent / name)


def test_unused_path_gets_first_free_number(path):
    assert find_unused_path(path) == path
    path.touch()
    path.with_stem("sample-2").touch()
    assert find_unused_path(path).name == "sample-3.npz"


def test_size_limit_applies_to_writing_and_reading(path, monkeypatch):
    arrays = {"x": np.zeros(1000)}
    write_archive(path, "sample", 1, {}, arrays)
    monkeypatch.setattr(archive, "MAX_BYTES", 4000)
    assert_sample_rejected(path, "more than the limit")
    with pytest.raises(InputError, match="holds at most"):
        write_archive(path, "sample", 1, {}, arrays, overwrite=True)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"format": "fmc model"}, "its format is 'fmc model'"),
        ({"version": 99}, "format 99"),
        ({"version": 0}, "its version is 0"),
        ({"version": "1"}, "damaged"),
    ],
)
def test_other_format_or_version_is_rejected(path, change, reason):
    write_raw_archive(path, HEADER | change, {})
    assert_sample_rejected(path, reason)


def test_missing_file_and_plain_numpy_archive_are_rejected(path):
    with pytest.raises(InputError, match="Cannot read"):
        read_sample(path)
    np.savez(path, x=np.ones(3))
    assert_sample_rejected(path, "not an fmc sample")


def test_pickled_array_is_rejected(path):
    write_raw_archive(path, HEADER, {"x": np.array([print], object)})
    assert_sample_rejected(path, "allow_pickle")


def test_shape_larger_than_member_is_rejected(path):
    with zipfile.ZipFile(path, "w") as file, file.open("header.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<i8", "fortran_order": False, "shape": (10**12,)}
        )
    assert_sample_rejected(path, "claims more")


@pytest.mark.parametrize("target_exists", [False, True])
def test_saving_to_a_symlink_writes_its_target(path, target_exists):
    target = path.parent / "data" / "target"
    target.parent.mkdir()
    if target_exists:
        target.touch()
    path.symlink_to("data/target")
    write_archive(path, "sample", 1, {"name": "a"}, {}, overwrite=target_exists)
    assert path.is_symlink()
    assert read_sample(target) == ({"name": "a"}, {})


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
def test_replaced_file_keeps_its_mode_and_is_private_meanwhile(path, mode):
    path.touch()
    path.chmod(mode)
    with write_atomically(path, overwrite=True) as temporary:
        temporary.write_text("new")
        assert temporary.stat().st_mode & 0o077 == 0
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)


def test_file_that_is_created_during_the_write_is_kept(path):
    with pytest.raises(InputError, match="already exists"), write_atomically(path) as temporary:
        temporary.write_text("own")
        path.write_text("other")
    assert path.read_text() == "other"
    assert list_file_names(path.parent) == [path.name]


def test_invalid_arguments_are_named(path):
    with pytest.raises(InputError, match="path must be a file path, not 5"):
        archive.check_writable(5)
    with pytest.raises(InputError, match="path must be a file path, not None"):
        read_sample(None)
    with pytest.raises(InputError, match="overwrite must be True or False, not 'no'"):
        archive.check_writable(path, "no")
