"""A pool of workers on a Ray cluster."""

import logging
import os
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from fmc.parallel.handler import WorkerHandler
from fmc.parallel.pool import MAX_WORKERS, Pool, WorkerExitError
from fmc.utils.validation import InputError, WorkerError

LOOPBACK_ENVIRONMENT = {
    # Otherwise Ray replaces a loopback address with the machine's external address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # At Ray's default niceness, any other busy process starves the workers.
    "RAY_worker_niceness": "0",
}
"""Environment variables for a Ray instance that is private to this machine."""

_CONNECT_TIMEOUT_SECONDS = 3
_ACTOR_START_TIMEOUT_SECONDS = 60
# The HTTP/2 client preface, followed by an empty SETTINGS frame.
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"
_HTTP2_FRAME_HEADER_BYTES = 9
_HTTP2_FRAME_TYPE_FIELD = slice(3, 4)
_HTTP2_SETTINGS_TYPE = b"\4"
_TLS_VARIABLES = ("RAY_TLS_CA_CERT", "RAY_TLS_SERVER_CERT", "RAY_TLS_SERVER_KEY")
_RAY_CLIENT_ADVICE = (
    "Ray Client (ray://) is not supported. Run fmc on a node of the cluster, with "
    "workers=ray@HOST:PORT and the port of `ray start --head` (6379 by default)."
)


class RayPool(Pool):
    """One Ray actor per worker. The other actors keep working while a lost one is replaced.

    Args:
        function: The function that each worker calls.
        size: The number of actors. None means one per CPU of the cluster.
        address: The cluster's `HOST:PORT`. None means `RAY_ADDRESS`, or else a private instance.

    Raises:
        InputError: If Ray is not installed, the cluster is unreachable or rejects the token, or
            the connection is through Ray Client (`ray://`).
    """

    def __init__(self, function: Callable[..., Any], size: int | None, address: str | None) -> None:
        super().__init__(function, 1 if size is None else size)
        self._connection = ExitStack()
        self._ray = _connect_to_ray(self._connection, address, size)
        self._result_futures: dict[Any, Any] = {}  # by busy actor
        self._startup_futures: dict[Any, Any] = {}  # by starting actor
        cpu_count = min(int(self._ray.cluster_resources().get("CPU", 0)), MAX_WORKERS)
        self.size = size or max(cpu_count, 1)
        make_remote = self._ray.remote(num_cpus=1, scheduling_strategy="SPREAD")
        self._actor_class = make_remote(WorkerHandler)
        for _ in range(self.size):
            self._start_actor()

    def close(self) -> None:
        if self._is_closed:
            return
        super().close()
        if self._ray.is_initialized():  # after a shutdown, ray.kill would start a new instance
            for actor in [*self._idle, *self._result_futures, *self._startup_futures]:
                self._ray.kill(actor)
        self._connection.close()

    def _start_actor(self) -> None:
        actor = self._actor_class.remote(self._pickled_function)
        self._startup_futures[actor] = actor.__ray_ready__.remote()

    def _send_message(self, worker: Any, message: bytes) -> None:
        self._result_futures[worker] = worker.run_job.remote(message)

    def _wait_for_worker(self, busy_workers: list[Any]) -> Any:
        futures = self._startup_futures | self._result_futures
        actors_by_future = {future: actor for actor, future in futures.items()}
        timeout = None if busy_workers else _ACTOR_START_TIMEOUT_SECONDS
        ready_futures, _ = self._ray.wait(list(actors_by_future), timeout=timeout)
        if not ready_futures:
            self.close()
            raise WorkerError(f"The Ray cluster has had no free CPU for {timeout} seconds.")
        actor = actors_by_future[ready_futures[0]]
        if actor not in self._startup_futures:
            return actor
        try:
            self._ray.get(self._startup_futures.pop(actor))
            self._idle.append(actor)
        except self._ray.exceptions.RayActorError as error:
            if error.actor_init_failed:
                raise WorkerError(
                    f"A Ray worker cannot start. Check that fmc is installed on its node. {error}"
                ) from None
            self._start_actor()
        return None

    def _receive_message(self, worker: Any) -> bytes:
        try:
            return self._ray.get(self._result_futures.pop(worker))
        except self._ray.exceptions.RayError as error:
            raise WorkerExitError(str(error).strip().splitlines()[0]) from None

    def _replace_worker(self, worker: Any) -> None:
        self._ray.kill(worker)
        self._start_actor()


def _connect_to_ray(stack: ExitStack, address: str | None, cpu_count: int | None) -> Any:
    """Return the connected `ray` module. If this call connects it, closing `stack` disconnects."""
    imported_ray = sys.modules.get("ray")
    if imported_ray and imported_ray.is_initialized():
        if imported_ray.util.client.ray.is_connected():
            raise InputError(f"Cannot use this program's Ray connection: {_RAY_CLIENT_ADVICE}")
        return imported_ray
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    check_address_scheme(address)
    if address not in ("local", "auto"):
        _check_reachable(address)
    try:
        import ray
    except ImportError:
        raise InputError("Ray workers need: pip install ray") from None
    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    if address == "local":
        options |= {
            "include_dashboard": False,
            "num_cpus": cpu_count,
            "_node_ip_address": "127.0.0.1",
        }
        stack.enter_context(patch.dict(os.environ, LOOPBACK_ENVIRONMENT))
        stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
    stack.callback(ray.shutdown)
    try:
        with disable_api_server():
            ray.init(address, **options)
    except (ConnectionError, RuntimeError) as error:
        stack.close()
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from None
    return ray


def check_address_scheme(address: str) -> None:
    """Raise `InputError` if `address` has a scheme, which makes Ray connect through Ray Client."""
    if "://" in address:
        raise InputError(f"Cannot use the Ray address {address}: {_RAY_CLIENT_ADVICE}")


def disable_api_server() -> AbstractContextManager[Any]:
    """Return a context in which Ray does not start its API server.

    Ray starts that server even without the dashboard and usage statistics, and the server queries
    cloud providers' metadata addresses. No Ray option prevents that.
    """
    return patch("ray._private.node.Node.start_api_server")


def _check_reachable(address: str) -> None:
    """Raise `InputError` unless `address` completes an HTTP/2 handshake, as Ray's gRPC server does.

    Ray itself would retry for minutes.
    """
    uses_tls = os.environ.get("RAY_USE_TLS", "0").lower() in ("1", "true")
    reason = "the server at that address is not Ray"
    try:
        url = urlsplit(f"//{address}")
        if not (url.hostname and url.port):
            raise ValueError("the address must have the form HOST:PORT")
        with ExitStack() as stack:
            stream = stack.enter_context(
                socket.create_connection((url.hostname, url.port), _CONNECT_TIMEOUT_SECONDS)
            )
            if uses_tls:
                stream = stack.enter_context(_create_tls_context().wrap_socket(stream))
            else:
                reason += ", or it requires TLS (RAY_USE_TLS=1)"
            stream.sendall(_HTTP2_PREFACE)
            with suppress(TimeoutError, ConnectionResetError):
                header = stream.recv(_HTTP2_FRAME_HEADER_BYTES)
                if header[_HTTP2_FRAME_TYPE_FIELD] == _HTTP2_SETTINGS_TYPE:
                    return
    except ssl.SSLError as error:
        reason = f"RAY_USE_TLS is set, and the TLS handshake failed ({error})"
    except (OSError, ValueError) as error:
        reason = str(error)
    raise InputError(f"Cannot reach a Ray cluster at {address}: {reason}.")


def _create_tls_context() -> ssl.SSLContext:
    """Return a client context with the certificates that Ray's environment variables name."""
    for variable in _TLS_VARIABLES:
        path = os.environ.get(variable, "")
        if not Path(path).is_file():
            raise ValueError(f"RAY_USE_TLS is set, so {variable} must name a file, not {path!r}")
    authority_path, certificate_path, key_path = (os.environ[name] for name in _TLS_VARIABLES)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # Ray resolves the host first, and then verifies that name
    context.load_verify_locations(authority_path)
    context.load_cert_chain(certificate_path, key_path)
    context.set_alpn_protocols(["h2"])
    return context
