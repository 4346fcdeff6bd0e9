"""The worker thread that runs a search, so that the search and the page never block each other."""

import atexit
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, Queue, ShutDown
from threading import Thread
from time import monotonic
from typing import Any, NamedTuple

from fmc.utils.validation import InputError
from fmc.viz.charts import Chart, ChartData
from fmc.viz.dashboard.ancestry import TreeLayout
from fmc.viz.dashboard.monitor import Monitor

type Command = Callable[[Any], object]
"""A function of the monitor, which the worker thread calls between two steps."""

_EXIT_TIMEOUT_SECONDS = 2


class Frame(NamedTuple):
    """A snapshot of everything that the page draws. Charts and their data are keyed by name."""

    charts: dict[str, Chart]
    data: dict[str, ChartData]
    tree_layout: TreeLayout
    status: str


class Runner:
    """Creates a monitor on a worker thread, steps it, and publishes frames.

    Only that thread modifies the monitor. Other threads call `submit_command` and read `frame`.

    Attributes:
        monitor: The monitor, or None before it has been created and after it has been closed.
        frame: The latest frame, or None before the first.
        is_playing: Whether the search steps continuously.
        message: Why the search stopped: an error, or its end. It is empty otherwise.
        is_frame_requested: Set by the page when it is ready for another frame. While the search is
            playing, frames are computed only on request.
        thread: The worker thread.
    """

    def __init__(self, create_monitor: Callable[[], Monitor], is_playing: bool = True) -> None:
        self.monitor: Monitor | None = None
        self.frame: Frame | None = None
        self.is_playing = is_playing
        self.message = ""
        self.is_frame_requested = True
        self._commands: Queue[Command] = Queue()
        self._next_step_time = 0.0
        self.thread = Thread(
            target=self._run_thread, args=(create_monitor,), daemon=True, name="fmc search"
        )
        atexit.register(self._join_at_exit)
        self.thread.start()

    def submit_command(self, command: Command) -> None:
        """Queue `command(monitor)`. It is ignored after `close`."""
        with suppress(ShutDown):
            self._commands.put(command)

    def set_playing(self, is_playing: bool) -> None:
        """Resume or pause the search."""
        self.is_playing = is_playing
        self.submit_command(lambda monitor: None)  # Wake the thread, which publishes a frame.

    def request_step(self) -> None:
        """Pause the search and queue a single step."""
        self.is_playing = False
        self.submit_command(self._step_search)

    def close(self) -> None:
        """Make the thread close the monitor and exit after its current command."""
        self._commands.shutdown(immediate=True)

    def _run_thread(self, create_monitor: Callable[[], Monitor]) -> None:
        try:
            self.monitor = create_monitor()
        except Exception as error:
            self._report_error(error)
        else:
            self._process_commands(self.monitor)
        finally:
            self.monitor = None
            atexit.unregister(self._join_at_exit)

    def _process_commands(self, monitor: Monitor) -> None:
        if not self.is_playing:
            self._execute_command(monitor, lambda monitor: None)  # Publish the initial state.
        try:
            while True:
                self._execute_command(monitor, self._wait_for_command())
        except ShutDown:
            pass
        finally:
            monitor.close()

    def _wait_for_command(self) -> Command:
        """Return the next queued command, or a step if the search is playing and one is due."""
        timeout = max(self._next_step_time - monotonic(), 0) if self.is_playing else None
        try:
            return self._commands.get(timeout=timeout)
        except Empty:
            return self._step_search

    def _execute_command(self, monitor: Monitor, command: Command) -> None:
        try:
            command(monitor)
            is_automatic_step = self.is_playing and command == self._step_search
            if self.is_frame_requested if is_automatic_step else self._commands.empty():
                self._publish_frame(monitor)
        except Exception as error:
            self._report_error(error)

    def _step_search(self, monitor: Monitor) -> None:
        self._next_step_time = monotonic() + monitor.min_step_seconds
        if not monitor.run():
            self.is_playing = False
            self.message = "The search has ended. Press Reset to start it again."

    def _publish_frame(self, monitor: Monitor) -> None:
        self.is_frame_requested = False
        data = monitor.compute_chart_data()
        self.frame = Frame(monitor.charts, data, monitor.tree_layout, monitor.format_status())

    def _report_error(self, error: Exception) -> None:
        prefix = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        self.is_playing = False
        self.message = "\n".join([f"{prefix}{error}", *getattr(error, "__notes__", [])])

    def _join_at_exit(self) -> None:
        """End the thread, because ale-py reports each object that it holds at exit as a leak."""
        self.close()
        self.thread.join(_EXIT_TIMEOUT_SECONDS)
