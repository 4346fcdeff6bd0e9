import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from typer.testing import CliRunner

import fmc
from fmc.cli import app

SHORT_RUN = ("--horizon", 400, "--budget", 3000, "--workers", 1)
MIN_WORKER_SECONDS = 8  # starting the workers alone can take 3


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    """Run a command in this process, in an empty directory, and return its stdout."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (
        CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout
    )


def test_play_saves_an_episode_that_replay_verifies(cli, invoke):
    process = cli("play", "ms_pacman", *SHORT_RUN, "--json")
    fields = json.loads(process.stdout)
    assert process.stderr == ""
    assert fields["score"] > 0
    assert (fields["out"], fields["algorithm"]) == ("MsPacman.npz", "swarm")
    assert json.loads(invoke("replay", "MsPacman.npz", "--json"))["score"] == fields["score"]
    assert "MsPacman-2.npz" in invoke("play", "MsPacman", *SHORT_RUN)
    with pytest.raises(fmc.InputError, match="already exists"):
        invoke("play", "Pong", "--out", "MsPacman.npz")


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "icem"},
        {"algorithm": "rollout"},
        {"reward_exponent": 0.5, "distance_exponent": 3, "n_walkers": 20},
        {"textbook": True},
    ],
    ids="-".join,
)
def test_options_give_the_result_of_the_python_call(invoke, options):
    arguments = []
    for name, value in options.items():
        arguments += ["--" + name.replace("_", "-")] + ([] if value is True else [value])
    output = invoke("play", "Pendulum", "--horizon", 20, "--budget", 1000, *arguments)
    expected = fmc.plan("Pendulum", horizon=20, budget=1000, rng=0, **options)
    assert expected.score != fmc.plan("Pendulum", horizon=20, budget=1000, rng=0).score
    assert fmc.Episode.load("Pendulum.npz").score == expected.score
    assert f"(algorithm: {expected.algorithm})" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["play", "Brekout"], "ALE/Breakout-v5"),
        (["play", "Pong", "--budget", "0"], "budget"),
        (["play", "Pong", "--out", "missing/run.npz"], "Cannot write missing"),
        (["play", "Pong", "--out", "."], "directory"),
        (["play", "CartPole", "--algorithm", "mcts"], "algorithm must be one of"),
        (["play", "Pendulum", "--algorithm", "icem", "--n-walkers", "8"], "cannot use n_walkers"),
        (["replay", "missing.npz"], "Cannot read missing.npz"),
    ],
)
def test_invalid_input_is_named_and_writes_nothing(invoke, tmp_path, arguments, message):
    with pytest.raises(fmc.InputError, match=message):
        invoke(*arguments)
    assert not list(tmp_path.iterdir())


def test_an_input_error_prints_one_line(cli):
    [line] = cli("replay", "missing.npz", code=1).stderr.splitlines()
    assert line.startswith("Error: Cannot read missing.npz")


def test_a_resumed_run_replaces_only_its_own_output(invoke, tmp_path):
    arguments = ["play", "CartPole", "--budget", 1500, "--checkpoint", "run", "--json"]
    assert invoke(*arguments) == invoke(*arguments)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["CartPole.npz", "run"]
    fmc.plan("Acrobot", budget=100, rng=0).save("CartPole.npz", overwrite=True)
    with pytest.raises(fmc.InputError, match="already exists"):
        invoke(*arguments, "--out", "CartPole.npz")


@pytest.mark.skipif(os.name != "posix", reason="requires process groups")
def test_ctrl_c_saves_the_best_episode_and_leaves_no_process(tmp_path):
    command = [sys.executable, "-m", "fmc", "play", "MsPacman", "--workers", "2"]
    process = psutil.Popen(
        command, cwd=tmp_path, start_new_session=True, stderr=subprocess.PIPE, text=True
    )
    while sum(child.cpu_times().user for child in process.children()) < MIN_WORKER_SECONDS:
        assert process.poll() is None
        time.sleep(0.1)
    children = process.children()
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=60)[1] == ""
    assert process.returncode == 130
    episode = fmc.Episode.load(tmp_path / "MsPacman.npz")
    assert episode.interrupted
    assert episode.score > 0
    _, remaining = psutil.wait_procs(children, timeout=2)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in remaining)


def test_importing_loads_no_heavy_dependency():
    heavy_modules = "{'ale_py', 'holoviews', 'sklearn', 'ray', 'torch', 'jax'}"
    code = (
        f"import sys, fmc, fmc.cli; fmc.Swarm; fmc.plan; print({heavy_modules} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
