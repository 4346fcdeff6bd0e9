"""External programs start with default signals, and end with the process that started them."""

import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from fmc.optimize.program import Program

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="requires /proc")

WAIT_TIMEOUT_SECONDS = 30
# `timeout` moves its child to another process group. The file name is the program's process ID.
SLOW_SCRIPT = """
sleep 100 &
timeout 100 sh -c "touch $$.started; sleep 100"
"""


def wait_until(condition):
    deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_exited(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_processes_exit(processes):
    try:
        wait_until(lambda: all(map(has_exited, processes)))
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def assert_default_signals(status):
    masks = dict(line.split(":\t", 1) for line in status.splitlines())
    for name in ("SigBlk", "SigIgn"):
        assert not any(int(masks[name], 16) >> (number - 1) & 1 for number in signal.Signals)


@pytest.fixture
def start_minimize(tmp_path):
    """Return a function that returns the command's process and a running program."""
    commands = []

    def start_command(worker_count):
        (tmp_path / "slow.sh").write_text(SLOW_SCRIPT)
        arguments = ["sh slow.sh", "--bounds=0:1", "--batch-size=2", f"--workers={worker_count}"]
        command = psutil.Popen(
            [sys.executable, "-m", "fmc", "minimize", *arguments],
            cwd=tmp_path,
            stderr=subprocess.DEVNULL,
        )
        commands.append(command)
        wait_until(lambda: any(tmp_path.glob("*.started")))
        return command, psutil.Process(int(next(tmp_path.glob("*.started")).stem))

    yield start_command
    for command in commands:
        with suppress(psutil.NoSuchProcess):
            command.kill()
        command.wait()


@pytest.mark.parametrize("signal_number", [signal.SIGHUP, signal.SIGKILL])
def test_program_and_its_children_end_with_the_command(start_minimize, signal_number):
    command, _ = start_minimize(1)
    descendants = command.children(recursive=True)
    command.send_signal(signal_number)
    assert_processes_exit([command, *descendants])


def test_program_ends_with_its_worker_and_workers_end_with_the_command(start_minimize, tmp_path):
    command, program = start_minimize(2)
    assert_default_signals(Path(f"/proc/{program.pid}/status").read_text())
    descendants = [program, *program.children(recursive=True)]
    worker = program.parent()
    assert worker in command.children()
    worker.kill()
    assert_processes_exit(descendants)

    wait_until(lambda: len(list(tmp_path.glob("*.started"))) > 1)
    descendants = command.children(recursive=True)
    command.kill()
    assert_processes_exit(descendants)


def test_program_does_not_inherit_ignored_or_blocked_signals(tmp_path):
    status_path = tmp_path / "status"
    previous_handler = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
    try:
        Program(f"cp /proc/self/status {status_path}", np.inf)(np.zeros(0))
    finally:
        signal.signal(signal.SIGHUP, previous_handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
    assert_default_signals(status_path.read_text())


def test_background_child_ends_with_the_program():
    pid = int(Program("sh -c 'sleep 100 > /dev/null 2>&1 & echo $!'", 10)(np.zeros(0)))
    with suppress(psutil.NoSuchProcess):
        assert_processes_exit([psutil.Process(pid)])


def test_timeout_ends_other_process_groups_after_an_earlier_normal_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Program("echo 1", 10)(np.zeros(0)) == 1
    Path("slow.sh").write_text("timeout 100 sleep 100 & echo $! > pid; wait")
    assert "exceeded the timeout" in Program("sh slow.sh", 0.5)(np.zeros(0)).reason
    with suppress(psutil.NoSuchProcess):
        assert_processes_exit([psutil.Process(int(Path("pid").read_text()))])
