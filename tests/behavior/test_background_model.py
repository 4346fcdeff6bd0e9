import numpy as np
from scipy import special, stats

from fmc.behavior.background_model import BackgroundModel

MODEL = BackgroundModel(
    center=np.array([1.0, -2.0]),
    scale=np.array([2.0, 0.5]),
    weights=np.array([0.3, 0.7]),
    means=np.array([[-1.0, 0.0], [1.0, 0.5]]),
    variances=np.array([[0.5, 1.0], [2.0, 0.3]]),
)


def test_statistics_match_posteriors_from_scipy():
    standardized = np.random.default_rng(0).normal(size=(5000, 2))  # more than one chunk
    log_densities = stats.norm.logpdf(standardized[:, None], MODEL.means, np.sqrt(MODEL.variances))
    expected = special.softmax(np.log(MODEL.weights) + log_densities.sum(axis=2), axis=1)
    counts, sums = MODEL.compute_statistics(standardized * MODEL.scale + MODEL.center)
    np.testing.assert_allclose(counts, expected.sum(axis=0))
    np.testing.assert_allclose(sums, expected.T @ standardized)


def test_adapted_mean_is_prior_at_count_0_and_midpoint_at_count_16():
    sums = np.array([[0.0, 0.0], [16 * 3.0, 16 * 1.5]])
    np.testing.assert_allclose(MODEL.adapt_means(np.array([0, 16]), sums), [[-1, 0], [2, 1]])
