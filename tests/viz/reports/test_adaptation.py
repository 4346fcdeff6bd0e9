import numpy as np
import pytest

from fmc.viz.reports.adaptation import write_adaptation_report
from tests.viz.reports.samples import create_adaptation


@pytest.mark.parametrize("task_size", [1, 2])
def test_report_summarizes_episodes_and_plots_paths(capture_report, task_size):
    result = create_adaptation(task_size)
    report = capture_report(write_adaptation_report, "title", {"held_out": result})
    assert report.blocks[0].rows == [["held out", "2", "0.00", "2.00", "100%"]]
    assert report.plots["Return"].get(0).array().tolist() == [[1, 0], [2, 1], [3, 2]]
    assert report.plots["Posterior variance"].get(0)["y"].tolist() == [0.5, 0.5, 0.5]

    *_, paths_plot = report.plots.values()
    states = result.paths[1][-1]
    expected_x = states[:, 0] if task_size == 2 else np.arange(len(states))
    np.testing.assert_array_equal(paths_plot.Curve.Last.array().T, [expected_x, states[:, 1]])
    if task_size == 2:
        np.testing.assert_array_equal(paths_plot.Points.Goal.array(), result.tasks[1:])
