"""The `collect`, `probe` and `adapt` commands, and the packages that they import."""

import json
import shlex
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from typer.testing import CliRunner

import fmc
from fmc import learn
from fmc.cli import app
from tests.learn.helpers import FIXTURES

LINE_FAMILY_SOURCE = "from tests.learn.helpers import create_line_family\n"
ADAPT_OPTIONS = "--episodes 2 --passes 1 --workers 1"

# Runs each command without the `learn` extra, and prints its exit code.
MISSING_EXTRA_SCRIPT = """
import sys

sys.modules.update(torch=None, minari=None)
import fmc.cli

for command in sys.argv[1:]:
    sys.argv[1:] = command.split()
    try:
        fmc.cli.main()
    except SystemExit as error:
        print(error.code)
"""

# Prints the heavy packages that inference, collection and their commands import.
IMPORTS_SCRIPT = """
import sys

from typer.testing import CliRunner

from fmc import learn
from fmc.cli import app

learn.LearnedPosterior, learn.Probe, learn.Recording, learn.held_out, learn.read_dataset
for command in sys.argv[1:]:
    assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
print(sorted({"sklearn", "torch"} & sys.modules.keys()))
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, datasets):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # loading a user's file extends it
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    Path("line.py").write_text(LINE_FAMILY_SOURCE)


def run_command(command, exit_code=0):
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (exit_code, "")
    return result.stdout


def run_script(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def track_ball(ram):
    offset = int(ram[54]) - int(ram[51]) - 8
    if abs(offset) < 8:
        return 0
    return 3 if offset > 0 else 2


@pytest.mark.requires("minari")
def test_collect_loads_a_policy_from_a_file(datasets):
    Path("policy.py").write_text("from tests.learn.helpers import balance_pole\n")
    options = "--dataset-id cart-v0 --episodes 2 --horizon 50 --json"
    assert json.loads(
        run_command(f"collect CartPole --policy policy.py:balance_pole {options}")
    ) == {
        "dataset_id": "cart-v0",
        "path": str(datasets / "cart-v0"),
        "scores": [50, 50],
        "steps": 100,
        "interrupted": False,
    }


@pytest.mark.requires("minari")
def test_interrupted_collect_exits_with_the_signal_status():
    Path("policy.py").write_text("def act(observation):\n    raise KeyboardInterrupt\n")
    command = "collect CartPole --policy policy.py:act --dataset-id cart-v0"
    output = run_command(command, exit_code=128 + signal.SIGINT)
    assert output.startswith("Interrupted. No episode was completed")


@pytest.mark.requires("torch", "minari")
def test_probe_evaluates_a_user_network_on_pong():
    import torch

    learn.collect("Pong", "pong-v0", 8, policy=track_ball, horizon=900, noise=0.03, rng=0)
    source = "from torch import nn\nbuild = lambda: nn.Sequential(nn.Linear(128, 16))\n"
    Path("network.py").write_text(source)
    torch.save(torch.nn.Sequential(torch.nn.Linear(128, 16)).state_dict(), "network.pt")
    output = run_command("probe pong-v0 --network network.py:build --weights network.pt --json")
    findings = json.loads(output)["findings"]
    metrics = {(finding["kind"], finding["network"]): finding["quality"] for finding in findings}
    assert len(metrics) == 6
    assert metrics["ridge", "none"]["late_auc"] > 0.78
    assert "untrained" in Path("probe.html").read_text("utf-8")


@pytest.mark.requires("torch", "minari")
def test_probe_prints_the_same_table_for_a_saved_network(monkeypatch):
    monkeypatch.setattr(
        "fmc.learn.probing.survey.imitate", partial(learn.imitate, width=8, steps=5)
    )
    learn.collect("CartPole-v1", "cart-v0", 8, policy="random", rng=0)
    table = run_command("probe cart-v0 --layer hidden2 --out imitator.npz").splitlines()[:-1]
    assert [line.split()[1] for line in table] == ["layer", "observations", "hidden2", "hidden2"]
    output = run_command("probe cart-v0 --layer hidden2 --weights imitator.npz")
    assert output.splitlines()[:-1] == table


def test_adapt_prints_the_returns_and_writes_the_report():
    weights = shlex.quote(str(FIXTURES / "learn/posterior.npz"))
    command = f"adapt line.py:create_line_family --weights {weights} {ADAPT_OPTIONS} --json"
    fields = json.loads(run_command(command))
    assert list(fields) == ["returns", "success", "sets", "out", "report"]
    assert list(fields["sets"]) == ["training", "held_out"]
    assert len(fields["returns"]) == 2
    assert fields["returns"] == fields["sets"]["held_out"]["returns"]
    assert "Paths on held-out task" in Path("adapt.html").read_text("utf-8")


def test_adapt_prints_one_row_per_task_set_of_a_builtin_family():
    output = run_command("adapt Point_Robot --posterior grid --episodes 1 --passes 1 --workers 1")
    labels = [line.split()[0] for line in output.splitlines()]
    assert labels == ["Return", "training", "held_out", "outside", "Report:"]


@pytest.mark.requires("torch")
def test_adapt_saves_the_trained_posterior():
    options = f"--steps 2 --out posterior.npz {ADAPT_OPTIONS}"
    output = run_command(f"adapt line.py:create_line_family {options}")
    options = f"--weights posterior.npz --report adapt.html --overwrite {ADAPT_OPTIONS}"
    assert run_command(f"adapt line.py:create_line_family {options}") == output


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("adapt maze", "FAMILY must be point-robot, target-speed"),
        ("adapt --update often", "update must be one of episode, step"),
        ("adapt --posterior exact", "--posterior must be"),
        ("adapt --posterior grid --steps 0", "do not apply to --posterior grid"),
        ("adapt --weights a.npz --steps 5", "--steps does not apply"),
        ("collect Pong --dataset-id a-v0 --policy greedy", "--policy must be"),
        ("probe a-v0 --weights a.npz --out b.npz", "--out saves"),
    ],
)
def test_invalid_options_are_rejected(command, message):
    with pytest.raises(fmc.InputError, match=message):
        run_command(command)


def test_missing_extra_is_reported_with_the_install_command():
    commands = ["adapt --workers 1", "probe a-v0", "collect Pong --dataset-id a-v0"]
    result = run_script(MISSING_EXTRA_SCRIPT, *commands)
    assert result.stdout.split() == ["1"] * len(commands)
    assert result.stderr.count("pip install torch minari h5py pillow\n") == len(commands)


@pytest.mark.requires("minari")
def test_inference_and_collection_import_neither_torch_nor_scikit_learn():
    result = run_script(
        IMPORTS_SCRIPT,
        f"adapt line.py:create_line_family --posterior grid {ADAPT_OPTIONS}",
        "collect CartPole --dataset-id cart-v0 --episodes 1 --policy random",
    )
    assert result.stdout == "[]\n", result.stderr
