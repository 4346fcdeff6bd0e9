import numpy as np
import pytest

import fmc
from fmc import learn

FEATURES = np.array([[9.0, 5], [11, 5], [-7, 5], [7, 5]])
GROUPS = np.array(["b", "b", "a", "a"])


@pytest.mark.parametrize(
    ("scale", "expected"), [(False, [-0.2, 0.2, -1.4, 1.4]), (True, [-1, 1, -1, 1])]
)
def test_standard_deviation_is_pooled_or_per_group(scale, expected):
    standardized = learn.Normalizer.fit(FEATURES, GROUPS, scale)(FEATURES, GROUPS)
    np.testing.assert_allclose(standardized, np.c_[expected, np.zeros(4)])


def test_unknown_group_is_rejected():
    with pytest.raises(fmc.InputError, match=r"one of \['a', 'b'\]"):
        learn.Normalizer.fit(FEATURES, GROUPS)(FEATURES, np.full(4, "c"))
