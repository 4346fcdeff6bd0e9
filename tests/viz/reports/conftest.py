from types import SimpleNamespace

import pytest


@pytest.fixture
def capture_report(monkeypatch):
    """Call a report function, and return its blocks and its plots by title without rendering."""

    def capture_contents(report_function, *arguments, **options):
        report = SimpleNamespace()

        def record_contents(path, overwrite, title, blocks, plots):
            report.blocks = blocks
            report.plots = {plot.opts.get(backend="bokeh").kwargs["title"]: plot for plot in plots}

        monkeypatch.setattr(f"{report_function.__module__}.write_report", record_contents)
        report_function(*arguments, "unused.html", **options)
        return report

    return capture_contents
