import numpy as np
import pytest

import fmc
from fmc.viz.dashboard import function_monitor
from fmc.viz.dashboard.function_monitor import BACKGROUNDS, choose_resolution


@pytest.fixture
def monitor():
    bounds = [(0, 128), (5, 5), (-128, 128), (0, 1)]
    return fmc.viz.watch(lambda xs: xs @ [1, 0, 1000, 0.5], bounds, vectorized=True, rng=0)


def get_background(monitor):
    return monitor.compute_chart_data()["walkers"][0]


def test_background_is_a_slice_through_the_best_point(monitor):
    assert monitor.labels == ["x0", "x2", "x3"]
    pixels, bounds = get_background(monitor)
    offset = 0.5 * monitor.compute_coordinates(monitor.swarm.best.states)[0, 2]
    assert bounds == (0, -128, 128, 128)
    np.testing.assert_allclose(pixels[0, :2], np.array([0.5, 1.5]) - 127_000 + offset)
    assert pixels[1, 0] - pixels[0, 0] == pytest.approx(2000)


def test_slice_is_cached_until_it_is_outdated_or_the_axes_change(monitor, monkeypatch):
    monkeypatch.setattr(function_monitor, "monotonic", lambda: 0)
    background = get_background(monitor)
    monitor.run(10)
    assert get_background(monitor) is background
    monkeypatch.setattr(function_monitor, "monotonic", lambda: 3)
    assert get_background(monitor) is not background
    monitor.set_axis(1, 2)
    assert get_background(monitor)[1] == (0, 0, 128, 1)


def test_injected_walker_is_at_the_chart_coordinates(monitor):
    best = monitor.compute_coordinates(monitor.swarm.best.states)[0]
    monitor.inject_at(32, 64)
    coordinates = monitor.compute_coordinates(monitor.swarm.walkers.states)
    assert np.isclose(coordinates, [32, 64, best[2]]).all(axis=1).sum() == 1


def test_backgrounds_differ_and_do_not_update_the_critic(monitor):
    monitor.set_critic("basins")
    monitor.run(2)
    visited = monitor.swarm.critic.visited.copy()
    images = set()
    for name in BACKGROUNDS:
        monitor.set_background(name)
        pixels, _ = get_background(monitor)
        assert np.ptp(pixels) > 0
        images.add(pixels.tobytes())
    assert len(images) == len(BACKGROUNDS)
    np.testing.assert_array_equal(monitor.swarm.critic.visited, visited)


@pytest.mark.parametrize(
    ("seconds", "vectorized", "expected"),
    [(0, False, 128), (1e-4, True, 128), (1e-4, False, 44), (1, True, 6)],
)
def test_slower_objective_gets_lower_resolution(seconds, vectorized, expected):
    assert choose_resolution(seconds, vectorized) == expected
