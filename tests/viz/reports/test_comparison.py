from fmc.viz.reports.comparison import write_comparison_report
from tests.viz.reports.samples import MARKUP, create_comparison


def test_report_numbers_runs_and_plots_drift(capture_report):
    report = capture_report(write_comparison_report, create_comparison())
    assert report.blocks[0].entries == {
        "Run 1": "first.npz, score 1.5",
        "Run 2": MARKUP,
        "Run 3": "third.csv, score 3",
    }
    assert report.plots["Drift"].get(0).array().tolist() == [[2, 1], [3, 4]]
    assert report.plots["Distances"].get(0)[1, 3] == 9
    assert "Multidimensional scaling, colored by score" in report.plots


def test_embedding_has_no_color_scale_without_scores(capture_report):
    report = capture_report(write_comparison_report, create_comparison([None, None, None]))
    assert report.plots["Multidimensional scaling"].get(0).vdims == []
