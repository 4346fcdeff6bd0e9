import numpy as np
import pytest

from tests.learn.helpers import create_dropout_network

pytestmark = pytest.mark.requires("torch")


def test_leaf_layers_exclude_unused_modules():
    from fmc.learn.probing.layer_hooks import find_leaf_layers

    network = create_dropout_network()
    network.forward = lambda inputs: network[3](network[0](inputs))
    assert find_leaf_layers(network, np.zeros((2, 4))) == ["0", "3"]


def test_wide_output_is_average_pooled():
    from torch import nn

    from fmc.learn.probing.layer_hooks import hook_layer

    with hook_layer(nn.Identity(), "") as extract_features:
        features = extract_features(np.arange(4096.0).reshape(1, 64, 64))
    np.testing.assert_array_equal(features, [np.arange(0.5, 4096, 2)])
