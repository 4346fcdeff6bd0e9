import numpy as np
import pytest

from fmc.behavior.weights import compute_entropy, compute_state_distribution, compute_weights


def create_members(*episodes):
    return [np.array(bin_indices)[:, None] for bin_indices in episodes]


def test_member_contributes_its_weight_regardless_of_length():
    distribution = compute_state_distribution(create_members([0] * 9, [1]), np.array([0.5, 0.5]))
    assert compute_entropy(distribution) == pytest.approx(np.log(2))


@pytest.mark.parametrize(
    ("weighting", "expected"),
    [
        ("uniform", np.full(3, 1 / 3)),
        ("geometric", np.array([0.81, 0.9, 1]) / 2.71),
        # The members share no bin, so the optimum is proportional to their bin counts.
        ("corrective", np.array([1, 2, 3]) / 6),
    ],
)
def test_weights_match_closed_form(weighting, expected):
    members = create_members([0, 0], [1, 2], [3, 4, 5])
    np.testing.assert_allclose(compute_weights(members, weighting), expected)


def test_corrective_weighting_drops_a_dominated_member():
    weights = compute_weights(create_members([0], [0, 1, 2], [3]), "corrective")
    np.testing.assert_allclose(weights, [0, 0.75, 0.25], atol=0.01)
