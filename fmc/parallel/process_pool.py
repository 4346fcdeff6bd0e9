"""A pool of worker processes on this machine.

loky starts the processes, so they need no `__main__` guard and never fork. Jobs travel through
plain pipes, because a round trip through loky's executor costs 0.5 ms, 4% of an Atari step.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe, wait
from multiprocessing.util import Finalize
from types import FrameType
from typing import Any

from fmc.parallel.handler import WorkerHandler
from fmc.parallel.pool import Pool, WorkerExitError

_JOIN_TIMEOUT_SECONDS = 1


class ProcessPool(Pool):
    """Worker processes, each identified by the parent's end of its pipe."""

    def __init__(self, function: Callable[..., Any], size: int) -> None:
        super().__init__(function, size)
        self._processes: dict[Connection, Any] = {}
        self._is_pinned = False
        # Nothing is written to this pipe. Workers read end of file once this process has exited.
        self._liveness_pipe = Pipe(duplex=False)
        # Unlike weakref.finalize, this runs before the exiting interpreter joins its children.
        self._finalizer = Finalize(
            self, _close_pool, (self._processes, self._liveness_pipe), exitpriority=0
        )
        self._start_workers(self.size)

    def pin_workers(self) -> None:
        """Bind each worker to its own core, if there are as many workers as cores.

        Otherwise Linux often wakes two workers on one core, and a short job ends before the
        scheduler migrates either.
        """
        self._is_pinned = True
        if sys.platform != "linux":
            return
        with suppress(OSError):
            cores = os.sched_getaffinity(0)
            if len(cores) == self.size:
                for process, core in zip(self._processes.values(), cores, strict=True):
                    os.sched_setaffinity(process.pid, {core})

    def close(self) -> None:
        super().close()
        self._finalizer()

    def _start_workers(self, worker_count: int) -> None:
        from loky.backend import get_context

        context = get_context("loky")
        pipes = []
        for _ in range(worker_count):
            parent_end, child_end = context.Pipe()
            process = context.Process(target=_serve_jobs, args=(child_end, self._liveness_pipe[0]))
            with _block_sigint():
                process.start()
            child_end.close()
            self._processes[parent_end] = process
            pipes.append(parent_end)
        # A large message blocks until it is read, so start every process before sending any.
        for pipe in pipes:
            self._send_message(pipe, self._pickled_function)
        self._idle += pipes

    def _send_message(self, worker: Connection, message: bytes) -> None:
        with suppress(OSError):  # `_receive_message` reports a worker that has exited
            worker.send_bytes(message)

    def _wait_for_worker(self, busy_workers: list[Connection]) -> Any:
        return wait(busy_workers)[0]

    def _receive_message(self, worker: Connection) -> bytes:
        try:
            return worker.recv_bytes()
        except EOFError, OSError:
            process = self._processes[worker]
            process.join(_JOIN_TIMEOUT_SECONDS)
            raise WorkerExitError(f"exit code {process.exitcode}") from None

    def _replace_worker(self, worker: Connection) -> None:
        _stop_processes({worker: self._processes.pop(worker)})
        self._start_workers(1)
        if self._is_pinned:
            self.pin_workers()


def _serve_jobs(pipe: Connection, liveness_reader: Connection) -> None:
    """Run jobs until the parent closes the pipe, terminates this process or exits."""
    is_serving = True

    def handle_sigterm(signal_number: int, frame: FrameType | None) -> None:
        # SystemExit lets a job run its cleanup, but is printed if raised during shutdown.
        if is_serving:
            sys.exit()

    # The parent handles Ctrl-C. A job's subprocesses would inherit SIG_IGN, but not a handler.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, handle_sigterm)
    threading.Thread(target=_exit_with_parent, args=(liveness_reader,), daemon=True).start()
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
    with suppress(EOFError, OSError):
        handler = WorkerHandler(pipe.recv_bytes())
        while True:
            pipe.send_bytes(handler.run_job(pipe.recv_bytes()))
    is_serving = False


def _exit_with_parent(liveness_reader: Connection) -> None:
    """Wait until the parent has exited, and then end this process, even during a job."""
    wait([liveness_reader])
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_JOIN_TIMEOUT_SECONDS)
    os._exit(1)


def _close_pool(processes: dict[Connection, Any], liveness_pipe: Iterable[Connection]) -> None:
    _stop_processes(processes)
    for connection in liveness_pipe:
        connection.close()


def _stop_processes(processes: dict[Connection, Any]) -> None:
    for pipe, process in processes.items():
        pipe.close()
        process.terminate()
    while processes:
        _, process = processes.popitem()
        process.join(_JOIN_TIMEOUT_SECONDS)
        # Native code defers the SIGTERM handler. On Windows, terminate() is already final.
        if sys.platform != "win32" and process.is_alive():
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        process.join()


@contextmanager
def _block_sigint() -> Iterator[None]:
    """Block SIGINT. A child inherits the signal mask, so Ctrl-C cannot interrupt its startup."""
    if sys.platform == "win32":
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
