import os
import shutil
import threading

import pytest

import fmc
from fmc import InputError
from tests.engine_helpers import (
    FIXTURE_DIRECTORY,
    AnnealedResampling,
    LinearBody,
    Ring,
    assert_episodes_equal,
    assert_file_rejected,
    assert_resumes_identically,
    list_file_names,
    read_raw_archive,
    stop_after,
    write_raw_archive,
)
from tests.environments import Corridor, Plane
from tests.planning.simulators import RunningMeanCritic


class LockingCritic(RunningMeanCritic):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


class StatefulLockingCritic(LockingCritic):
    def get_state(self):
        return {"mean": self.mean, "rng": self.rng.bit_generator.state}

    def set_state(self, state):
        self.mean = state["mean"]
        self.rng.bit_generator.state = state["rng"]


CASES = {
    "swarm": lambda: dict(env=Corridor(4), algorithm="swarm", horizon=40, budget=400),
    "icem": lambda: dict(env=LinearBody(), algorithm="icem", horizon=6, budget=600),
    "rollout": lambda: dict(env=Ring(), algorithm="rollout", horizon=9, budget=300),
    "value_iteration": lambda: dict(env=Ring(), algorithm="value_iteration", horizon=6, budget=400),
    "value_iteration-selection": lambda: (
        CASES["value_iteration"]() | {"selection": AnnealedResampling()}
    ),
    "textbook": lambda: dict(textbook=True),
    "selection": lambda: dict(selection=AnnealedResampling()),
    "exponents": lambda: dict(reward_exponent=0.5, distance_exponent=3),
    "config": lambda: dict(config=fmc.SwarmSearchConfig(elitism=False, novelty_critic=False)),
    "attribute-critic": lambda: dict(critic=RunningMeanCritic()),
    "stateful-critic": lambda: dict(critic=StatefulLockingCritic()),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run"


def run_plan(path, **overrides):
    return fmc.plan(**dict(env=Plane(), horizon=9, budget=90, rng=0, checkpoint=path) | overrides)


@pytest.mark.parametrize("name", CASES)
def test_resumed_plan_equals_uninterrupted_plan(name, path):
    assert_resumes_identically(lambda: dict(env=Plane(), horizon=15) | CASES[name](), path)


def test_unseeded_call_uses_stored_seed(path):
    assert_episodes_equal(run_plan(path, rng=None), run_plan(path, rng=None))


def test_unstorable_part_is_rejected_before_search(corridor, path):
    call_count = 0

    def count_calls(walkers):
        nonlocal call_count
        call_count += 1

    with pytest.raises(InputError, match=r"critic LockingCritic\.lock"):
        run_plan(path, env=corridor, critic=LockingCritic())
    with pytest.raises(InputError, match=r"count_calls .* `call_count`"):
        run_plan(path, env=corridor, critic=count_calls)
    assert corridor.calls == 0
    assert list_file_names(path.parent) == []


@pytest.mark.parametrize("fraction", [0, 0.01, 0.5, 0.999])
def test_truncated_file_is_rejected(path, fraction):
    run_plan(path)
    os.truncate(path, int(fraction * path.stat().st_size))
    assert_file_rejected(lambda: run_plan(path), path, "damaged")


@pytest.mark.parametrize(
    ("change", "reason"), [({"version": 99}, "format 99"), ({"extra": 0}, "unknown keys")]
)
def test_newer_version_or_unknown_key_is_rejected(path, change, reason):
    run_plan(path)
    header, arrays = read_raw_archive(path)
    write_raw_archive(path, header | change, arrays)
    assert_file_rejected(lambda: run_plan(path), path, reason)


def test_episode_file_is_rejected(path):
    shutil.copy(FIXTURE_DIRECTORY / "episode-v1.npz", path)
    assert_file_rejected(lambda: run_plan(path), path, "not an fmc plan checkpoint")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"rng": 1}, "its rng differs"),
        ({"horizon": 8}, "its horizon was 9, not 8"),
        ({"algorithm": "icem"}, "its algorithm was 'swarm', not 'icem'"),
        ({"reward_exponent": 3}, "its reward_exponent was"),
        ({"distance_exponent": 3}, "its distance_exponent was"),
        ({"selection": AnnealedResampling()}, "its selection was None"),
        ({"textbook": True}, "its textbook was False"),
        ({"config": fmc.SwarmSearchConfig(elitism=False)}, "its config was"),
    ],
)
def test_changed_argument_is_rejected(path, change, reason):
    run_plan(path)
    assert_file_rejected(lambda: run_plan(path, **change), path, f"another problem: {reason}")


@pytest.mark.parametrize(
    ("algorithm", "reason"), [("swarm", "same states"), ("icem", "same score")]
)
def test_changed_dynamics_are_rejected(path, algorithm, reason):
    run_plan(path, algorithm=algorithm)
    mirrored = Plane()
    mirrored.step = lambda states, actions, repeats: Plane().step(states, -actions, repeats)
    assert_file_rejected(lambda: run_plan(path, env=mirrored, algorithm=algorithm), path, reason)


def test_file_in_use_is_rejected(path):
    def start_second_run(progress):
        assert_file_rejected(lambda: run_plan(path), path, "in use")
        return True

    assert run_plan(path, callback=start_second_run).unfinished


@pytest.mark.requires("resource")
def test_failed_write_warns_and_keeps_previous_checkpoint(path):
    import resource

    expected = run_plan(None)
    run_plan(path, callback=stop_after(3))
    previous = path.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(previous) // 2, limits[1]))
    try:
        with pytest.warns(UserWarning, match="keeps its earlier state"):
            episode = run_plan(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_episodes_equal(episode, expected)
    assert path.read_bytes() == previous
    assert_episodes_equal(run_plan(path), expected)
    assert list_file_names(path.parent) == ["run"]
