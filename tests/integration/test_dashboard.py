"""The dashboard in Chromium. The server runs in this process, so tests can read the swarm."""

import asyncio
import socket
import sys
import threading
import time

import numpy as np
import psutil
import pytest

import fmc
from fmc.viz.dashboard.function_monitor import BACKGROUNDS
from tests.integration.browser import TIMEOUT_SECONDS, launch_browser, open_tab

pytestmark = pytest.mark.requires("playwright", "chromium")

COMPUTE_PIXEL_POSITION = """([name, x, y]) => {
    const view = [...Bokeh.index.all_views()].find(view => view.model.name == name)
    const box = view.el.getBoundingClientRect()
    return [box.left + view.frame.x_scale.compute(x), box.top + view.frame.y_scale.compute(y)]
}"""


@pytest.fixture(scope="module")
def browser():
    switch_interval = sys.getswitchinterval()  # `serve` changes it for the whole process.
    with launch_browser() as browser:
        yield browser
    sys.setswitchinterval(switch_interval)


@pytest.fixture
def tab(browser):
    with open_tab(browser) as tab:
        yield tab


@pytest.fixture
def open_dashboard(tab):
    """Start a server and open it in `tab`. Return the list that collects the page of each tab."""
    pages = []

    def start_server(*arguments, **options):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        serve = fmc.viz.serve

        def run_server():
            asyncio.set_event_loop(asyncio.new_event_loop())
            serve(*arguments, port=port, browser=False, on_page=pages.append, rng=0, **options)

        threading.Thread(target=run_server, daemon=True).start()
        wait_until(tab, lambda: get_listening_addresses(port))
        assert get_listening_addresses(port) == {"127.0.0.1"}
        tab.goto(f"http://127.0.0.1:{port}")
        return pages

    yield start_server
    for page in pages:  # Their searches would otherwise run during the next test.
        page.close()


def get_listening_addresses(port):
    return {
        connection.laddr.ip
        for connection in psutil.Process().net_connections()
        if connection.status == "LISTEN" and connection.laddr.port == port
    }


def wait_until(tab, condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        tab.wait_for_timeout(50)


def click_button(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def click_chart(tab, name, x, y):
    tab.mouse.click(*tab.evaluate(COMPUTE_PIXEL_POSITION, [name, float(x), float(y)]))


def press_slider_key(tab, index, key):
    tab.get_by_role("slider").nth(index).press(key)


def pause_search(tab, runner):
    """Pause after at least 25 steps, wait until the page is complete, and return the swarm."""
    wait_until(tab, lambda: runner.frame and runner.monitor.swarm.n_steps > 25)
    click_button(tab, "Pause")
    tab.get_by_role("button", name="Play").wait_for()
    is_idle = threading.Event()
    runner.submit_command(lambda monitor: is_idle.set())
    wait_until(tab, is_idle.is_set)
    swarm = runner.monitor.swarm
    tab.get_by_text(f"step {swarm.n_steps:,} ·").wait_for()
    tab.locator(".bk-Figure").nth(len(runner.frame.charts) - 1).wait_for()
    return swarm


def test_controls_change_a_function_search(tab, open_dashboard):
    (page,) = open_dashboard("Rastrigin", dim=3)
    swarm = pause_search(tab, page.runner)
    monitor = page.runner.monitor
    step_count = swarm.n_steps + 1
    click_button(tab, "Step")
    status = tab.get_by_text(f"step {step_count} ·")
    assert "selection: FmcCloning" in status.inner_text()

    press_slider_key(tab, 0, "End")
    press_slider_key(tab, 2, "ArrowRight")
    tab.get_by_label("Critic").select_option("basins")
    tab.get_by_label("Y axis").select_option("2: x2")
    wait_until(tab, lambda: monitor.axes == [0, 2] and len(swarm.walkers) == 256)
    assert swarm.reward_exponent == 4
    assert isinstance(swarm.critic, fmc.critics.Basins)
    for name in reversed(BACKGROUNDS):
        tab.get_by_label("Background").select_option(name)
        wait_until(tab, lambda name=name: name in page.runner.frame.charts["walkers"].title)

    def compute_distance_to_click():
        coordinates = monitor.compute_coordinates(swarm.walkers.states)[:, [0, 2]]
        return np.abs(coordinates - [-4, 4.5]).max(axis=1).min()

    assert compute_distance_to_click() > 1
    click_chart(tab, "walkers", -4, 4.5)
    wait_until(tab, lambda: compute_distance_to_click() < 0.1)
    assert swarm.n_steps == step_count

    click_button(tab, "Play")
    wait_until(tab, lambda: swarm.n_steps > step_count + 2)
    click_button(tab, "Reset")
    wait_until(tab, lambda: page.runner.monitor not in (None, monitor))


def test_earlier_atari_state_can_be_selected_and_injected(tab, open_dashboard):
    (page,) = open_dashboard()
    first_runner = page.runner
    tab.get_by_label("Problem").select_option("ALE/Breakout-v5")
    wait_until(tab, lambda: not first_runner.thread.is_alive() and page.runner is not first_runner)
    swarm = pause_search(tab, page.runner)

    layout = page.runner.frame.tree_layout
    index = layout.x.argsort()[3]
    click_chart(tab, "ancestry", layout.x[index], layout.y[index])
    tab.get_by_text(f"screen at frame {layout.x[index]:,}").wait_for()
    click_button(tab, "Inject selected state")
    wait_until(tab, lambda: layout.nodes[index] in swarm.walkers.nodes)
    press_slider_key(tab, 3, "Home")
    tab.get_by_text("screen at frame 0").wait_for()


def test_closing_a_tab_ends_only_its_search(tab, open_dashboard):
    pages = open_dashboard("Sphere")
    pages[0].runner.set_playing(False)
    second_tab = tab.context.new_page()
    second_tab.goto(tab.url)
    second_tab.get_by_text("128 walkers").wait_for()
    pages[1].runner.set_playing(False)
    second_tab.close()
    wait_until(tab, lambda: not pages[1].runner.thread.is_alive())
    assert pages[0].runner.thread.is_alive()


def test_errors_and_labels_are_displayed_as_text(tab, open_dashboard):
    markup = "<img src=x onerror=alert(1)>$$x$$"
    should_fail = threading.Event()

    def evaluate_objective(x):
        if should_fail.is_set():
            raise ValueError(markup)
        return x @ x

    (page,) = open_dashboard(evaluate_objective, [(-1, 1)] * 3, labels=[markup, "b", "c"])
    assert markup in tab.get_by_label("X axis").inner_text()
    should_fail.set()
    tab.get_by_text(f"ValueError: {markup}").wait_for()
    assert not page.runner.is_playing
    assert tab.locator("img").count() == 0
