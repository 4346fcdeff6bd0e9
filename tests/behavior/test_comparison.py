import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from fmc.behavior.comparison import compute_classical_mds


@pytest.mark.parametrize(
    "points",
    [[[0, 0], [3, 4]], [[0, 0], [1, 1], [3, 3]], [[1, 1]] * 3, [[0, 0], [5, 1], [2, 2], [-1, 3]]],
    ids=["pair", "collinear", "identical", "planar"],
)
def test_mds_preserves_distances_of_planar_points(points):
    expected = pdist(points, "sqeuclidean")
    coordinates = compute_classical_mds(squareform(expected))
    assert coordinates.shape == (len(points), 2)
    np.testing.assert_allclose(pdist(coordinates, "sqeuclidean"), expected, atol=1e-9)


def test_mds_equals_first_two_principal_components_up_to_sign():
    points = np.random.default_rng(0).normal(size=(12, 5))
    left_vectors, singular_values, _ = np.linalg.svd(points - points.mean(axis=0))
    coordinates = compute_classical_mds(squareform(pdist(points, "sqeuclidean")))
    np.testing.assert_allclose(abs(coordinates), abs(left_vectors[:, :2] * singular_values[:2]))
