"""An external program as an objective."""

import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fmc.optimize.objective import Failure
from fmc.utils.types import Array
from fmc.utils.validation import InputError, validate_positive_number

MAX_PRINTED_CHARACTERS = 2000
MAX_FORMATTED_INTEGER = 1e15
_NO_SHELL_HINT = "It runs with no shell: put pipes and variables in a script."
_PLACEHOLDER = re.compile(r"\{(\d+)\}")
# Matches the label of `val_loss: 0.12`, but not of `Elapsed: 3.2` or `Error: 2`.
_VALUE_LABEL = re.compile(r"(?i)^([a-z]+[ _/-])*(loss|cost|score|objective|accuracy|fun) *[:=]")
# For each run, the watchdog reads the program's process ID, and then a line that confirms a normal
# exit. End of file instead means that the program must be killed. `pkill` finds the other process
# groups of the program's session, which commands such as `timeout` create.
_WATCHDOG_SCRIPT = """
while read pid; do
  read line || { kill -KILL -"$pid"; pkill -KILL -s "$pid"; }
done
"""
# Starting a watchdog costs as much as a short program, so they are reused until this process exits.
_idle_watchdogs: list[subprocess.Popen[bytes]] = []
_MAX_WAIT_SECONDS = 2e6  # `poll` takes milliseconds as a 32-bit integer


@dataclass
class Program:
    """Runs `command` without a shell, and reads the value from the last line of its output.

    Attributes:
        command: The variables replace `{0}`, `{1}`, ... in it, or else are appended to it.
        timeout: The seconds after which a run is killed and counts as failed.

    Raises:
        InputError: If `timeout` is not positive, or `command` cannot be run without a shell.
    """

    command: str
    timeout: float

    def __post_init__(self) -> None:
        self.timeout = validate_positive_number("timeout", self.timeout)
        try:
            self._words = split_command(self.command, is_windows=sys.platform == "win32")
        except ValueError as error:
            raise InputError(f"Cannot read the command {self.command!r}: {error}.") from None
        if not self._words or not shutil.which(self._words[0]):
            raise InputError(
                f"Cannot run {self.command!r}: no such program, or not executable. {_NO_SHELL_HINT}"
            )
        if re.search(r"\s(\||&&)\s", self.command) and {"|", "&&"} & set(self._words):
            raise InputError(f"Cannot run {self.command!r}. {_NO_SHELL_HINT}")

    def describe_sources(self) -> list[Any]:
        """Return the command's words, and the size and modification time of each file in them."""
        stats = [Path(word).stat() for word in self._words if Path(word).is_file()]
        return [self._words, *((stat.st_size, stat.st_mtime_ns) for stat in stats)]

    def __call__(self, x: Array) -> float:
        """Return the value at `x`, or a `Failure`."""
        arguments = self._build_arguments(x)
        timeout = self.timeout if self.timeout < _MAX_WAIT_SECONDS else None
        with _start_program(arguments) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout)
            except subprocess.TimeoutExpired:
                return Failure.from_reason(
                    f"{shlex.join(arguments)} exceeded the timeout of {self.timeout:g} seconds."
                )
        if process.returncode:
            cause = f"exited with status {process.returncode}"
        else:
            with suppress(ValueError, IndexError):
                value = float(_VALUE_LABEL.sub("", stdout.strip().splitlines()[-1]))
                if math.isfinite(value):
                    return value
            cause = "did not print a finite number as its last line"
        output = (stdout + stderr)[-MAX_PRINTED_CHARACTERS:].strip()
        return Failure.from_reason(f"{shlex.join(arguments)} {cause}:\n{output}")

    def _build_arguments(self, x: Array) -> list[str]:
        numbers = [_format_number(value) for value in x.tolist()]
        indices = [int(index) for index in _PLACEHOLDER.findall(self.command)]
        if not indices:
            return self._words + numbers
        if max(indices) >= len(numbers):
            raise InputError(f"The command has {{{max(indices)}}}, but only {len(x)} variables.")
        return [_PLACEHOLDER.sub(lambda match: numbers[int(match[1])], w) for w in self._words]


def split_command(command: str, is_windows: bool) -> list[str]:
    """Split `command` into arguments, and remove their quotes.

    On Windows, only double quotes group words, and backslashes are literal except before one.

    Raises:
        ValueError: If a quotation is not closed.
    """
    if not is_windows:
        return shlex.split(command)
    escaped_command = re.sub(r'\\+(?![\\"])', r"\g<0>\g<0>", command)
    lexer = shlex.shlex(escaped_command, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    lexer.quotes = '"'
    return list(lexer)


def _format_number(value: float) -> str:
    is_integer = value.is_integer() and abs(value) < MAX_FORMATTED_INTEGER
    return str(int(value)) if is_integer else repr(value)


@contextmanager
def _start_program(arguments: list[str]) -> Iterator[subprocess.Popen[str]]:
    """Start a program, which ends with its descendants when the block or this process ends."""
    options: dict[str, Any] = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "errors": "replace",
    }
    if sys.platform == "win32":
        with subprocess.Popen(arguments, **options) as process:
            try:
                yield process
            finally:
                process.kill()
        return
    with ExitStack() as stack:
        watchdog = stack.enter_context(_acquire_watchdog())
        with subprocess.Popen(
            arguments, start_new_session=True, preexec_fn=_create_signal_reset(), **options
        ) as process:
            try:
                _notify_watchdog(watchdog, str(process.pid))
                yield process
                has_finished = process.returncode is not None
            finally:
                with suppress(ProcessLookupError, PermissionError):  # the group has already exited
                    os.killpg(process.pid, signal.SIGKILL)
        if has_finished:
            _notify_watchdog(watchdog, "exited")
            stack.pop_all()
            _idle_watchdogs.append(watchdog)


def _acquire_watchdog() -> subprocess.Popen[bytes]:
    """Return an idle watchdog, or start one. Its own session shields it from group signals."""
    with suppress(IndexError):
        watchdog = _idle_watchdogs.pop()
        if watchdog.poll() is None:
            return watchdog
    return subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG_SCRIPT],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _notify_watchdog(watchdog: subprocess.Popen[bytes], line: str) -> None:
    assert watchdog.stdin is not None
    with suppress(BrokenPipeError):  # a signal has ended the watchdog
        watchdog.stdin.write(f"{line}\n".encode())


def _create_signal_reset() -> Callable[[], None] | None:
    """Return the function with which a child restores default signal dispositions and mask.

    The result is None if there is nothing to restore, which lets `subprocess` use `vfork`.
    """
    restored_by_subprocess = {signal.SIGPIPE, signal.SIGXFSZ}
    ignored_signals = [
        number
        for number in signal.valid_signals() - restored_by_subprocess
        if signal.getsignal(number) is signal.SIG_IGN
    ]
    if not ignored_signals and not signal.pthread_sigmask(signal.SIG_BLOCK, ()):
        return None

    def reset_signals() -> None:
        for number in ignored_signals:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

    return reset_signals
