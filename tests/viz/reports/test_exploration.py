import numpy as np
import pytest

from fmc.viz.reports.exploration import write_exploration_report
from tests.viz.reports.samples import load_mixture


def test_report_plots_entropy_and_normalized_heatmaps(capture_report):
    mixture = load_mixture()
    report = capture_report(write_exploration_report, mixture, videos=0)
    (summary,) = report.blocks
    assert summary.entries["Entropy, mixture"].startswith(f"{mixture.entropy:.2f} nats")
    assert report.plots["Entropy"].Curve.Mixture["y"][-1] == pytest.approx(mixture.entropy)
    heatmaps = [plot.get(0) for title, plot in report.plots.items() if "epoch" in title]
    assert len(heatmaps) == 6
    for heatmap in heatmaps:
        assert np.nansum(10**heatmap.data) == pytest.approx(1, abs=0.01)
