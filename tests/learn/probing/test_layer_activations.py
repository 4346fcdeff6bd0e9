import numpy as np
import pytest

import fmc
from fmc import learn
from tests.learn.helpers import create_dropout_network

pytestmark = pytest.mark.requires("torch")


def test_activations_use_evaluation_mode_and_restore_the_network():
    network = create_dropout_network()
    observations = np.random.default_rng(0).normal(size=(5000, 4))
    weight, bias = (parameter.detach().numpy() for parameter in network[0].parameters())
    expected = np.maximum(observations @ weight.T + bias, 0)
    np.testing.assert_allclose(learn.activations(network, "2", observations), expected, atol=1e-5)
    assert network[1].training
    assert not network[2]._forward_hooks


@pytest.mark.parametrize(
    ("layer", "shape", "message"),
    [
        ("fc", (3, 4), "The layers are: 0, 1, 2, 3"),
        ("0", (3, 5), r"fails on input of shape \(3, 5\)"),
        ("0", (0, 4), "observations is empty"),
    ],
)
def test_invalid_arguments_are_rejected(layer, shape, message):
    with pytest.raises(fmc.InputError, match=message):
        learn.activations(create_dropout_network(), layer, np.zeros(shape))


def test_cache_is_invalidated_by_the_layer_the_data_the_weights_and_the_forward_pass(tmp_path):
    network = create_dropout_network()
    observations = np.random.default_rng(0).normal(size=(100, 4))
    batch_sizes = []
    network[0].register_forward_pre_hook(lambda _, inputs: batch_sizes.append(len(inputs[0])))

    def is_cache_miss(layer="0"):
        batch_sizes.clear()
        features = learn.activations(network, layer, observations, tmp_path)
        is_miss = len(observations) in batch_sizes
        np.testing.assert_array_equal(features, learn.activations(network, layer, observations))
        return is_miss

    assert is_cache_miss()
    assert not is_cache_miss()
    assert is_cache_miss("2")
    observations[-1, -1] += 1
    assert is_cache_miss()
    network[0].bias.data[0] += 1
    assert is_cache_miss()
    network[0].register_forward_hook(lambda module, inputs, output: 2 * output)
    assert is_cache_miss()
