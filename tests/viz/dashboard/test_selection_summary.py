import numpy as np
import pytest

import fmc
from fmc.viz.dashboard.selection_summary import summarize_selection
from tests.viz.dashboard.rules import FixedSelection, step_with_restart


def test_pairwise_cloning_matches_the_next_population(plane):
    swarm = fmc.Swarm(plane, 32, rng=0)
    step = swarm.step()
    summary = summarize_selection(swarm.moved)
    assert summary.cloned_fraction == step.cloned > 0
    np.testing.assert_array_equal(
        swarm.walkers.nodes[summary.replaced], swarm.moved.nodes[summary.replacements]
    )
    lost_nodes = set(swarm.moved.nodes) - set(swarm.walkers.nodes)
    assert set(swarm.moved.nodes[summary.discarded]) == lost_nodes


@pytest.mark.parametrize(
    ("sources", "rivals", "discarded", "cloned_fraction"),
    [
        ([3, 2, 1, 0], None, [], 0),
        ([1, 3], None, [0, 2], 0),
        ([2, 2, 2, 0, 0], None, [1, 3], 3 / 5),
        ([1, 1], np.ones(4, int), [0, 2, 3], 1 / 2),
    ],
)
def test_resampling_has_no_replacement_pairs(plane, sources, rivals, discarded, cloned_fraction):
    swarm = fmc.Swarm(plane, 4, selection=FixedSelection(sources, rivals), elite=False, rng=0)
    swarm.step()
    summary = summarize_selection(swarm.moved)
    assert len(summary.replaced) == len(summary.replacements) == 0
    assert summary.discarded.tolist() == discarded
    assert summary.cloned_fraction == cloned_fraction


def test_restart_discards_all_walkers_and_clones_none(plane):
    swarm = fmc.Swarm(plane, 4, rng=0)
    step_with_restart(swarm)
    summary = summarize_selection(swarm.moved)
    assert summary.discarded.tolist() == [0, 1, 2, 3]
    assert summary.cloned_fraction == 0
