import numpy as np
import pytest

import fmc
from fmc import learn


@pytest.mark.parametrize("shape", [(200, 5), (10, 30)])
def test_weights_solve_the_normal_equations_with_a_penalty_per_row(shape):
    rng = np.random.default_rng(0)
    features = rng.normal(size=shape)
    returns = rng.normal(size=len(features))
    standardized = (features - features.mean(axis=0)) / features.std(axis=0)
    gram = standardized.T @ standardized + 0.1 * len(features) * np.eye(shape[1])
    expected = np.linalg.solve(gram, standardized.T @ returns)
    actual = learn.ridge_probe(features, returns, penalty=0.1).weights
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("scale", [False, True])
def test_group_offsets_and_constant_features_are_ignored(scale):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(2000, 3))
    groups = rng.integers(2, size=2000)
    features = np.c_[signal + 50 * groups[:, None], np.full(2000, 0.1)]
    returns = 3 + signal[:, 0]
    probe = learn.ridge_probe(features, returns, groups, scale=scale)
    features[:, 3] = 9
    np.testing.assert_allclose(probe(features, groups), returns, atol=0.15)
    with pytest.raises(fmc.InputError, match="groups"):
        probe(features)


@pytest.mark.parametrize(
    ("name", "value"), [("features", np.full((3, 3), np.inf)), ("returns", [1]), ("penalty", -1)]
)
def test_invalid_arguments_are_rejected(name, value):
    with pytest.raises(fmc.InputError, match=f"^{name} "):
        learn.ridge_probe(**{"features": np.eye(3), "returns": [1, 2, 3], name: value})
