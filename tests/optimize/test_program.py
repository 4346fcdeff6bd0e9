import subprocess

import pytest

from fmc import InputError
from fmc.optimize.program import Program, split_command


@pytest.mark.parametrize(
    "arguments",
    [
        [r"C:\Program Files\sim.exe", "--x={0}"],
        [r"\\server\share\sim.exe", r"C:\O'Brien\#1"],
        ["python", "-c", 'print("a b")', ""],
        ["sim", "C:\\output directory\\", "C:\\data\\"],
    ],
)
def test_windows_splitting_inverts_windows_quoting(arguments):
    assert split_command(subprocess.list2cmdline(arguments), is_windows=True) == arguments


def test_quotes_inside_an_argument_are_removed():
    assert split_command(r'sim --in="C:\a b"', is_windows=True) == ["sim", r"--in=C:\a b"]
    assert split_command(r"'a b' c\ d", is_windows=False) == ["a b", "c d"]


@pytest.mark.parametrize("timeout", [0, float("nan"), "5"])
def test_invalid_timeout_is_named(timeout):
    with pytest.raises(InputError, match=f"timeout must be .* not {timeout!r}"):
        Program("sh", timeout)
