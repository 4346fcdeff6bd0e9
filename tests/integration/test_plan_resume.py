"""Checkpoints of `fmc.plan` with real simulators, killed processes and the command line."""

import json
import multiprocessing
import os
import shutil
import signal
import time

import gymnasium
import numpy as np
import pytest
from typer.testing import CliRunner

import fmc
from fmc.cli import app
from fmc.envs.atari.environment import Atari
from fmc.storage.checkpoint import WriteRateLimiter
from tests.compatibility.released_cases import make_subtraction_game
from tests.engine_helpers import (
    FIXTURE_DIRECTORY,
    RamGame,
    assert_episodes_equal,
    assert_resumes_identically,
    list_file_names,
    stop_after,
)
from tests.environments import Plane
from tests.planning.simulators import RunningMeanCritic

CASES = {
    "islands": lambda: dict(env=RamGame(), horizon=1000, budget=3500, islands=2),
    "island-critics": lambda: dict(
        env=Plane(), horizon=140, budget=1200, islands=2, critic=RunningMeanCritic()
    ),
    "gymnasium": lambda: dict(env="Acrobot-v1", horizon=60, budget=500),
    "stochastic": lambda: dict(env=gymnasium.make("FrozenLake-v1"), horizon=30, budget=500),
    "replay": lambda: dict(env="LunarLander-v3", horizon=40, budget=1500),
    "icem": lambda: dict(env="Hopper-v5", horizon=6, budget=650),
    "legal-actions": lambda: dict(env=make_subtraction_game(), horizon=40, budget=400),
}
REQUIREMENTS = {"replay": ["Box2D"], "icem": ["mujoco"]}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.requires(*REQUIREMENTS.get(name, []))) for name in CASES],
)
def test_resumed_plan_equals_uninterrupted_plan(name, tmp_path):
    assert_resumes_identically(CASES[name], tmp_path / "run")


def test_plan_resumes_during_exploration_and_after_backtracking(tmp_path):
    options = {"env": RamGame(), "horizon": 1200, "budget": 5000, "rng": 0}
    path = tmp_path / "run"

    def is_exploring(progress):
        return any("suspended" in memory for memory in progress.swarm.memories)

    def has_restarted(progress):
        return progress.swarm.moved.selection.rule == "restart"

    expected = fmc.plan(**options)
    for should_stop in (has_restarted, is_exploring, is_exploring, is_exploring, has_restarted):
        partial = fmc.plan(checkpoint=path, callback=should_stop, **options)
        assert partial.simulated < expected.simulated
    assert_episodes_equal(fmc.plan(checkpoint=path, **options), expected)


def test_atari_resumes_from_snapshots_or_by_replay_in_another_version(tmp_path, monkeypatch):
    options = {"env": "Seaquest", "horizon": 250, "budget": 900, "rng": 0}
    expected = fmc.plan(**options)
    partial = fmc.plan(checkpoint=tmp_path / "run", callback=stop_after(8), **options)
    assert partial.simulated < expected.simulated
    copy = shutil.copy(tmp_path / "run", tmp_path / "copy")
    assert_episodes_equal(fmc.plan(checkpoint=tmp_path / "run", **options), expected)
    monkeypatch.setattr("ale_py.__version__", "9.9")
    monkeypatch.delattr(Atari, "decode_state")
    assert_episodes_equal(fmc.plan(checkpoint=copy, **options), expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="requires fork")
def test_plan_resumes_after_twenty_kills(corridor, tmp_path, monkeypatch):
    path = tmp_path / "run"

    def run_plan(**options):
        return fmc.plan(corridor, horizon=200, budget=2000, rng=0, **options)

    expected = run_plan()
    run_plan(checkpoint=path, callback=stop_after(1))
    initial_count = fmc.Episode.load(path).simulated
    context = multiprocessing.get_context("fork")
    with monkeypatch.context() as patch:
        patch.setattr(WriteRateLimiter, "is_due", True)  # so that most kills interrupt a write
        for delay in np.random.default_rng(0).uniform(0, 0.03, 20):
            has_stepped = context.Event()
            options = {"checkpoint": path, "callback": lambda _, event=has_stepped: event.set()}
            process = context.Process(target=run_plan, kwargs=options)
            process.start()
            while process.is_alive() and not has_stepped.wait(0.1):
                pass
            time.sleep(delay)
            process.kill()
            process.join()
            assert process.exitcode in (0, -signal.SIGKILL)
    assert fmc.Episode.load(path).simulated > initial_count
    assert_episodes_equal(run_plan(checkpoint=path), expected)
    assert list_file_names(tmp_path) == ["run"]


def test_play_command_resumes_and_replaces_only_its_own_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = "play CartPole --budget 300 --workers 1 --checkpoint run --json"
    first = CliRunner().invoke(app, command, catch_exceptions=False)
    second = CliRunner().invoke(app, command, catch_exceptions=False)
    assert json.loads(first.stdout) == json.loads(second.stdout)
    assert list_file_names(tmp_path) == ["CartPole.npz", "run"]
    shutil.copy(FIXTURE_DIRECTORY / "episode-v1.npz", "CartPole.npz")
    with pytest.raises(fmc.InputError, match="already exists"):
        CliRunner().invoke(app, f"{command} --out CartPole.npz", catch_exceptions=False)
