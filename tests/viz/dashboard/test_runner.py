from threading import Event

import pytest

import fmc
from fmc.viz.dashboard.runner import Runner

TIMEOUT_SECONDS = 60


def wait_for_commands(runner):
    """Wait until the queue is empty and its frame has been published."""
    finished = Event()

    def publish_frame(monitor):
        runner._publish_frame(monitor)
        finished.set()

    runner.submit_command(publish_frame)
    assert finished.wait(TIMEOUT_SECONDS)


@pytest.fixture
def runner(plane):
    runner = Runner(lambda: fmc.viz.watch(fmc.Swarm(plane, 4, horizon=2, rng=0)), is_playing=False)
    yield runner
    runner.close()
    runner.thread.join(TIMEOUT_SECONDS)
    assert not runner.thread.is_alive()
    runner.set_playing(False)  # A command after `close` is ignored.


def test_paused_runner_takes_single_steps_until_the_search_ends(runner):
    runner.request_step()
    wait_for_commands(runner)
    assert runner.frame.status.startswith("step 1 ·")
    assert runner.message == ""
    runner.request_step()
    runner.request_step()
    wait_for_commands(runner)
    assert runner.monitor.swarm.n_steps == 2
    assert "has ended" in runner.message


def test_error_in_a_command_is_reported_with_its_notes(runner):
    def raise_error(monitor):
        error = ValueError("invalid value")
        error.add_note("at x = 1")
        raise error

    runner.submit_command(raise_error)
    wait_for_commands(runner)
    assert runner.message == "ValueError: invalid value\nat x = 1"


def test_error_during_creation_ends_the_thread():
    runner = Runner(lambda: fmc.viz.watch("Sphere", labels=["a"]))
    runner.thread.join(TIMEOUT_SECONDS)
    assert runner.message.startswith("labels has 1 entries")
    assert not runner.is_playing
    assert not runner.thread.is_alive()
