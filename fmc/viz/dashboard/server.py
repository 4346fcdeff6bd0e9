"""The HTTP server of the dashboard, which runs one search for each browser tab."""

import socket
import sys
from collections.abc import Callable
from typing import Any

from panel.io.server import get_server
from panel.io.state import state

from fmc.utils.validation import InputError, validate_callable, validate_flag, validate_positive_int
from fmc.viz.dashboard.page import Page
from fmc.viz.dashboard.targets import Target, copy_target, validate_arguments

_LOOPBACK_HOSTS = frozenset({"127.0.0.1", "localhost"})
_MAX_PORT = 65_535
_SESSION_CHECK_INTERVAL_MS = 1000
_SESSION_TIMEOUT_MS = 8000
# With the default of 5 ms, a search waits that long for the GIL in each step while a page draws.
_THREAD_SWITCH_INTERVAL_SECONDS = 0.0005


def serve(
    target: Target = "Rastrigin",
    bounds: Any = None,
    *,
    port: int = 5006,
    host: str = "127.0.0.1",
    browser: bool = True,
    on_page: Callable[[Page], object] | None = None,
    **options: Any,
) -> None:
    """Serve a dashboard until Ctrl-C. Each browser tab runs its own search.

    Args:
        target: As for `watch`. Each tab steps its own copy of a `Swarm`.
        bounds: As for `watch`.
        port: The TCP port to listen on.
        host: The host name or IPv4 address to listen on. There is no authentication: anyone who
            can connect can run searches.
        browser: Whether to open the dashboard in a browser tab.
        on_page: Called with the `Page` of each new tab.
        **options: The keyword arguments of `watch`.

    Raises:
        InputError: If `target` is unknown, an argument does not apply to it, or the server cannot
            listen on `host` and `port`.
    """
    validate_arguments(target, bounds=bounds, **options)
    if not isinstance(host, str) or ":" in host:
        raise InputError(f"host must be a name or an IPv4 address, not {host!r}.")
    port = validate_positive_int("port", port, _MAX_PORT)
    browser = validate_flag("browser", browser)
    validate_callable("on_page", on_page)

    def create_session_view() -> Any:
        page = Page(copy_target(target), bounds=bounds, **options)
        state.on_session_destroyed(lambda _: page.close())
        if on_page is not None:
            on_page(page)
        # Updates that are sent while the browser is still connecting can be lost.
        state.onload(page.start_updates)
        return page.view

    try:
        server = get_server(
            create_session_view,
            port=port,
            address=host,
            websocket_origin=_list_allowed_origins(host, port),
            title="fmc",
            show=browser,
            check_unused_sessions_milliseconds=_SESSION_CHECK_INTERVAL_MS,
            unused_session_lifetime_milliseconds=_SESSION_TIMEOUT_MS,
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Try another port."
        ) from None
    message = f"The dashboard is at http://{host}:{port}. Press Ctrl-C to stop it."
    print(message, file=sys.stderr, flush=True)
    sys.setswitchinterval(_THREAD_SWITCH_INTERVAL_SECONDS)
    server.start()
    server.io_loop.start()


def _list_allowed_origins(host: str, port: int) -> list[str]:
    """Return the origins from which the server accepts WebSocket connections."""
    names = {*_LOOPBACK_HOSTS, host}
    if host not in _LOOPBACK_HOSTS:  # A remote client may use this machine's name.
        names.add(socket.gethostname())
    if host == "0.0.0.0":  # A remote client may use the address of any interface.
        names.add("*.*.*.*")
    return [f"{name.lower()}:{port}" for name in names]
