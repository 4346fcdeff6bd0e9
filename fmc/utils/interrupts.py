"""Turns Ctrl-C into a stop request, so that a search ends between steps with a valid result."""

import signal
import threading
from types import FrameType
from typing import Any, Self


class InterruptHandler:
    """A context in which the first SIGINT sets `requested`, and the second raises as usual.

    The handler is installed only on the main thread, and only in place of Python's default one.

    Attributes:
        requested: Whether a SIGINT has arrived.
        raise_immediately: Whether the first SIGINT also raises `KeyboardInterrupt`. Set it around
            long calls whose result can be discarded.
    """

    def __init__(self) -> None:
        self.requested = False
        self.raise_immediately = False
        self._previous_handler: Any = None

    def __enter__(self) -> Self:
        is_main_thread = threading.current_thread() is threading.main_thread()
        if is_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            self._previous_handler = signal.signal(signal.SIGINT, self._handle_signal)
        return self

    def __exit__(self, *exception_info: object) -> None:
        if self._previous_handler is not None:
            signal.signal(signal.SIGINT, self._previous_handler)

    def _handle_signal(self, signal_number: int, frame: FrameType | None) -> None:
        was_requested = self.requested
        self.requested = True
        if was_requested or self.raise_immediately:
            raise KeyboardInterrupt
