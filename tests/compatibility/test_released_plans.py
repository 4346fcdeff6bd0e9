"""Checkpoints of `fmc.plan` that the released code wrote open and resume."""

import shutil
from copy import deepcopy

import pytest

import fmc
from tests.compatibility import released_cases as cases

EXPECTED = cases.read_expected("planning")


def copy_checkpoint(name, directory):
    return shutil.copy(cases.FIXTURE_DIRECTORY / "planning" / f"{name}-v1.npz", directory)


@pytest.mark.parametrize("name", cases.PLAN_CASES)
def test_checkpoint_opens_as_its_best_episode(name, tmp_path):
    episode = fmc.Episode.load(copy_checkpoint(name, tmp_path))
    assert cases.summarize_episode(episode) == EXPECTED[name]["stored"]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.requires(*case.requires))
        for name, case in cases.PLAN_CASES.items()
    ],
)
def test_plan_resumes_from_stored_steps(name, tmp_path):
    stored = EXPECTED[name]["stored"]
    path = copy_checkpoint(name, tmp_path)
    reports = []
    episode = cases.PLAN_CASES[name].run(checkpoint=path, callback=reports.append)
    assert reports[0].simulated > stored["simulated"]
    assert episode.score >= stored["score"]
    assert cases.summarize_episode(fmc.Episode.load(path)) == cases.summarize_episode(episode)


@pytest.mark.parametrize("name", cases.STATEFUL_CRITIC_CASES)
def test_critic_state_is_restored_before_its_first_call(name, tmp_path, monkeypatch):
    case = cases.PLAN_CASES[name]
    critic = case.make_arguments()["critic"]
    expected_weights = pytest.approx(EXPECTED[name]["critic_weights"])
    assert cases.compute_probe_weights(deepcopy(critic)) != expected_weights

    compute_weights = type(critic).__call__
    snapshots = []

    def record_state(self, walkers):
        snapshots.append(deepcopy(self))
        return compute_weights(self, walkers)

    with monkeypatch.context() as patch:
        patch.setattr(type(critic), "__call__", record_state)
        case.run(checkpoint=copy_checkpoint(name, tmp_path), critic=critic, callback=lambda _: True)
    assert cases.compute_probe_weights(snapshots[0]) == expected_weights


def test_checkpoint_with_earlier_version_1_layout_resumes(tmp_path):
    path = shutil.copy(cases.FIXTURE_DIRECTORY / "plan-checkpoint-v1.npz", tmp_path)
    stored = fmc.Episode.load(path)
    assert stored.score == 60
    reports = []
    episode = fmc.plan(
        "Seaquest", horizon=600, budget=4000, rng=0, checkpoint=path, callback=reports.append
    )
    assert reports[0].simulated > stored.simulated >= 3280
    assert episode.score >= stored.score
