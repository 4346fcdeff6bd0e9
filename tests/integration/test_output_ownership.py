"""A command replaces only the files that it wrote, and prints its result if saving fails."""

import errno
import json
import os
import resource
from importlib import import_module
from pathlib import Path

import pytest
from typer.testing import CliRunner

import fmc
from fmc.cli import app, main

PLAY = ("play", "CartPole", "--horizon", 10, "--budget", 200)
RESUMABLE_PLAY = (*PLAY, "--checkpoint", "run")
EXPLORE = ("explore", "MountainCar", "--horizon", 10, "--budget", 400, "--epochs", 2)
EPISODE_PATH = Path("CartPole.npz")
REPORT_PATH = Path("report.html")


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def stub_report(monkeypatch):
    """Replace the report by a short text, because rendering takes seconds."""

    def write_report(episode, trace, path, overwrite):
        with fmc.storage.archive.write_atomically(path, overwrite) as temporary:
            temporary.write_text("own report")

    monkeypatch.setattr("fmc.viz.reports.search.write_episode_report", write_report)


def run_command(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def write_after_search(monkeypatch, *paths):
    """Simulate another process that writes `paths` during the search."""
    module = import_module("fmc.planning.plan")
    plan = module.plan

    def plan_and_write(*arguments, **options):
        episode = plan(*arguments, **options)
        for path in paths:
            path.write_text("other")
        return episode

    monkeypatch.setattr(module, "plan", plan_and_write)


@pytest.mark.parametrize("was_saved", [False, True])
def test_resumed_run_keeps_an_episode_of_the_same_environment_and_seed(was_saved, monkeypatch):
    if was_saved:
        run_command(*RESUMABLE_PLAY)
    else:
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(fmc.Episode, "save", lambda *_: 1 / 0)
            run_command(*RESUMABLE_PLAY)
    run_command(*PLAY, "--horizon", 12, "--out", EPISODE_PATH, "--overwrite")
    expected = EPISODE_PATH.read_bytes()
    assert (
        run_command(*RESUMABLE_PLAY)["out"]
        == run_command(*RESUMABLE_PLAY)["out"]
        == "CartPole-2.npz"
    )
    with pytest.raises(fmc.InputError, match="already exists"):
        run_command(*RESUMABLE_PLAY, "--out", EPISODE_PATH)
    assert EPISODE_PATH.read_bytes() == expected


def test_resumed_run_replaces_its_report_only_while_it_is_unchanged(stub_report):
    for _ in range(3):
        run_command(*RESUMABLE_PLAY, "--report", REPORT_PATH)
    assert sorted(map(str, Path().iterdir())) == ["CartPole.npz", "report.html", "run"]
    REPORT_PATH.write_text("other")
    with pytest.raises(fmc.InputError, match=r"report\.html already exists"):
        run_command(*RESUMABLE_PLAY, "--report", REPORT_PATH)
    assert REPORT_PATH.read_text() == "other"


def test_files_that_are_replaced_during_a_resumed_search_are_kept(stub_report, monkeypatch):
    run_command(*RESUMABLE_PLAY, "--report", REPORT_PATH)
    write_after_search(monkeypatch, EPISODE_PATH, REPORT_PATH)
    with pytest.warns(UserWarning, match="Another process wrote"):
        assert run_command(*RESUMABLE_PLAY, "--report", REPORT_PATH)["out"] == "CartPole-2.npz"
    assert EPISODE_PATH.read_text() == REPORT_PATH.read_text() == "other"
    assert Path("report-2.html").read_text() == "own report"


def test_episode_with_no_recorded_digest_is_recognized_by_its_contents():
    run_command(*RESUMABLE_PLAY, "--out", "own.npz")
    Path("own.npz").unlink()
    fmc.plan("CartPole", horizon=10, budget=200, rng=0).save("other.npz")
    Path("own.npz").write_bytes(Path("other.npz").read_bytes() + b"\0")
    assert run_command(*RESUMABLE_PLAY, "--out", "own.npz")["out"] == "own.npz"


@pytest.mark.parametrize("arguments", [PLAY, EXPLORE])
def test_full_disk_prints_the_result_and_names_the_file(arguments, monkeypatch, capsys):
    expected = run_command(*arguments, "--out", "expected.npz")
    monkeypatch.setattr("sys.argv", ["fmc", *map(str, arguments), "--out", "full.npz", "--json"])
    for name in ("signal.signal", "gc.set_threshold"):
        monkeypatch.setattr(name, lambda *_: None)
    monkeypatch.setattr("warnings.formatwarning", None)  # restored after `main` has set it
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(SystemExit, match="1"):
            main()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    stdout, stderr = capsys.readouterr()
    assert json.loads(stdout) == expected | {"out": None}
    assert f"Error: full.npz: {os.strerror(errno.EFBIG)}." in stderr
    assert list(map(str, Path().iterdir())) == ["expected.npz"]
