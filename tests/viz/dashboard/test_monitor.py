import numpy as np
import pytest

import fmc
from fmc import InputError
from tests.viz.dashboard.rules import FixedSelection, step_with_restart


def test_clone_segments_connect_moved_walkers_to_their_replacements(plane):
    monitor = fmc.viz.watch(fmc.Swarm(plane, 16, rng=0))
    monitor.run(2)
    swarm = monitor.swarm
    segments, _, walkers, _ = monitor.compute_chart_data()["walkers"]
    changed = swarm.moved.nodes != swarm.walkers.nodes
    assert changed.any()
    expected = np.hstack([swarm.moved.observations, swarm.walkers.observations])[changed]
    np.testing.assert_array_equal(np.transpose(segments), expected)
    np.testing.assert_array_equal(np.transpose(walkers), swarm.walkers.observations)
    assert monitor.format_status().endswith("selection: FmcCloning")


def test_charts_and_status_follow_a_resizing_rule_and_a_restart(plane):
    swarm = fmc.Swarm(plane, 4, selection=FixedSelection([3, 3]), elite=False, rng=0)
    monitor = fmc.viz.watch(swarm)
    monitor.run()
    data = monitor.compute_chart_data()
    segments, discarded, _, _ = data["walkers"]
    assert np.shape(segments) == (4, 0)
    np.testing.assert_array_equal(np.transpose(discarded), swarm.moved.observations[:3])
    assert [fractions.tolist() for _, fractions in data["shares"]] == [[1], [0.5], [0.75]]
    assert monitor.format_status().endswith("selection: FixedSelection")

    step_with_restart(swarm)
    _, discarded, walkers, _ = monitor.compute_chart_data()["walkers"]
    np.testing.assert_array_equal(np.transpose(discarded), swarm.moved.observations)
    np.testing.assert_array_equal(np.transpose(walkers), [[0, 0]])
    assert monitor.format_status().endswith("selection: restart")


def test_run_returns_false_after_the_horizon(plane):
    monitor = fmc.viz.watch(fmc.Swarm(plane, 4, horizon=3, rng=0))
    assert monitor.run(3)
    assert not monitor.run()


def test_custom_critic_can_be_selected_again(plane):
    critic = fmc.critics.Basins()
    monitor = fmc.viz.watch(fmc.Swarm(plane, critic=critic))
    monitor.set_critic("none")
    assert monitor.swarm.critic is None
    monitor.set_critic("custom")
    assert monitor.swarm.critic is critic


def test_wrong_label_count_and_unknown_chart_are_rejected(plane):
    with pytest.raises(InputError, match="labels has 3 entries, but there are 2"):
        fmc.viz.watch(fmc.Swarm(plane), labels=["a", "b", "c"])
    with pytest.raises(InputError, match="efficiency"):
        fmc.viz.watch(fmc.Swarm(plane)).plot("pie")
