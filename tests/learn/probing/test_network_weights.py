import numpy as np
import pytest

import fmc
from tests.learn.helpers import create_dropout_network

pytestmark = pytest.mark.requires("torch")


def test_only_a_matching_state_dict_is_loaded(tmp_path):
    import torch

    from fmc.learn.probing.network_weights import load_weights

    source = create_dropout_network()
    target = create_dropout_network()
    path = tmp_path / "weights.pt"
    for contents, message in [(source, "not a plain"), (source[0].state_dict(), "do not match")]:
        torch.save(contents, path)
        with pytest.raises(fmc.InputError, match=message):
            load_weights(target, path)
    torch.save(source.state_dict(), path)
    load_weights(target, path)
    assert target[0].weight.equal(source[0].weight)


def test_untrained_copy_reinitializes_layers_and_permutes_other_parameters():
    import torch

    from fmc.learn.probing.network_weights import create_untrained_copy

    network = create_dropout_network()
    network[0].weight.data.fill_(9)
    network.scales = torch.nn.Parameter(torch.arange(20.0))
    rng_state = torch.get_rng_state()
    untrained = create_untrained_copy(network, np.random.default_rng(0))
    assert untrained[0].weight.max() < 1 < network[0].weight.min()
    assert untrained.scales.tolist() != sorted(untrained.scales.tolist()) == list(range(20))
    assert rng_state.equal(torch.get_rng_state())
