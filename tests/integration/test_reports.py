"""Each report opens in Chromium without network access."""

import pytest
from typer.testing import CliRunner

from fmc.cli import app
from fmc.viz.reports.adaptation import write_adaptation_report
from fmc.viz.reports.comparison import write_comparison_report
from fmc.viz.reports.exploration import write_exploration_report
from fmc.viz.reports.probing import write_probe_report
from tests.integration.browser import launch_browser, open_tab
from tests.viz.reports import samples
from tests.viz.reports.samples import MARKUP

pytestmark = pytest.mark.requires("playwright", "chromium")


@pytest.fixture(scope="module")
def tab():
    with launch_browser() as browser, open_tab(browser) as tab:
        yield tab


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "report.html"


def assert_report_renders(tab, path, text, plot_count, video_count=0):
    tab.goto(path.as_uri())
    tab.locator(".bk-Figure").nth(plot_count - 1).wait_for()
    assert tab.locator(".bk-Figure").count() == plot_count
    assert tab.locator("video").count() == video_count
    assert tab.locator("img").count() == 0
    assert text in tab.locator("body").inner_text()


@pytest.mark.parametrize(
    ("command", "video_count"),
    [("minimize Rosenbrock --dim 4", 0), ("play Pong --horizon 100 --budget 500", 1)],
)
def test_command_writes_report(tab, path, command, video_count):
    arguments = command.split()
    options = ["--workers", "1", "--report", str(path)]
    result = CliRunner().invoke(app, [*arguments, *options], catch_exceptions=False)
    assert result.exit_code == 0
    assert_report_renders(tab, path, arguments[1], 2, video_count)
    assert arguments[1] in tab.locator("h1").inner_text()


def test_adaptation_report_renders(tab, path):
    write_adaptation_report(MARKUP, {"held_out": samples.create_adaptation()}, path)
    assert_report_renders(tab, path, MARKUP, 6)


def test_comparison_report_renders(tab, path):
    write_comparison_report(samples.create_comparison(), path)
    assert_report_renders(tab, path, MARKUP, 3)


def test_exploration_report_renders(tab, path):
    write_exploration_report(samples.load_mixture(), path, videos=1)
    assert_report_renders(tab, path, "Maximum entropy", 8, video_count=1)


def test_probe_report_renders(tab, path):
    write_probe_report("dataset", samples.create_survey(MARKUP), path)
    assert_report_renders(tab, path, MARKUP, 2)
