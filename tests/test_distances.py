import numpy as np

from fmc import distances


def test_byte_distances_do_not_overflow():
    observations = np.array([[0, 7]], np.uint8)
    others = np.array([[255, 7]], np.uint8)
    assert distances.euclidean(observations, others) == 255
    assert distances.hamming(observations, others) == 1


def test_standardized_distance_ignores_units_and_constant_features():
    observations = np.array([[0.0, 0, 5], [2, 2000, 5]])
    np.testing.assert_allclose(distances.standardized(observations, observations[::-1]), 8**0.5)


def test_default_distance_is_hamming_for_bytes_only():
    assert distances.get_default_distance(np.dtype(np.uint8)) is distances.hamming
    assert distances.get_default_distance(np.dtype(np.int64)) is distances.euclidean
