import numpy as np
import pytest

import fmc
from fmc.critics import Value
from tests.engine_helpers import make_walkers


def test_estimate_is_added_unless_episode_terminated():
    walkers = make_walkers(
        [[10], [20], [30]], [1, 2, 3], dead=[False, False, True], done=[False, True, True]
    )
    critic = Value(lambda observations: observations, exponent=2)
    assert critic.returns(walkers).tolist() == [11, 22, 3]
    np.testing.assert_allclose(critic(walkers), fmc.relativize([11, 22, 3]) ** 2)


def test_wrong_shape_is_rejected():
    with pytest.raises(fmc.InputError, match=r"shape \(3, 2\), not \(3,\)"):
        Value(lambda observations: observations)(make_walkers(np.zeros((3, 2))))
