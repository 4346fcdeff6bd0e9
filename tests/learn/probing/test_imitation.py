import numpy as np
import pytest
from gymnasium.spaces import Discrete

import fmc
from fmc import learn

pytestmark = pytest.mark.requires("torch")


@pytest.mark.parametrize(
    ("shape", "feature_count"),
    [((10, 10), 100), ((210, 160, 3), 48 * 40), ((84, 84), 48 * 40), ((6, 84, 84), 4 * 22 * 22)],
)
def test_only_large_images_are_pooled(shape, feature_count):
    network = learn.Imitator(feature_count, 4, 3)
    assert learn.activations(network, "output", np.zeros((2, *shape))).shape == (2, 3)


def test_non_finite_observations_are_rejected():
    zeros = np.zeros(2, int)
    recording = learn.Recording(np.full((2, 3), np.nan), zeros, zeros, zeros, Discrete(2))
    with pytest.raises(fmc.InputError, match="NaN or infinity"):
        learn.imitate(recording)
