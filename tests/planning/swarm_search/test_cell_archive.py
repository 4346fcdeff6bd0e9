import numpy as np
import pytest

import fmc
from fmc import InputError
from fmc.planning.swarm_search import cell_archive
from fmc.planning.swarm_search.cell_archive import CellArchive
from tests.planning.simulators import make_scalar_walkers


@pytest.fixture
def archive():
    return CellArchive(lambda observations: observations, make_scalar_walkers([0.0]))


def test_cell_keeps_the_highest_score_and_then_the_earliest_walker(archive, monkeypatch):
    monkeypatch.setattr(cell_archive, "MAX_CELLS", 3)
    walkers = make_scalar_walkers(
        [0.1, 0.2, 1.5, 1.6, np.nan], [1, 2, 1, 1, 9], times=[1, 9, 5, 4, 0]
    )
    assert archive.add_walkers(walkers).tolist() == [False, True, False, True, False]
    archive.add_walkers(make_scalar_walkers([5.0, 6.0], [3, 4]))
    assert sorted(archive.walkers.scores) == [2, 3, 4]


def test_higher_score_resets_the_visit_count(archive):
    archive.add_walkers(make_scalar_walkers([0.0] * 5))
    assert archive.visit_counts.tolist() == [5]
    archive.add_walkers(make_scalar_walkers([0.0], [1]))
    assert archive.visit_counts.tolist() == [1]


def test_sampling_weight_decreases_with_the_score_rank_and_the_visits(archive):
    archive.add_walkers(make_scalar_walkers([0.0, 1, 2, 2, 2, 2], [1, 0, 1, 1, 1, 1]))
    sampled = archive.sample_walkers(20_000, np.random.default_rng(0))
    frequencies = np.bincount(sampled.observations[:, 0].astype(int)) / 20_000
    weights = np.array([1, 2, 4]) ** -1.5
    np.testing.assert_allclose(frequencies, weights / weights.sum(), atol=0.01)


@pytest.mark.parametrize(
    ("cells", "message"),
    [(lambda o: [1], "one row for each"), (lambda o: ["a"] * len(o), "numbers"), (3, "function")],
)
def test_invalid_cell_function_is_refused(plane, cells, message):
    with pytest.raises(InputError, match=message):
        fmc.plan(plane, budget=5, cells=cells, rng=0)
