import numpy as np

from fmc import learn


def test_orientation_recovers_an_affine_transformation_of_the_output():
    features = np.random.default_rng(0).normal(size=(50, 2))
    probe = learn.Probe(learn.Normalizer.fit(features), np.ones(2), 0.5, True, gain=2, offset=1)
    returns = 7 - 3 * probe(features)
    np.testing.assert_allclose(probe.oriented(features, returns)(features), returns, atol=1e-9)
