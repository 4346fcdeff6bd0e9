import numpy as np
import pytest

import fmc
from fmc import learn
from fmc.learn.meta_rl import latent
from tests.learn.helpers import FIXTURES, ROBOT, create_line_family, create_robot_posterior


def test_latent_gaussian_is_the_product_of_the_prior_and_the_included_factors():
    weights = {}
    for layer in range(latent.LAYER_COUNT):
        weights[f"encoder{layer}"] = np.eye(2 * latent.LATENT_SIZE)
        weights[f"encoder{layer}_bias"] = np.zeros(2 * latent.LATENT_SIZE)
    # The identity encoder reads each row as a mean and a base-2 log precision.
    factors = np.repeat([[3.0, 1.0], [2.0, 2.0], [9.0, 9.0]], latent.LATENT_SIZE, axis=1)
    mean, variance = latent.infer_latent_gaussian(weights, factors, np.array([1.0, 1.0, 0.0]))
    np.testing.assert_allclose(variance, 1 / (1 + 2 + 4))
    np.testing.assert_allclose(mean, (2 * 3 + 4 * 2) / (1 + 2 + 4))


def test_discrete_actions_are_one_hot_encoded_from_the_start_of_the_space():
    features = latent.concatenate_features(create_line_family(), np.ones((2, 1)), np.array([-1, 1]))
    assert features.tolist() == [[1, 1, 0, 0], [1, 0, 0, 1]]


def test_file_of_another_family_is_rejected():
    with pytest.raises(fmc.InputError, match="trained on point-robot, not line"):
        learn.LearnedPosterior.load(FIXTURES / "posterior-v1.npz", create_line_family())


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("known", np.zeros((10_001, 5)), "known has a dimension above 10,000"),
        ("mean", np.full(4, np.nan), "mean contains NaN"),
        ("encoder1", np.zeros((3, 3)), "damaged"),
    ],
)
def test_invalid_weights_are_rejected_on_load(name, value, message, tmp_path):
    posterior = create_robot_posterior("learned")
    posterior.weights[name] = value
    posterior.save(tmp_path / "posterior.npz")
    with pytest.raises(fmc.InputError, match=message):
        learn.LearnedPosterior.load(tmp_path / "posterior.npz", ROBOT)
