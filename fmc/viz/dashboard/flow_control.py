"""Stop-and-wait flow control, which keeps a slow browser from accumulating undrawn frames."""

from time import monotonic

import panel as pn
from bokeh import models

_SERVER_TIMEOUT_SECONDS = 1.0
_NOTEBOOK_TIMEOUT_SECONDS = 0.25  # A notebook sends no acknowledgments, so every frame times out.
_ACKNOWLEDGE_SCRIPT = "requestAnimationFrame(() => { acknowledged.value = cb_obj.value })"


class FlowControl:
    """Numbers the frames. The browser acknowledges each number after it has drawn that frame.

    Attributes:
        view: The invisible widgets that carry the numbers. They must be part of the page.
    """

    def __init__(self) -> None:
        self._sent = models.Spinner(value=0, visible=False)
        self._acknowledged = models.Spinner(value=0, visible=False)
        callback = models.CustomJS(
            args={"acknowledged": self._acknowledged}, code=_ACKNOWLEDGE_SCRIPT
        )
        self._sent.js_on_change("value", callback)
        self._send_time = 0.0
        self._timeout = _SERVER_TIMEOUT_SECONDS if pn.state.curdoc else _NOTEBOOK_TIMEOUT_SECONDS
        self.view = pn.pane.Bokeh(models.Row(self._sent, self._acknowledged))

    @property
    def frame_number(self) -> int:
        """The number of frames sent."""
        return self._sent.value

    @property
    def seconds_since_send(self) -> float:
        """The time since `start_frame` was last called."""
        return monotonic() - self._send_time

    @property
    def is_ready(self) -> bool:
        """Whether the last frame has been acknowledged or has timed out."""
        is_acknowledged = self._acknowledged.value == self._sent.value
        return is_acknowledged or self.seconds_since_send >= self._timeout

    def start_frame(self) -> None:
        """Restart the timeout."""
        self._send_time = monotonic()

    def finish_frame(self) -> None:
        """Send the next frame number, which must follow the updates of that frame."""
        self._sent.value += 1
