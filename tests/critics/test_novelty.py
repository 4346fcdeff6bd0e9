import numpy as np
import pytest

import fmc
from fmc.critics import Novelty
from tests.engine_helpers import make_walkers


def test_integer_weights_match_decayed_counts():
    novelty = Novelty(decay=0.5)
    novelty(make_walkers([[0, 0], [0, 0], [1, 0], [1, 0]]))
    weights = novelty(make_walkers([[0, 0], [0, 0], [1, 0], [2, 1]]))
    # Each walker adds 1/4 to the count of each of its values.
    counts = np.array([[0.75, 1.25], [0.75, 1.25], [0.5, 1.25], [0.25, 0.25]])
    np.testing.assert_allclose(weights, fmc.relativize((counts**-0.5).sum(axis=1)))


def test_unseen_byte_value_has_highest_weight():
    novelty = Novelty()
    observations = np.zeros((4, 3), np.uint8)
    novelty(make_walkers(observations))
    observations[2, 1] = 9
    assert novelty(make_walkers(observations)).argmax() == 2


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_real_values_are_binned_at_any_scale(scale):
    weights = Novelty()(make_walkers(scale * np.array([[0], [0.001], [0.002], [1]])))
    assert weights[0] == weights[1] == weights[2] < weights[3]


def test_non_finite_observations_give_finite_weights():
    assert np.isfinite(Novelty()(make_walkers([[np.nan], [np.inf], [-np.inf], [0]]))).all()
