import numpy as np
import pytest
from scipy.optimize import approx_fprime

from fmc import learn
from fmc.learn.probing.contrast import compute_ccs_losses


@pytest.mark.parametrize("seed", range(3))
def test_planted_direction_is_found_only_after_removing_the_confounder(seed):
    rng = np.random.default_rng(seed)
    labels, confounder = rng.choice([-1, 1], (2, 2000))
    label_direction, confounder_direction = np.linalg.qr(rng.normal(size=(32, 2)))[0].T
    signal = np.outer(labels, label_direction) + 5 * np.outer(confounder, confounder_direction)
    first = signal + 0.3 * rng.normal(size=signal.shape)
    second = -signal + 0.3 * rng.normal(size=signal.shape)
    train = slice(1500)
    test = slice(1500, None)

    def compute_accuracy(groups):
        pair_groups = (groups[train], -groups[train])
        probe = learn.contrast_probe(first[train], second[train], pair_groups, rng=seed)
        probe = probe.oriented(first[train], labels[train], groups[train])
        return np.mean(np.sign(probe(first[test], groups[test])) == labels[test])

    assert compute_accuracy(confounder) >= 0.9
    assert compute_accuracy(np.zeros_like(confounder)) <= 0.65


def test_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    design_matrix = rng.normal(size=(20, 3))
    parameters = rng.normal(size=(3, 2))
    expected = approx_fprime(
        parameters.ravel(),
        lambda flat: compute_ccs_losses(design_matrix, flat.reshape(3, 2))[0].sum(),
        1e-4,
    )
    _, gradients = compute_ccs_losses(design_matrix, parameters)
    np.testing.assert_allclose(gradients.ravel(), expected, atol=2e-3)
