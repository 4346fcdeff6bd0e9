"""Headless Chromium for the tests of the dashboard and the reports."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

TIMEOUT_SECONDS = 60  # Rendering is slow on a loaded machine.


@contextmanager
def launch_browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def open_tab(browser):
    """Yield a tab. A JavaScript error or a request to another host fails the test."""
    errors = []

    def block_remote_request(route):
        url = urlsplit(route.request.url)
        if url.scheme == "file" or url.hostname == "127.0.0.1":
            route.continue_()
        else:
            errors.append(route.request.url)
            route.abort()

    def record_console_error(message):
        if message.type == "error":
            errors.append(message.text)

    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(1000 * TIMEOUT_SECONDS)
        context.route("**/*", block_remote_request)
        tab = context.new_page()
        tab.on("console", record_console_error)
        tab.on("pageerror", lambda error: errors.append(str(error)))
        yield tab
    assert not errors, errors  # Pytest does not rewrite the assertions of this module.
