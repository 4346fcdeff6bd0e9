import numpy as np
import pytest

import fmc
from fmc import learn


@pytest.mark.parametrize(("share", "expected_count"), [(0.25, 2), (0.01, 1), (0.99, 7)])
def test_split_keeps_units_intact_and_both_sets_non_empty(share, expected_count):
    mask = learn.held_out(np.arange(8).repeat(5), share, rng=0).reshape(8, 5)
    assert mask.all(axis=1).sum() == mask.any(axis=1).sum() == expected_count


def test_single_unit_is_rejected():
    with pytest.raises(fmc.InputError, match="at least 2"):
        learn.held_out(np.zeros(5))
