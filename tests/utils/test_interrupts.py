import signal

import pytest

from fmc.utils.interrupts import InterruptHandler


@pytest.fixture(autouse=True)
def default_sigint_handler():
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


def test_first_sigint_requests_a_stop_and_second_raises():
    with InterruptHandler() as handler:
        signal.raise_signal(signal.SIGINT)
        assert handler.requested
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_first_sigint_raises_with_raise_immediately():
    with InterruptHandler() as handler:
        handler.raise_immediately = True
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


def test_application_handler_is_not_replaced():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with InterruptHandler():
        assert signal.getsignal(signal.SIGINT) is signal.SIG_IGN
