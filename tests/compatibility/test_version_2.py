"""Version 2 files of swarms, plan checkpoints and episodes open and resume."""

import shutil

import pytest

import fmc
from tests.compatibility import released_cases as cases
from tests.compatibility.version_2_cases import DIRECTORY, EPISODE_CASES, PLAN_CASES, SWARM_CASE
from tests.engine_helpers import read_raw_archive

EXPECTED = cases.read_expected(DIRECTORY.name)


@pytest.mark.parametrize("name", EXPECTED)
def test_fixture_has_version_2(name):
    header, _ = read_raw_archive(DIRECTORY / f"{name}.npz")
    assert header["version"] == 2


def test_swarm_opens_and_resumes():
    swarm = SWARM_CASE.load(DIRECTORY / "swarm.npz")
    summary = cases.summarize_swarm(swarm) | {"memories": cases.summarize_memories(swarm)}
    assert summary == EXPECTED["swarm"]
    assert swarm.walkers.selection.rule == "AnnealedResampling"
    assert swarm.step().number == swarm.selection.call_count == SWARM_CASE.step_count + 1


@pytest.mark.parametrize("name", PLAN_CASES)
def test_checkpoint_opens_and_resumes(name, tmp_path):
    path = shutil.copy(DIRECTORY / f"plan-{name}.npz", tmp_path)
    stored = fmc.Episode.load(path)
    assert cases.summarize_episode(stored) == EXPECTED[f"plan-{name}"]
    reports = []
    episode = PLAN_CASES[name].run(checkpoint=path, callback=reports.append)
    assert reports[0].simulated > stored.simulated
    assert episode.algorithm == stored.algorithm
    if episode.algorithm == "swarm":
        assert episode.score >= stored.score
    else:
        assert episode.actions[: len(stored.actions)].tolist() == stored.actions.tolist()


@pytest.mark.parametrize("name", EPISODE_CASES)
def test_episode_opens_and_replays(name):
    expected = dict(EXPECTED[f"episode-{name}"])
    episode = fmc.Episode.load(DIRECTORY / f"episode-{name}.npz")
    assert episode.header().items() >= expected.pop("header").items()
    assert cases.summarize_episode(episode) == expected
    episode.verify(None if episode.env_id else EPISODE_CASES[name]())
