import sys
from dataclasses import replace

import numpy as np
import pytest

import fmc
from fmc import Episode, InputError
from fmc.envs.spaces import make_object_array
from tests.engine_helpers import list_file_names, read_raw_archive, write_raw_archive


@pytest.fixture(scope="module")
def episode():
    return fmc.plan("CartPole-v1", horizon=20, budget=200, rng=0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.npz"


def test_saved_episode_loads_with_every_attribute(episode, path):
    episode.save(path)
    loaded = Episode.load(path)
    loaded.verify()
    assert loaded.header() == episode.header()
    assert loaded.algorithm == "swarm"
    np.testing.assert_array_equal(read_raw_archive(path)[1]["actions"], episode.actions)


def test_structured_actions_keep_types(episode, path):
    actions = make_object_array([{"force": np.ones(2, np.float32), "switch": (np.int64(1), 2)}])
    replace(episode, actions=actions).save(path)
    assert repr(Episode.load(path).actions) == repr(actions)


def test_existing_file_is_replaced_only_with_overwrite(episode, path):
    episode.save(path)
    with pytest.raises(InputError, match="already exists"):
        replace(episode, score=0).save(path)
    replace(episode, score=1).save(path, overwrite=True)
    assert Episode.load(path).score == 1
    assert list_file_names(path.parent) == [path.name]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": 5, "versions": {"ale-py": "0.1"}}, r"scored 20, not 5.*ale-py 0\.1,"),
        ({"actions": np.array([99])}, "step 1 "),
        ({"actions": np.zeros(99, int)}, "ended after .* of 99 actions"),
        ({"env_id": None}, "no Gymnasium id"),
    ],
)
def test_verify_names_cause_of_failure(episode, change, message):
    with pytest.raises(InputError, match=message):
        replace(episode, **change).verify()


def test_stored_id_cannot_trigger_import(episode):
    with pytest.raises(InputError, match="Unknown"):
        replace(episode, env_id="this:Zen-v0").verify()
    assert "this" not in sys.modules


def test_corruption_at_any_offset_is_reported_or_harmless(episode, path):
    episode.save(path)
    data = path.read_bytes()
    for offset in range(0, len(data), 3):
        flipped = data[:offset] + bytes([data[offset] ^ 0x55]) + data[offset + 1 :]
        for corrupted in (data[:offset], flipped):
            path.write_bytes(corrupted)
            try:
                loaded = Episode.load(path)
            except InputError as error:
                assert "run.npz" in str(error)
            else:
                assert loaded.header() == episode.header()
                np.testing.assert_array_equal(loaded.actions, episode.actions)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "fmc model"}, "not an fmc episode.*fmc model"),
        ({"version": 99}, "format 99"),
        ({"seed": "x"}, "seed is 'x'"),
        ({"seed": -1}, "seed is -1"),
        ({"extra": 0}, "'extra'"),
    ],
)
def test_invalid_header_is_rejected(episode, path, change, message):
    episode.save(path)
    header, arrays = read_raw_archive(path)
    write_raw_archive(path, header | change, arrays)
    with pytest.raises(InputError, match=message):
        Episode.load(path)
