"""The commands `fmc compare` and `fmc explore`."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from typer.testing import CliRunner

import fmc
from fmc.cli import app


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")


def run_command(command):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_compare_reads_each_file_type_in_natural_order():
    episode = fmc.plan("MountainCar-v0", horizon=150, budget=300, rng=0)
    episode.save("step_9.npz")
    states = np.array([moment.observation for moment in episode.replay()], float)
    np.save("step_10.npy", states)
    plain_rows = [f"{step},{x},{v},2" for step, (x, v) in enumerate(states)]
    Path("step_11.csv").write_text("\n".join(["step,x,v,reward", *plain_rows]))
    spreadsheet_rows = [f"{v};{x + 1};fine".replace(".", ",") for x, v in states]
    Path("step_100.csv").write_text("\n".join(["My run", "", "V;X;Note", *spreadsheet_rows]))
    names = ["step_9.npz", "step_10.npy", "step_11.csv", "step_100.csv"]

    options = "--json --report report.html --out distances.npy"
    result = json.loads(run_command(f"compare {' '.join(sorted(names))} {options}"))

    runs = [states, states, states, np.add(states, [1, 0])]
    expected = fmc.BehaviorSpace(6, rng=0).fit(runs).distances(runs)
    assert result["names"] == names
    assert result["scores"] == [-150, None, 302, None]
    np.testing.assert_allclose(result["distances"], expected, atol=1e-9)
    np.testing.assert_allclose(result["consecutive"], np.diag(expected, 1), atol=1e-9)
    np.testing.assert_allclose(pdist(result["map"], "sqeuclidean")[2], expected[0, 3])
    assert np.load("distances.npy").tolist() == result["distances"]
    assert "step_100.csv" in Path("report.html").read_text("utf-8")


def test_compare_prints_the_matrix_for_up_to_ten_runs():
    names = [f"{index}.csv" for index in range(11)]
    for index, name in enumerate(names):
        Path(name).write_text("x,reward\n" + f"{2 * index},1\n" * 16)
    assert run_command("compare 0.csv 1.csv").splitlines() == [
        "run  to 1  to 2  drift  score  file",
        "1    0     0.5          16     0.csv",
        "2    0.5   0     0.5    16     1.csv",
    ]
    heading, *_ = run_command(f"compare {' '.join(names)}").splitlines()
    assert heading.split() == ["run", "drift", "score", "file"]


def test_explore_saves_a_mixture_and_a_report():
    options = "--horizon 40 --budget 2000 --epochs 3 --features 2 --bins 6 --videos 1"
    result = json.loads(run_command(f"explore Pendulum {options} --json --report report.html"))
    mixture = fmc.Mixture.load("Pendulum-mixture.npz")
    assert result == {
        "entropy": mixture.entropy,
        "weights": mixture.weights.tolist(),
        "bins": [6],
        "bounds": [[-8, 8]],
        "simulated": mixture.simulated,
        "interrupted": False,
        "random": mixture.history("random")[0][-1],
        "held": mixture.history("held")[0][-1],
        "out": "Pendulum-mixture.npz",
    }
    mixture.draw(rng=0).verify()
    page = Path("report.html").read_text("utf-8")
    assert "random, held" in page
    assert "random, each step" in page
    assert "<video" in page


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compare a.csv a.csv", "at least two different files"),
        ("explore Pendulum --bins many", "Cannot read the numbers in --bins many"),
    ],
)
def test_error_names_the_invalid_argument(command, message):
    with pytest.raises(fmc.InputError, match=message):
        run_command(command)
