"""Episode files that the released code wrote open and replay."""

import shutil

import pytest

import fmc
from tests.compatibility import released_cases as cases

EXPECTED = cases.read_expected("episodes")


def load_episode(name, directory):
    path = shutil.copy(cases.FIXTURE_DIRECTORY / "episodes" / f"{name}-v1.npz", directory)
    return fmc.Episode.load(path)


@pytest.mark.parametrize("name", cases.EPISODE_CASES)
def test_episode_opens_with_stored_values(name, tmp_path):
    episode = load_episode(name, tmp_path)
    assert cases.summarize_episode(episode) == EXPECTED[name]["stored"]
    assert episode.header().items() >= EXPECTED[name]["header"].items()


@pytest.mark.parametrize("name", cases.EPISODE_CASES)
def test_episode_replays_to_stored_score(name, tmp_path):
    episode = load_episode(name, tmp_path)
    env = None if episode.env_id else cases.EPISODE_CASES[name]()
    *_, last_frame = episode.replay(env)
    assert last_frame.score == pytest.approx(EXPECTED[name]["stored"]["score"])


def test_episode_with_earlier_version_1_layout_replays(tmp_path):
    episode = fmc.Episode.load(shutil.copy(cases.FIXTURE_DIRECTORY / "episode-v1.npz", tmp_path))
    assert episode.score == 1850
    assert len(episode.actions) == 1000
    episode.verify()
