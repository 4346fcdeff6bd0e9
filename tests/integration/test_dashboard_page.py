"""A `Page` without a server, as in a notebook."""

import time
from contextlib import closing

import panel as pn

import fmc
from fmc.viz.dashboard.page import Page
from tests.integration.browser import TIMEOUT_SECONDS


def update_until(page, condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        page.update()
        time.sleep(0.02)


def test_swarm_is_stepped_directly_until_a_reset_restores_its_initial_state(plane):
    swarm = fmc.Swarm(plane, 4, rng=0)
    with closing(Page(swarm)) as page:
        # No browser acknowledges the frames, so each row of charts follows a timeout.
        update_until(page, lambda: len(page.view.select(pn.pane.Bokeh)) == 10)
        assert page.runner.monitor.swarm is swarm
        assert swarm.n_steps > 0
        page.runner.set_playing(False)
        page.reset()
        update_until(page, lambda: page.runner.frame)
        assert page.runner.frame.status.startswith("step 0 ·")
