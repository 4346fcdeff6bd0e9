import numpy as np
import pytest

import fmc
from fmc import learn

pytestmark = pytest.mark.requires("torch")


@pytest.fixture
def recording():
    """Return steps whose reward is the absolute value of the first feature."""
    observations = np.random.default_rng(0).normal(size=(400, 6))
    rewards = abs(observations[:, 0])
    return learn.Recording(observations, np.zeros(400), rewards, np.arange(8).repeat(50), None)


@pytest.fixture
def network():
    """Return a network whose ReLU layer makes the reward of `recording` linear."""
    from torch import nn

    network = nn.Sequential(nn.Linear(6, 2, bias=False), nn.ReLU())
    network[0].weight.data.zero_()
    network[0].weight.data[0, 0] = 1
    network[0].weight.data[1, 0] = -1
    return network


def test_informative_layer_outperforms_the_other_layer_and_the_controls(recording, network):
    fractions = []
    survey = learn.probe_layers(recording, network, gamma=0, rng=0, callback=fractions.append)
    assert (survey.training_steps, survey.held_out_steps) == (300, 100)
    assert survey.best.layer == "1"
    assert survey.best.quality["r2"] > 0.99
    assert sorted(finding.quality["r2"] for finding in survey.findings)[-2] < 0.5
    assert fractions == [0.2, 0.4, 0.6, 0.8, 1]


def test_sides_add_a_contrast_probe_per_feature_source(recording, network):
    sides = learn.Sides(np.negative)
    rows = learn.probe_layers(recording, network, ["1", "1"], sides=sides, rng=0).rows()
    sources = [["observations", "none"], ["1", "trained"], ["1", "untrained"]]
    expected = [[kind, *source] for kind in ("ridge", "contrast") for source in sources]
    assert rows[0] == ["probe", "layer", "network", "r2"]
    assert [row[:3] for row in rows[1:]] == expected


def test_network_must_be_a_module(recording):
    with pytest.raises(fmc.InputError, match=r"network must be a torch\.nn\.Module"):
        learn.probe_layers(recording, np.negative)
