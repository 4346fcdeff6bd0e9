import numpy as np

from fmc.critics import Basins
from tests.engine_helpers import make_walkers


def test_weights_match_gaussian_kernel_density():
    visited, points = np.random.default_rng(0).random((2, 5, 3))
    basins = Basins(radius=0.3)
    basins.remember(visited)
    mean_squares = ((points[:, None] - visited) ** 2).mean(axis=2)
    expected = 1 / (1 + np.exp(-mean_squares / (2 * 0.3**2)).sum(axis=1))
    np.testing.assert_allclose(basins.weights(points), expected)


def test_call_scores_before_recording_latest_samples():
    basins = Basins(capacity=3)
    assert (basins(make_walkers(np.arange(8.0)[:, None])) == 1).all()
    assert basins.visited.ravel().tolist() == [2, 4, 6]
