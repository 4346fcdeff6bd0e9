"""Swarm files that the released code wrote open and resume."""

import shutil

import pytest

import fmc
from fmc.critics import Novelty
from tests.compatibility import released_cases as cases
from tests.environments import Plane

EXPECTED = cases.read_expected("swarm")


def load_swarm(name, directory):
    path = shutil.copy(cases.FIXTURE_DIRECTORY / "swarm" / f"{name}-v1.npz", directory)
    return cases.SWARM_CASES[name].load(path)


@pytest.mark.parametrize("name", cases.SWARM_CASES)
def test_swarm_opens_with_stored_values(name, tmp_path):
    expected = EXPECTED[name]
    swarm = load_swarm(name, tmp_path)
    assert cases.summarize_swarm(swarm) == expected["stored"]
    assert cases.summarize_memories(swarm) == expected["memories"]
    assert swarm.walkers.distances.tolist() == expected["distances"]
    assert swarm.walkers.clone_probs.tolist() == expected["clone_probs"]
    assert swarm.reward_exponent == pytest.approx(cases.SWARM_CASES[name].reward_exponent)


@pytest.mark.parametrize("name", [name for name in EXPECTED if "critic_weights" in EXPECTED[name]])
def test_critic_state_is_restored(name, tmp_path):
    swarm = load_swarm(name, tmp_path)
    assert swarm.critic(swarm.moved) == pytest.approx(EXPECTED[name]["critic_weights"])


@pytest.mark.parametrize("name", cases.SWARM_CASES)
def test_swarm_resumes_from_stored_steps(name, tmp_path):
    stored = EXPECTED[name]["stored"]
    swarm = load_swarm(name, tmp_path)
    steps = [swarm.step() for _ in range(cases.SWARM_CONTINUATION_STEPS)]
    assert steps[0].number == cases.SWARM_CASES[name].step_count + 1
    assert steps[0].simulated > stored["simulated"]
    assert swarm.best_score >= stored["score"]
    assert cases.summarize_memories(swarm) == EXPECTED[name]["memories"]


@pytest.mark.parametrize("name", cases.SWARM_CASES)
def test_swarm_keeps_stored_values_when_saved_again(name, tmp_path):
    path = tmp_path / "saved.npz"
    load_swarm(name, tmp_path).save(path)
    assert cases.summarize_swarm(cases.SWARM_CASES[name].load(path)) == EXPECTED[name]["stored"]


def test_swarm_with_earlier_version_1_layout_resumes(tmp_path):
    path = shutil.copy(cases.FIXTURE_DIRECTORY / "swarm-v1.npz", tmp_path)
    swarm = fmc.Swarm.load(path, Plane(), critic=Novelty())
    stored_score = swarm.best_score
    assert stored_score == pytest.approx(2.2329977)
    step = swarm.step()
    assert step.number == 6
    assert step.best_score >= stored_score
