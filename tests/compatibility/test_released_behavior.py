"""Behavior space and mixture files of every format version open with all their stored values."""

import json

import numpy as np
import pytest

from fmc import InputError
from tests.compatibility import behavior_cases as cases

EXPECTED = cases.read_expected()
# Version 1 files may lack this key of an episode's header, because the earliest ones predate it.
OPTIONAL_VERSION_1_KEY = "unfinished"


def read_contents(path):
    with np.load(path) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header").tobytes()), arrays


def omit_key(mapping, omitted_key):
    return {key: value for key, value in mapping.items() if key != omitted_key}


def generate_incomplete_contents(header, arrays):
    """Yield `(key, header, arrays)` with each stored key omitted in turn."""
    for key in arrays:
        yield key, header, omit_key(arrays, key)
    for key in header:
        yield key, omit_key(header, key), arrays
    if "episodes" in header:
        *earlier_episodes, last_episode = header["episodes"]
        for key in last_episode:
            if header["version"] > 1 or key != OPTIONAL_VERSION_1_KEY:
                episodes = [*earlier_episodes, omit_key(last_episode, key)]
                yield key, header | {"episodes": episodes}, arrays


def assert_matches_expected(value, name):
    summary = cases.summarize_fixture(value)
    expected = EXPECTED[name]["stored"]
    if "headers" in expected:  # version 1 did not record the algorithm
        headers = [{"algorithm": None} | header for header in expected["headers"]]
        expected = expected | {"headers": headers}
    assert summary["stored"] == expected
    assert summary["computed"] == pytest.approx(EXPECTED[name]["computed"])


@pytest.mark.parametrize("name", EXPECTED)
def test_file_opens_with_stored_values(name):
    assert_matches_expected(cases.load_fixture(name), name)


@pytest.mark.parametrize("name", EXPECTED)
def test_saving_again_preserves_every_stored_key(name, tmp_path):
    path = tmp_path / "copy.npz"
    cases.load_fixture(name).save(path)
    old_header, old_arrays = read_contents(cases.FIXTURE_DIRECTORY / name)
    new_header, new_arrays = read_contents(path)
    assert new_header.keys() >= old_header.keys()
    assert new_arrays.keys() >= old_arrays.keys()
    assert_matches_expected(cases.load_fixture(name, path), name)


@pytest.mark.parametrize("name", EXPECTED)
def test_file_without_any_one_key_is_refused(name, tmp_path):
    path = tmp_path / "incomplete.npz"
    contents = read_contents(cases.FIXTURE_DIRECTORY / name)
    for key, header, arrays in generate_incomplete_contents(*contents):
        np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
        with pytest.raises(InputError, match="is damaged"):
            cases.load_fixture(name, path)
            pytest.fail(f"{name} opened without {key}.")


@pytest.mark.parametrize(
    "name", ["mixture-v1.npz", *(f"behavior/mixture-pendulum-v{version}.npz" for version in (1, 2))]
)
def test_members_replay_to_stored_scores(name):
    for episode in cases.load_fixture(name).episodes:
        episode.verify()


@pytest.mark.parametrize("version", [1, 2])
def test_structured_actions_reproduce_stored_scores(version):
    for episode in cases.load_fixture(f"behavior/mixture-structured-v{version}.npz").episodes:
        rewards = [cases.step_structured(0.0, action)[1] for action in episode.actions]
        assert sum(rewards) == pytest.approx(episode.score)


def test_earliest_space_gives_closed_form_distance():
    space = cases.load_fixture("behavior-space-v1.npz")
    assert space.consecutive([[0] * 16, [2] * 16]) == pytest.approx([0.5])
