from fmc.viz.reports.probing import write_probe_report
from tests.viz.reports.samples import create_survey


def test_curves_start_at_observations_and_show_chance_level(capture_report):
    report = capture_report(write_probe_report, "dataset", create_survey())
    curves = {
        title: [curve["y"].tolist() for curve in plot.Curve] for title, plot in report.plots.items()
    }
    assert curves == {
        "Rally winner prediction: all steps": [[0.6, 0.9], [0.6, 0.65], [0.5, 0.5]],
        "Return prediction": [[0.1, 0.7], [0.1, 0.2], [0, 0]],
    }
    assert report.blocks[1].entries["Best layer"] == "hidden"
