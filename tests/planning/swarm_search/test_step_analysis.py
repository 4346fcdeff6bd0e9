import numpy as np
import pytest

import fmc
from fmc.planning.swarm_search.ram_statistics import RamStatistics
from fmc.planning.swarm_search.step_analysis import StepAnalyzer
from tests.planning.simulators import Line, make_scalar_walkers


def analyze_siblings(states, scores, dead, duplicate_pruning=True):
    swarm = fmc.Swarm(Line().simulator, len(states), rng=0)
    previous = swarm.walkers
    swarm.step()
    moved = make_scalar_walkers(states, scores, nodes=swarm.moved.nodes, dead=np.array(dead, bool))
    analyzer = StepAnalyzer(swarm.tree, swarm.spec, duplicate_pruning)
    return analyzer.analyze_step(previous, moved), analyzer


@pytest.mark.parametrize(("is_enabled", "expected"), [(True, [1, 3, 4]), (False, [0, 1, 3, 4])])
def test_pruning_keeps_the_best_living_walker_of_each_state(is_enabled, expected):
    analysis, _ = analyze_siblings([7, 7, 8, 8, 9], [1, 2, 5, 4, 0], [0, 0, 1, 0, 0], is_enabled)
    assert np.flatnonzero(analysis.distinct_mask).tolist() == expected


@pytest.mark.parametrize(
    ("states", "scores", "expected"),
    [([7, 7], [1, 1], 1), ([7, 8], [1, 1], 0), ([7, 7], [1, 2], 0)],
)
def test_step_is_inert_if_all_siblings_are_equal(states, scores, expected):
    _, analyzer = analyze_siblings(states, scores, [0, 0])
    assert analyzer.inert_step_count == expected


def test_ram_statistics_identify_the_byte_that_mirrors_the_input():
    statistics = RamStatistics(3)  # a position, a clock and the last action
    actions = np.array([0, 1])
    for time in range(40):
        before = np.array([[2 * time, time, 0]] * 2, np.uint8)
        after = (before + np.array([[0, 1, 0], [1, 1, 1]])).astype(np.uint8)
        statistics.record_pairs(before, after, after[::-1], actions)
    assert statistics.input_mirror_mask.tolist() == [False, False, True]
    assert statistics.controlled_counts.tolist() == [80, 0, 80]
    assert statistics.small_change_counts.tolist() == [40, 80, 40]
