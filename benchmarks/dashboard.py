"""Latency and throughput of the dashboard in headless Chromium.

Usage: dashboard.py [MINUTES]. With MINUTES, it prints the server's memory once a minute instead.
"""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from time import perf_counter

import numpy as np
import psutil
from playwright.sync_api import sync_playwright
from throughput import measure_search_rate

PORT = 5117
CHART_COUNT = 9
LATENCY_SAMPLE_COUNT = 9
FRAME_RATE_SECONDS = 5
THROUGHPUT_SECONDS = 12
MEASURE_UPDATE_RATE = """(element, seconds) => new Promise(resolve => {
    let updateCount = 0
    const observer = new MutationObserver(() => updateCount++)
    observer.observe(element.shadowRoot, {childList: true, subtree: true})
    setTimeout(() => resolve(updateCount / seconds), 1000 * seconds)
})"""
MEASURE_CLICK_LATENCY = """(button, status) => new Promise(resolve => {
    const startTime = performance.now()
    const onUpdate = () => requestAnimationFrame(() => resolve(performance.now() - startTime))
    new MutationObserver(onUpdate).observe(status.shadowRoot, {childList: true, subtree: true})
    button.click()
})"""


@contextmanager
def launch_browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def open_dashboard(browser, *arguments):
    """Start `fmc dashboard`. Yield its tab, its process, and the seconds to the first chart."""
    tab = browser.new_page(viewport={"width": 1280, "height": 860})
    command = [sys.executable, "-m", "fmc", "dashboard", "--no-browser", "--port", str(PORT)]
    start_time = perf_counter()
    with psutil.Popen([*command, *arguments], stderr=subprocess.PIPE) as server:
        try:
            server.stderr.readline()  # The server prints its address once it is listening.
            tab.goto(f"http://127.0.0.1:{PORT}")
            tab.locator(".bk-Figure").first.wait_for()
            startup_seconds = perf_counter() - start_time
            tab.locator(".bk-Figure").nth(CHART_COUNT - 1).wait_for()
            yield tab, server, startup_seconds
        finally:
            tab.close()
            server.terminate()


def measure_startup_seconds(*arguments):
    """Return the seconds from the start of `fmc dashboard` to its first chart."""
    with launch_browser() as browser, open_dashboard(browser, *arguments) as (_, _, seconds):
        return seconds


def print_step_latency(tab):
    tab.get_by_role("button", name="Pause").click()
    step_button = tab.get_by_role("button", name="Step")
    status = tab.locator(".status").element_handle()
    latencies = []
    for _ in range(LATENCY_SAMPLE_COUNT):
        tab.wait_for_timeout(500)
        latencies.append(step_button.evaluate(MEASURE_CLICK_LATENCY, status))
    tab.get_by_role("button", name="Play").click()
    print(f"  Step latency: median {np.median(latencies):.0f} ms, maximum {max(latencies):.0f} ms")


def read_simulated_frames(tab):
    status = tab.get_by_text("frames simulated").inner_text()
    return int(re.search(r"([\d,]+) frames", status)[1].replace(",", ""))


def benchmark_function(browser):
    with open_dashboard(browser, "Rastrigin") as (tab, _, startup_seconds):
        print(f"Rastrigin: first chart after {startup_seconds:.1f} s")
        print_step_latency(tab)
        for key in ("End", "ArrowLeft"):
            tab.get_by_role("slider").nth(2).press(key)
        tab.get_by_text("10,000 walkers").wait_for()
        frame_rate = tab.locator(".status").evaluate(MEASURE_UPDATE_RATE, FRAME_RATE_SECONDS)
        print(f"  10,000 walkers: {frame_rate:.1f} updates per second")


def benchmark_atari(browser):
    with open_dashboard(browser, "MsPacman") as (tab, _, startup_seconds):
        print(f"MsPacman: first chart after {startup_seconds:.1f} s")
        print_step_latency(tab)
        start_count = read_simulated_frames(tab)
        start_time = perf_counter()
        tab.wait_for_timeout(1000 * THROUGHPUT_SECONDS)
        throughput = (read_simulated_frames(tab) - start_count) / (perf_counter() - start_time)
    _, baseline = measure_search_rate("MsPacman", 1)
    print(f"  {throughput:,.0f} frames/s: {throughput / baseline:.0%} of `plan` with one worker")


def benchmark_memory(browser, minute_count):
    with open_dashboard(browser, "MsPacman") as (tab, server, _):
        for minute in range(1, minute_count + 1):
            tab.wait_for_timeout(60_000)
            print(f"  minute {minute}: {server.memory_info().rss / 2**20:.0f} MB", flush=True)


def main():
    with launch_browser() as browser:
        if len(sys.argv) > 1:
            benchmark_memory(browser, int(sys.argv[1]))
        else:
            benchmark_function(browser)
            benchmark_atari(browser)


if __name__ == "__main__":
    main()
