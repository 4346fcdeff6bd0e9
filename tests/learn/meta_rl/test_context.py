import numpy as np
import pytest

import fmc
from fmc import learn

CONTEXT = learn.Context(np.array([[2.0], [1.0], [0.0]]), np.array([1, 0, 1]), np.array([0, 3.0, 0]))


def test_sorted_context_does_not_depend_on_the_row_order():
    np.testing.assert_equal(CONTEXT.take([1, 2, 0]).sorted(), CONTEXT.take([2, 0, 1]))
    np.testing.assert_equal(CONTEXT.sorted(), CONTEXT.take([2, 0, 1]))


def test_joining_an_empty_context_keeps_integer_actions():
    joined = learn.Context.empty(1, ()).joined(CONTEXT)
    np.testing.assert_array_equal(joined.actions, CONTEXT.actions, strict=True)


def test_non_finite_values_are_rejected_on_load(tmp_path):
    CONTEXT._replace(rewards=np.full(3, np.nan)).save(tmp_path / "context.npz")
    with pytest.raises(fmc.InputError, match="NaN or infinity"):
        learn.Context.load(tmp_path / "context.npz")
