import html

import numpy as np
import pytest

from fmc import InputError
from fmc.viz.reports.curves import plot_step_function
from fmc.viz.reports.document import KeyValueTable, Table, Video, write_report
from tests.viz.reports.samples import MARKUP


@pytest.fixture(scope="module")
def plots():
    return [plot_step_function(MARKUP, MARKUP, MARKUP, np.arange(2), np.arange(2))]


def test_text_in_title_tables_and_plots_is_escaped(tmp_path, plots):
    blocks = [Table([MARKUP], [[MARKUP]]), KeyValueTable({MARKUP: MARKUP})]
    write_report(tmp_path / "report.html", False, MARKUP, blocks, plots)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<img src=x" not in page
    for tag, expected_count in {"h1": 1, "th": 2, "td": 2}.items():
        assert page.count(f"<{tag}>{html.escape(MARKUP)}</{tag}>") == expected_count


def test_video_is_inlined_and_existing_file_requires_overwrite(tmp_path, plots):
    path = tmp_path / "report.html"
    path.write_text("original")
    blocks = [Video("AAAA", [], 230), Video("BBBB", [], None)]
    with pytest.raises(InputError, match="already exists"):
        write_report(path, False, "title", blocks, plots)
    assert path.read_text() == "original"
    write_report(path, True, "title", blocks, plots)
    page = " ".join(path.read_text("utf-8").split())
    assert 'autoplay width="230" src="data:video/mp4;base64,AAAA"' in page
    assert 'autoplay src="data:video/mp4;base64,BBBB"' in page
