import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fmc import kernels
from tests.engine_helpers import relativize_reference

EMPTY = np.empty(0)


@pytest.mark.parametrize("exponent", [0.0, 0.5, 1.0, 2.0, 3.0])
def test_relativize_applies_exponent(exponent):
    values = np.random.default_rng(0).normal(size=20)
    expected = relativize_reference(values) ** exponent
    np.testing.assert_allclose(kernels.relativize(values, exponent), expected)


def test_non_finite_z_scores_are_one_beyond_finite_range():
    z_scores = kernels.compute_z_scores(np.array([3, 5, np.inf, -np.inf, np.nan]))
    np.testing.assert_allclose(z_scores, [-1, 1, 2, -2, -2])


def test_reward_scores_multiply_objectives():
    rewards = np.random.default_rng(0).normal(size=(50, 2))
    expected = relativize_reference(rewards[:, 0]) ** 2 * relativize_reference(rewards[:, 1]) ** 0.5
    np.testing.assert_allclose(kernels.compute_reward_scores(rewards, np.array([2, 0.5])), expected)


def test_companions_are_uniform_over_living_walkers():
    dead = np.array([True, False, True, False])
    assert kernels.draw_companions(dead, np.array([0, 0.49, 0.5, 0.99])).tolist() == [1, 1, 3, 3]
    assert kernels.draw_companions(np.ones(3, bool), np.zeros(3)).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("weights", "expected_must_clone", "expected_elite"),
    [
        ([1.0, 1, 0], [True, False, True], 1),
        ([1.0, 0, 0], [True, False, False], 2),  # a veto of every living walker is ignored
        ([], [True, False, False], 2),
    ],
)
def test_dead_and_vetoed_walkers_must_clone(weights, expected_must_clone, expected_elite):
    dead = np.array([True, False, False])
    _, must_clone, elite_index = kernels.compute_virtual_rewards(
        np.ones(3), np.ones(3), np.array(weights), dead, np.array([9.0, 1, 2])
    )
    assert must_clone.tolist() == expected_must_clone
    assert elite_index == expected_elite


@given(arrays(float, st.integers(1, 30)), st.data(), st.booleans())
def test_cloning_never_copies_dead_walker(rewards, data, has_elite):
    count = len(rewards)
    distances = data.draw(arrays(float, count))
    dead = data.draw(arrays(bool, count))
    weights = data.draw(arrays(float, count, elements=st.floats(0, 10)))
    scores = kernels.compute_virtual_rewards(
        kernels.relativize(rewards, 1.0),
        kernels.relativize(distances, 1.0),
        weights,
        dead,
        rewards if has_elite else EMPTY,
    )
    uniforms = np.random.default_rng(count).random((2, count))
    sources, probabilities, _ = kernels.draw_clone_sources(*scores, uniforms)
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    if dead.all():
        assert (sources == np.arange(count)).all()
    else:
        assert not dead[sources].any()


@pytest.mark.parametrize(
    ("scores", "expected"),
    [([9, 1, 2, 2], 2), ([9, np.nan, -np.inf, np.nan], 2), ([9, np.nan, np.nan, np.nan], -1)],
)
def test_best_index_skips_excluded_and_nan(scores, expected):
    assert kernels.find_best_index(np.array(scores, float), np.arange(4) == 0) == expected


def test_group_by_key_returns_first_indices_and_ranks():
    first_indices, ranks = kernels.group_by_key(np.array([7, 3, 7, 7, 3, 1]))
    assert first_indices.tolist() == [0, 1, 0, 0, 1, 5]
    assert ranks.tolist() == [0, 0, 1, 2, 1, 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [(b"", 0xCBF29CE484222325), (b"a", 0xAF63DC4C8601EC8C), (b"foobar", 0x85944171F73967E8)],
)
def test_row_hash_matches_fnv_1a_test_vectors(text, expected):
    """Checkpoints store these hashes, so a change requires a new format version."""
    rows = np.array([list(text)], np.uint8)
    assert kernels.hash_rows(rows).view(np.uint64).tolist() == [expected]


def test_row_hash_reads_bytes_of_any_dtype_and_layout():
    rows = np.asfortranarray([[1.5, -2], [0, 7]])
    assert kernels.hash_rows(rows).tolist() == [6390158787603242944, -8664723676241977559]
    assert kernels.hash_rows(rows[:0]).shape == (0,)


def test_efficiency_matches_formula():
    r = np.array([0.1, 0.2, 0.7])
    d = np.array([0.5, 0.3, 0.2])
    expected = np.prod(2 - r**r) / np.prod(2 - d**r)
    assert kernels.compute_efficiency(3 * r, d) == pytest.approx(expected)
    assert kernels.compute_efficiency(r, 2 * r) == pytest.approx(1)


def test_admission_probabilities_match_formula():
    probabilities = kernels.compute_admission_probabilities(
        np.array([1.0, 1, 8]), np.array([1.0, 3]), np.array([1, 0])
    )
    rival_scores = 2 - np.array([0.25, 0.75]) ** 0.1
    injected_scores = 2 - np.array([0.75, 0.25]) ** 0.8
    np.testing.assert_allclose(probabilities, np.sqrt(injected_scores / rival_scores - 1))
