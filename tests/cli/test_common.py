import json
from pathlib import Path

import numpy as np
import pytest

from fmc import InputError
from fmc.cli.common import (
    check_outputs,
    format_table,
    open_progress_bar,
    parse_env_kwargs,
    parse_workers,
    print_result,
)


def test_output_paths_must_differ_and_each_has_its_own_overwrite_flag(tmp_path):
    existing_path = tmp_path / "existing"
    existing_path.touch()
    new_path = tmp_path / "new"
    check_outputs(existing_path, new_path, (True, False))
    with pytest.raises(InputError, match="already exists"):
        check_outputs(existing_path, new_path, (False, True))
    with pytest.raises(InputError, match="both name"):
        check_outputs(new_path, new_path, True)


def test_env_kwargs_must_be_a_json_object():
    assert parse_env_kwargs('{"g": 9.8}') == {"g": 9.8}
    for text in ("g=9.8", "3"):
        with pytest.raises(InputError, match="--env-kwargs"):
            parse_env_kwargs(text)


@pytest.mark.parametrize(("text", "expected"), [(" 3", 3), ("-1", -1), ("ray:2", "ray:2")])
def test_workers_option_is_an_integer_or_a_pool_name(text, expected):
    assert parse_workers(text) == expected


def test_table_is_aligned_without_markup_or_wrapping():
    long_cell = "word " * 50 + "end"
    rows = [["run", "score", "file"], ["1", "", long_cell], ["[bold]", "2", ""]]
    expected_lines = ["run     score  file", f"1              {long_cell}", "[bold]  2"]
    assert format_table(rows).splitlines() == expected_lines


def test_json_output_converts_arrays_paths_and_nonfinite_numbers(capsys):
    print_result(True, {"x": np.array([1, np.inf]), "fun": np.nan, "out": Path("a.npz")}, "unused")
    assert json.loads(capsys.readouterr().out) == {"x": [1, None], "fun": None, "out": "a.npz"}


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_is_drawn_only_on_a_terminal(capsys, monkeypatch, is_terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    with open_progress_bar("[title]") as update_progress:
        update_progress(0.5, "score 7")
    stdout, stderr = capsys.readouterr()
    assert stdout == ""
    assert ("[title]" in stderr) == ("score 7" in stderr) == is_terminal
