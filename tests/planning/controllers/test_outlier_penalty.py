import numpy as np

from fmc.planning.controllers.outlier_penalty import OutlierPenalty


def test_score_is_the_excess_z_score_of_the_varying_features():
    penalty = OutlierPenalty()
    penalty.update_statistics(np.array([[-1.0, 7], [1, 7]]))
    deviation = np.sqrt(1.5)  # the variance, plus a floor of one half of it
    scores = penalty.compute_outlier_score(np.array([[deviation, 7], [-4 * deviation, 100]]))
    np.testing.assert_allclose(scores, [0, 2.5])
