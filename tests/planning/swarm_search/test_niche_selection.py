import numpy as np

import fmc
from fmc.planning.swarm_search.niche_selection import ScoreNormalizer, apportion_offspring


def count_offspring(fitness, observations, total, limits=99, exponent=1.0):
    limits = np.broadcast_to(limits, len(fitness)).copy()
    observations = np.array(observations, np.uint8)
    ancestors = apportion_offspring(
        np.array(fitness, float), observations, limits, total, 0, exponent
    )
    return np.bincount(ancestors, minlength=len(fitness)).tolist()


def test_distinct_walkers_receive_the_sainte_lague_apportionment():
    # The highest quotients v / (2s + 1) are 100, 80, 33.3, 30, 26.7, 20, 20 and 16.
    # D'Hondt's method would give [4, 3, 1, 0].
    assert count_offspring([100, 80, 30, 20], np.eye(4), 8) == [3, 3, 1, 1]
    assert count_offspring([6, 3, 1], np.eye(3), 10) == [6, 3, 1]
    assert count_offspring([1] * 5, np.eye(5), 5) == [1] * 5


def test_identical_walkers_share_one_niche():
    assert count_offspring([1, 1, 1, 1], [[0, 0], [0, 0], [0, 0], [1, 1]], 10)[3] == 5


def test_first_walker_survives_and_offspring_limits_hold():
    assert count_offspring([1e-9, 5, 1], np.eye(3), 6, limits=[9, 2, 9]) == [1, 2, 3]
    assert count_offspring([1, 1], np.eye(2), 10, limits=2) == [2, 2]


def test_sharing_exponent_of_zero_is_greedy():
    assert count_offspring([6, 3, 1], np.eye(3), 10, exponent=0.0) == [10, 0, 0]


def test_normalizer_attenuates_gaps_that_are_smaller_than_earlier_ones():
    normalizer = ScoreNormalizer()
    scores = np.array([0.0, 1.0])
    mask = np.ones(2, bool)
    normalizer.normalize_scores(1000 * scores, mask)
    assert 0 < np.ptp(normalizer.normalize_scores(scores, mask)) < 0.01
    assert np.ptp(fmc.relativize(scores)) > 1
