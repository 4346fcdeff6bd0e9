import numpy as np
import pytest

import fmc
from fmc.viz.dashboard.metrics import (
    HISTORY_LENGTH,
    MAX_BEST_SCORE_POINTS,
    Metrics,
    Units,
    compute_histogram,
)


def test_history_is_bounded_and_best_curve_spans_the_whole_search(plane):
    swarm = fmc.Swarm(plane, 4, rng=0)
    metrics = Metrics(swarm, Units(score_sign=-1))
    for _ in range(700):
        last_step = swarm.step()
        metrics.record_step()
    data = metrics.compute_chart_data()
    [(costs, values)] = data["best"]
    assert MAX_BEST_SCORE_POINTS // 2 <= len(costs) <= MAX_BEST_SCORE_POINTS + 1
    assert costs[[0, -1]].tolist() == [4, 2800]
    assert values[-1] == -swarm.best_score
    _, (steps, cloned_fractions), _ = data["shares"]
    assert steps.tolist() == list(range(701 - HISTORY_LENGTH, 701))
    assert cloned_fractions[-1] == last_step.cloned


@pytest.mark.parametrize(
    ("values", "expected_count"),
    [([], 0), ([0, 0], 2), ([1e20, 1e20], 2), ([1, 2, np.nan, -np.inf, 1e308, -1e308], 2)],
)
def test_histogram_counts_finite_values_in_bins_of_positive_width(values, expected_count):
    [(left_edges, _, right_edges, counts)] = compute_histogram(np.array(values, float))
    assert counts.sum() == expected_count
    assert (right_edges > left_edges).all()
