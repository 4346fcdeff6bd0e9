"""`fmc dashboard` rejects invalid options before it serves a page."""

import socket
import sys

import pytest
from typer.testing import CliRunner

from fmc import InputError
from fmc.cli import app


@pytest.fixture
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("Sphere", "^Cannot listen on 127.0.0.1:.*$"),
        ("os:system", "Rastrigin"),
        ("CartPole --dim 3", "dim does not apply"),
        ("--host ::1", "IPv4"),
        ("--port 65536", "port can be at most"),
    ],
)
def test_invalid_option_is_rejected(busy_port, monkeypatch, arguments, message):
    monkeypatch.setattr("sys.path", list(sys.path))  # A `module:id` name extends the import path.
    command = ["dashboard", "--no-browser", "--port", str(busy_port), *arguments.split()]
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, command, catch_exceptions=False)
