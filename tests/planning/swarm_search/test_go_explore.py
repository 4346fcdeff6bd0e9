import numpy as np
import pytest

from fmc.budget import SimulationBudget
from fmc.planning.swarm_search.cell_archive import CellArchive
from fmc.planning.swarm_search.go_explore import STAGNATION_MOVES, ExplorationStep, GoExplore
from tests.planning.simulators import make_scalar_walkers

POPULATION = make_scalar_walkers([0.0, 1.0], [5, 5])


@pytest.fixture
def budget():
    return SimulationBudget()


@pytest.fixture
def go_explore(budget):
    archive = CellArchive(lambda observations: observations, POPULATION.take([0]))
    return GoExplore(archive, budget, 1, False, np.random.default_rng(0))


def start_exploration(go_explore, budget):
    budget.charge_steps(STAGNATION_MOVES)
    assert not go_explore.record_play(POPULATION, False, 1)
    budget.charge_steps(1)
    assert go_explore.record_play(POPULATION, False, 1)
    assert len(go_explore.start_exploration(POPULATION, 6)) == 6


def test_failed_exploration_resumes_play_and_doubles_the_next_budget(go_explore, budget):
    for exploration_budget in (STAGNATION_MOVES, 2 * STAGNATION_MOVES):
        start_exploration(go_explore, budget)
        budget.charge_steps(exploration_budget)
        assert isinstance(go_explore.continue_exploration(POPULATION, True, 1), ExplorationStep)
        budget.charge_steps(1)
        assert go_explore.continue_exploration(POPULATION, True, 1) == (POPULATION, False)
        assert go_explore.suspended is None


def test_new_best_score_ends_the_exploration(go_explore, budget):
    start_exploration(go_explore, budget)
    end = go_explore.continue_exploration(make_scalar_walkers([2.0, 3.0], [5, 6]), True, 1)
    assert end.has_improved
    assert end.walkers.scores.tolist() == [6]
