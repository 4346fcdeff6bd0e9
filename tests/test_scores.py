import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fmc
from tests.engine_helpers import relativize_reference


@pytest.mark.parametrize("count", [1, 2, 7, 1000])
def test_relativize_matches_formula(count):
    values = np.random.default_rng(count).normal(size=count)
    np.testing.assert_allclose(fmc.relativize(values.tolist()), relativize_reference(values))


@pytest.mark.parametrize(("scale", "offset"), [(1e200, 0), (1e-200, 0), (1, 1e15), (2e307, 0)])
def test_relativize_is_invariant_to_scale_and_offset(scale, offset):
    values = np.array([-8.0, 1, 2, 8])
    expected = relativize_reference(values)
    np.testing.assert_allclose(fmc.relativize(values * scale + offset), expected)


@given(arrays(float, st.integers(1, 30)))
def test_relativize_is_finite_positive_and_monotonic(values):
    scores = fmc.relativize(values)
    assert (np.isfinite(scores) & (scores > 0)).all()
    order = np.argsort(np.where(np.isnan(values), -np.inf, values))
    assert (np.diff(scores[order]) >= 0).all()


def test_relativize_maps_equal_values_to_one():
    assert (fmc.relativize(np.full(5, 0.1)) == 1).all()


def test_relativize_does_not_underflow_for_outlier():
    assert fmc.relativize(np.r_[-1.0, np.zeros(1_000_000)])[0] > 0


def test_relativize_rejects_matrix():
    with pytest.raises(fmc.InputError, match=r"not \(2, 2\)"):
        fmc.relativize(np.eye(2))
