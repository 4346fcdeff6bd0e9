import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import fmc
from fmc import learn

pytestmark = [pytest.mark.requires("minari", "fcntl"), pytest.mark.usefixtures("datasets")]


def lock_dataset(collection, is_exclusive):
    """Return an open file that holds the lock which HDF5 takes in another process."""
    import fcntl

    file = os.fdopen(os.open(collection.path / "data" / "main_data.hdf5", os.O_RDONLY), "rb")
    fcntl.flock(file, fcntl.LOCK_EX if is_exclusive else fcntl.LOCK_SH)
    return file


@pytest.mark.parametrize("reader", ["same process", "other process"])
def test_collect_continues_while_a_reader_keeps_the_file_open(reader, monkeypatch):
    import h5py

    monkeypatch.setattr("fmc.learn.datasets.writer._READER_TIMEOUT", 0.01)
    with ExitStack() as stack:

        def open_dataset(collection):
            if reader == "same process":
                stack.enter_context(h5py.File(collection.path / "data" / "main_data.hdf5"))
            else:
                stack.enter_context(lock_dataset(collection, is_exclusive=False))

        result = learn.collect("CartPole-v1", "cart-v0", 3, policy="random", callback=open_dataset)
    recording = learn.read_dataset("cart-v0")
    assert set(recording.episodes) == {0, 1, 2}
    assert len(recording.rewards) == result.steps


def test_reader_waits_for_a_writer_until_the_timeout(monkeypatch):
    collection = learn.collect("CartPole-v1", "cart-v0", 1, policy="random", rng=0)
    with ThreadPoolExecutor() as executor, lock_dataset(collection, is_exclusive=True):
        future = executor.submit(learn.read_dataset, "cart-v0")
        with pytest.raises(TimeoutError):
            future.result(timeout=0.05)
    assert len(future.result().rewards) == collection.steps

    monkeypatch.setattr("fmc.learn.datasets.reader._WRITER_TIMEOUT", 0)
    with (
        lock_dataset(collection, is_exclusive=True),
        pytest.raises(fmc.InputError, match="cart-v0: a writer has locked it"),
    ):
        learn.read_dataset("cart-v0")
