"""`fmc.viz.watch` on each kind of target."""

import runpy
from contextlib import closing
from pathlib import Path

import holoviews as hv
import numpy as np
import pytest

import fmc
from tests.environments import Plane

MONITOR_FACTORIES = {
    "swarm": lambda: fmc.viz.watch(fmc.Swarm(Plane(), rng=0)),
    "function": lambda: fmc.viz.watch(lambda x: np.nan if x[0] < 0 else 1, [(-1, 1)], rng=0),
    "EggHolder": lambda: fmc.viz.watch("EggHolder", rng=0),
    "Pong": lambda: fmc.viz.watch("Pong", rng=0),
    "CartPole": lambda: fmc.viz.watch("CartPole", cells=lambda rows: 10 * rows, rng=0),
}


@pytest.mark.parametrize("target_name", MONITOR_FACTORIES)
def test_each_chart_renders_as_a_standalone_plot(target_name):
    with closing(MONITOR_FACTORIES[target_name]()) as monitor:
        assert monitor.compute_chart_data().keys() == monitor.charts.keys()
        assert len(monitor.plot("ancestry")) == 4
        monitor.run(5)
        for name, chart in monitor.charts.items():
            figure = hv.render(monitor.plot(name), backend="bokeh")
            assert len(figure.renderers) == len(chart.marks)
        assert monitor.plot("shares").get(0)["x"].tolist() == [1, 2, 3, 4, 5]


def test_controls_take_effect_in_the_search_of_plan():
    monitor = fmc.viz.watch("Acrobot-v1", rng=0)
    monitor.resize(16)
    monitor.set_reward_exponent(0)
    monitor.set_distance_exponent(0)
    monitor.run(3)
    selection = monitor.swarm.moved.selection
    assert len(monitor.swarm.moved) == 16
    assert (selection.reward_scores == 1).all()
    assert (selection.distance_scores == 1).all()
    assert np.ptp(selection.weights) > 0
    monitor.set_critic("none")
    monitor.run()
    assert len(set(monitor.swarm.moved.selection.weights) - {0}) <= 1


def test_selected_node_restores_the_state_that_the_swarm_had():
    with closing(fmc.viz.watch("Breakout", rng=0)) as monitor:
        swarm = monitor.swarm
        monitor.run(30)
        expected = swarm.walkers.take([0])
        monitor.compute_chart_data()
        monitor.run(3)
        monitor.select_node(expected.nodes[0])
        monitor.inject_selected()
    restored = swarm.walkers.where(swarm.walkers.nodes == expected.nodes[0])
    np.testing.assert_array_equal(restored.observations, expected.observations)
    assert restored.scores == expected.scores
    assert restored.times == expected.times


def test_cell_map_covers_the_first_room_of_montezumas_revenge():
    cells = runpy.run_path(Path(__file__).parents[2] / "examples/montezuma.py")["compute_cells"]
    with closing(fmc.viz.watch("MontezumaRevenge", cells=cells, rng=0)) as monitor:
        monitor.run(30)
        [(visits, (left, _, right, _))] = monitor.compute_chart_data()["cells"]
    assert np.isfinite(visits).sum() > 10
    assert 4 * 21 - 2 <= left < right <= 5 * 21 + 2
