import numpy as np
import pytest

import fmc
from fmc import InputError


@pytest.mark.parametrize(
    ("target", "name", "value"),
    [
        (abs, "dim", 3),
        ("Sphere", "cells", abs),
        ("CartPole-v1", "bounds", [(0, 1)]),
        ("CartPole-v1", "vectorized", True),
        ("ALE/Pong-v5", "labels", ["a"]),
    ],
)
def test_inapplicable_argument_is_rejected_by_name(target, name, value):
    with pytest.raises(InputError, match=f"^{name} does not apply"):
        fmc.viz.watch(target, **{name: value})


def test_swarm_rejects_rng(plane):
    with pytest.raises(InputError, match="rng does not apply to a Swarm"):
        fmc.viz.watch(fmc.Swarm(plane), rng=0)


def test_unsupported_target_is_rejected():
    with pytest.raises(InputError, match="target must be"):
        fmc.viz.watch(3)


def test_problem_takes_an_array_of_bounds_that_matches_dim():
    bounds = np.array([[2, 3], [2, 3], [2, 3]])
    monitor = fmc.viz.watch("sphere", bounds, dim=3, rng=0)
    coordinates = monitor.compute_coordinates(monitor.swarm.walkers.states)
    assert coordinates.shape == (128, 3)
    assert 2 <= coordinates.min() < coordinates.max() <= 3
    with pytest.raises(InputError, match="dim is 2, but bounds has 3"):
        fmc.viz.watch("Sphere", bounds, dim=2)


def test_dashboard_function_is_not_shadowed_by_its_package():
    assert fmc.viz.watch.__module__ == "fmc.viz.dashboard.targets"
    assert callable(fmc.viz.dashboard)
