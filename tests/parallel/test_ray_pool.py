import socket
import threading

import pytest

import fmc


def reply_with_http1(server):
    connection, _ = server.accept()
    with connection:
        connection.recv(1024)
        connection.sendall(b"HTTP/1.1 400\r\n")


def test_server_that_is_not_ray_is_reported(plane):
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=reply_with_http1, args=(server,), daemon=True).start()
        with pytest.raises(fmc.InputError, match=r"Cannot reach a Ray cluster at 127\.0.*not Ray"):
            fmc.plan(plane, horizon=5, workers=f"ray@127.0.0.1:{server.getsockname()[1]}")


def test_refused_connection_is_reported(plane):
    with socket.socket() as reserved:  # bound, but not listening
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(fmc.InputError, match="refused"):
            fmc.plan(plane, horizon=5, workers=f"ray@127.0.0.1:{reserved.getsockname()[1]}")


def test_address_without_a_port_is_rejected(plane):
    with pytest.raises(fmc.InputError, match="HOST:PORT"):
        fmc.plan(plane, horizon=5, workers="ray@127.0.0.1")


@pytest.mark.parametrize("template", ["ray", "{}", "ray@{}", "ray:2@{}"])
def test_ray_client_address_is_refused_by_name(plane, monkeypatch, template):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"ray://127.0.0.1:{reserved.getsockname()[1]}"
        monkeypatch.setenv("RAY_ADDRESS", address)
        with pytest.raises(fmc.InputError, match=f"{address}: Ray Client"):
            fmc.plan(plane, horizon=5, workers=template.format(address))


def test_missing_tls_certificate_is_named(plane, monkeypatch):
    monkeypatch.setenv("RAY_USE_TLS", "1")
    monkeypatch.delenv("RAY_TLS_CA_CERT", raising=False)
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        pytest.raises(fmc.InputError, match="RAY_TLS_CA_CERT must name a file"),
    ):
        fmc.plan(plane, horizon=5, workers=f"ray@127.0.0.1:{server.getsockname()[1]}")
