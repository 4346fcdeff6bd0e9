import numpy as np
import pytest

from fmc.behavior.binning import FeatureExtractor, create_binning


def fail_if_sampled():
    pytest.fail("Observations were sampled although every bound is known.")


def test_indices_match_numpy_and_out_of_bounds_values_use_nearest_bin():
    extractor = FeatureExtractor([2, 0], np.zeros((1, 3)))
    binning = create_binning(extractor, (4, 7), [(-1, 1), (0, 2)], None, fail_if_sampled)
    observations = np.random.default_rng(0).normal(0, 2, (200, 3))
    expected = np.column_stack(
        [
            np.digitize(observations[:, 2], np.linspace(-1, 1, 5)[1:-1]),
            np.digitize(observations[:, 0], np.linspace(0, 2, 8)[1:-1]),
        ]
    )
    np.testing.assert_array_equal(binning.compute_indices(observations), expected)
    assert binning.compute_indices(np.array([[np.inf, 0, np.nan]])).tolist() == [[0, 6]]


def test_integer_features_have_one_bin_for_each_value():
    extractor = FeatureExtractor(None, np.zeros((1, 1), int))
    binning = create_binning(extractor, None, None, np.array([[3], [7]]), fail_if_sampled)
    assert binning.bounds.tolist() == [[2.5, 7.5]]
    assert binning.compute_indices(np.arange(3, 8)[:, None]).ravel().tolist() == [0, 1, 2, 3, 4]


def test_only_unknown_bounds_are_estimated_from_the_sample():
    extractor = FeatureExtractor(None, np.zeros((1, 3)))
    observation_bounds = np.array([[-9, 0, -np.inf], [9, np.finfo(np.float32).max, np.inf]])
    sample = np.array([[0.0, 2.0, 5.0], [1.0, 6.0, 5.0]])
    binning = create_binning(extractor, None, None, observation_bounds, lambda: sample)
    assert binning.bounds.tolist() == [[-9, 9], [0, 8], [4, 6]]
    assert binning.bins.tolist() == [12, 12, 12]


def test_feature_function_does_not_inherit_observation_bounds():
    extractor = FeatureExtractor(lambda observations: 10 * observations[:, 0], np.zeros((1, 2)))
    sample = np.array([[0.0, 0.0], [1.0, 0.0]])
    binning = create_binning(extractor, 3, None, np.array([[-1, -1], [1, 1]]), lambda: sample)
    assert binning.bounds.tolist() == [[-5, 15]]
