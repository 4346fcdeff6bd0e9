from fmc import Episode
from fmc.viz.reports.document import Video
from fmc.viz.reports.search import write_episode_report, write_minimum_report
from tests.viz.reports.samples import create_minimum


def test_episode_curve_has_first_step_last_step_and_score_changes(capture_report, monkeypatch):
    monkeypatch.setattr(Video, "from_episode", lambda _: Video("", [0, 0, 5, 5, 5, 7, 7], None))
    episode = Episode(7, [0] * 6, 1200, "Game-v0", {"difficulty": 2})
    report = capture_report(write_episode_report, episode, [(10, 5), (90, 7)])
    assert report.plots["Episode"].get(0).array().tolist() == [[0, 0], [2, 5], [5, 7], [6, 7]]
    assert report.plots["Search"].get(0).array().tolist() == [[10, 5], [90, 7], [1200, 7]]
    assert report.blocks[1].entries["Steps simulated"] == "1,200"
    assert report.blocks[1].entries["difficulty"] == 2


def test_minimum_report_lists_optima_and_plots_positive_gaps(capture_report):
    report = capture_report(write_minimum_report, "objective", *create_minimum())
    assert report.blocks[0].entries["Optimum 2"] == "0.75 at x = -1, 0.25"
    assert report.plots["Best value"].get(0)["x"].tolist() == [1, 10, 100, 1000]
    assert report.plots["Gap to the final value"].get(0).array().tolist() == [[1, 8], [10, 2]]


def test_gap_plot_is_omitted_without_improvements(capture_report):
    result, _ = create_minimum()
    assert list(capture_report(write_minimum_report, "constant", result, []).plots) == [
        "Best value"
    ]
