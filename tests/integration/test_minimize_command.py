import json
import sys

import pytest
from typer.testing import CliRunner

from fmc import InputError
from fmc.cli import app
from tests.optimize.file_limits import limit_file_size

PYTHON = f'"{sys.executable}" -S'


@pytest.fixture
def run_minimize(tmp_path, monkeypatch):
    """Run the command in this process, and return its output. Errors propagate."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        command = ["minimize", "--workers", "1", *map(str, arguments)]
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in command else result.stdout

    return run


def test_named_problem_reports_the_algorithms(run_minimize):
    result = run_minimize("rastrigin", "--dim", 3, "--json")
    assert result["fun"] < 1e-9 and len(result["x"]) == 3
    assert result["nfev_by_algorithm"][result["algorithm"]] > 0
    assert sum(result["nfev_by_algorithm"].values()) == result["nfev"]
    output = run_minimize("Sphere", "--max-evals", 3)
    assert "Found by quasi_newton. Evaluations by algorithm: quasi_newton 3." in output
    with pytest.raises(InputError, match="Did you mean Rastrigin"):
        run_minimize("rastrign")


def test_function_in_a_file_runs_in_workers(cli, run_minimize, tmp_path):
    (tmp_path / "model.py").write_text(
        "def f(x):\n  print('hi')\n  return (x[0] - 2.2) ** 2 + x[1]"
    )
    options = ("--bounds", "-5:5:int", "--bounds", "1e-3:1:log", "--max-evals", 100)
    result = json.loads(cli("minimize", "model.py:f", *options, "--workers", 2, "--json").stdout)
    assert result["x"] == pytest.approx([2, 1e-3])
    with pytest.raises(InputError, match=r"model\.py.*: f"):
        run_minimize("model.py:g", *options)


@pytest.mark.filterwarnings("ignore:A run failed")
def test_program_may_fail_or_time_out(run_minimize, tmp_path):
    (tmp_path / "run.py").write_text(
        "import sys, time\nx = float(sys.argv[1][4:])\nx < 4 or sys.exit('too hot')\n"
        "time.sleep(60 * (x < -4.9))\nprint('warming up')\nprint((x - 1) ** 2)"
    )
    program = f"{PYTHON} run.py --x={{0}} ; touch made"
    result = run_minimize(program, "--bounds", "-5:5", "--max-evals", 20, "--timeout", 2, "--json")
    assert result["x"] == pytest.approx([1], abs=1e-4) and not (tmp_path / "made").exists()
    with pytest.raises(InputError, match="exceeded the timeout"):
        run_minimize(program, "--bounds", "-5:-4.95", "--max-evals", 1, "--timeout", 0.1)
    with pytest.raises(InputError, match="too hot"):
        run_minimize(program, "--bounds", "4:5")


def test_failures_of_an_outage_are_reported_and_retried_on_resume(run_minimize, tmp_path):
    (tmp_path / "train.py").write_text(
        "import os, sys\nos.path.exists('b') and sys.exit('GPU busy')\nprint('loss:', sys.argv[1])"
    )
    command = (f"{PYTHON} train.py", "--bounds", "1:2", "--checkpoint", "run", "--json")
    assert run_minimize(*command, "--max-evals", 4)["fun"] <= 1.5
    (tmp_path / "b").touch()
    with pytest.warns(UserWarning, match="GPU busy"):
        assert "5 runs failed" in run_minimize(*command, "--max-evals", 9)["message"]
    (tmp_path / "b").unlink()
    assert run_minimize(*command, "--max-evals", 9)["failures"] == 0


def test_resumed_command_appends_to_its_log(run_minimize, tmp_path):
    command = ("Rastrigin", "--checkpoint", "run", "--log", "log.csv", "--max-evals")
    assert "50 evaluations" in run_minimize(*command, 50)
    assert "80 evaluations" in run_minimize(*command, 80)
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 81


@pytest.mark.filterwarnings("ignore:The log")
@pytest.mark.parametrize(("option", "name"), [("--log", "log.csv"), ("--report", "report.html")])
def test_result_is_printed_when_the_disk_is_full(option, name, tmp_path):
    command = ["minimize", "Sphere", "--max-evals", "200", option, str(tmp_path / name)]
    with limit_file_size(500):
        result = CliRunner().invoke(app, command)
    assert "200 evaluations" in result.stdout
    assert isinstance(result.exception, InputError | OSError) and name in str(result.exception)


def test_interrupt_before_the_first_evaluation_exits_with_130(tmp_path):
    path = tmp_path / "interrupting.py"
    path.write_text("import signal\ndef f(x):\n  signal.raise_signal(signal.SIGINT)")
    result = CliRunner().invoke(app, ["minimize", f"{path}:f", "--x0", "1", "--workers", "1"])
    assert result.exit_code == 130 and "Interrupted after 0 evaluations" in result.stderr


def test_resume_is_refused_after_an_edit_of_a_file_that_the_program_reads(run_minimize, tmp_path):
    (tmp_path / "run.py").write_text("print(open('value.txt').read())")
    (tmp_path / "value.txt").write_text("-9")
    command = (f"{PYTHON} run.py", "--bounds", "1:2", "--checkpoint", "run", "--max-evals", 2)
    run_minimize(*command)
    (tmp_path / "value.txt").write_text("21")
    with pytest.raises(InputError, match="was -9 at a point where this one is 21"):
        run_minimize(*command)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--dim", 0), "--dim.*0"),
        (("--dim", -1), "--dim.*-1"),
        (("--dim", 3, "--x0", "1,2"), "--dim is 3.*1,2"),
        (("--target", "nan"), "target.*nan"),
        (("--max-time", 0), "max_time.*0"),
        (("--log", "same", "--report", "same"), "--report and --log"),
    ],
)
def test_invalid_option_is_named(run_minimize, arguments, message):
    with pytest.raises(InputError, match=message):
        run_minimize("Sphere", *arguments)


def test_resumed_command_replaces_only_its_own_report(run_minimize, tmp_path):
    command = ("Sphere", "--checkpoint", "run", "--report", "report.html", "--max-evals")
    for budget in (5, 9):
        run_minimize(*command, budget)
    assert [path.name for path in tmp_path.glob("*.html")] == ["report.html"]
    (tmp_path / "report.html").write_text("another run's report")
    with pytest.warns(UserWarning, match="report-2.html"):
        run_minimize(*command, 9)
    assert (tmp_path / "report.html").read_text() == "another run's report"
