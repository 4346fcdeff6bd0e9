import numpy as np
import pytest

from fmc import InputError
from fmc.optimize.search_space import SearchSpace

SPACE = SearchSpace([(0, 10), (4, 4), (1e-4, 1), (1, 4)], None, [0, 0, 0, 1], [0, 0, 1, 0])


def test_decode_inverts_encode():
    xs = np.array([[2.5, 4, 1e-2, 3]])
    np.testing.assert_allclose(SPACE.encode(xs), [[-0.25, 0, 0.125]], atol=1e-15)
    np.testing.assert_allclose(SPACE.decode(SPACE.encode(xs)), xs)


def test_samples_are_uniform_over_the_integers():
    integers = SPACE.decode(SPACE.sample(4000, np.random.default_rng(0)))[:, 3].astype(int)
    np.testing.assert_allclose(np.bincount(integers), [0, 1000, 1000, 1000, 1000], rtol=0.1)


def test_jacobian_matches_finite_differences():
    x, shifted = SPACE.decode(np.array([[0.1] * 3, [0.1 + 1e-8] * 3]))
    expected = (shifted - x)[[0, 2]] / 1e-8
    np.testing.assert_allclose(SPACE.compute_jacobian(x)[:2], expected, rtol=1e-5)


def test_start_is_clipped_to_the_bounds():
    space = SearchSpace([(0, 1), (2, None), (3, 3)], [9, -1, 0])
    assert space.decode(space.start[None]).tolist() == [[1, 2, 3]]


def test_one_pair_of_bounds_applies_to_every_variable():
    space = SearchSpace([(0, 1)], [0.1, 0.2, 0.3])
    assert space.x_low.tolist() == [0, 0, 0] and space.x_high.tolist() == [1, 1, 1]


@pytest.mark.parametrize("log_scale", [False, True])
def test_start_decodes_exactly(log_scale):
    x0 = np.random.default_rng(0).uniform(0.01, 7, 50)
    space = SearchSpace([(0.003, 7.1)], x0, log_scale=log_scale)
    np.testing.assert_array_equal(space.decode(space.start[None])[0], x0)


def test_rescaled_space_decodes_to_the_same_values():
    origin = np.array([0.1, -0.2, 0.125])
    scales = np.array([1e-3, 0.1, 1])
    rescaled = SPACE.rescale_coordinates(origin, scales)
    points = rescaled.sample(20, np.random.default_rng(0))
    np.testing.assert_allclose(rescaled.decode(points), SPACE.decode(origin + scales * points))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x0": "ab"}, "x0 .* 'ab'"),
        ({"x0": [1, [2]]}, r"x0 .* \[1, \[2\]\]"),
        ({"x0": [1j]}, "x0 .*1j"),
        ({"bounds": 3}, "bounds 3"),
        ({"x0": [1, 2], "integrality": [1, [0]]}, r"integrality .* \[1, \[0\]\]"),
        ({"x0": [1, 2], "log_scale": "yes"}, "log_scale .* 'yes'"),
    ],
)
def test_invalid_argument_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        SearchSpace(**arguments)
