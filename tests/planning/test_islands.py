import numpy as np

import fmc
from fmc.planning.islands import IslandSearch
from fmc.planning.options import EngineOptions
from fmc.planning.swarm_search.search import SwarmSearch
from fmc.spec import describe_environment


def test_leading_walkers_migrate_with_their_paths(plane):
    def make_search(velocity):
        def propose_actions(walkers, rng):
            return np.full((len(walkers), 2), velocity), 1

        options = EngineOptions(n_walkers=4, policy=propose_actions)
        return SwarmSearch(plane, describe_environment(plane), 400, 100, 0, options)

    islands = IslandSearch([make_search(1.0), make_search(0.25)], workers=1)
    list(islands)
    source, receiver = (search.get_result() for search in islands.searches)
    assert source.path.actions[:, 0].tolist() == [1] * 100
    assert receiver.path.actions[:, 0].tolist() == [1] * 64 + [0.25] * 36
    assert receiver.score == 73
    assert islands.get_result().score == 100
    assert islands.get_result().simulated == 800


def test_islands_share_the_budget(plane):
    episode = fmc.plan(plane, horizon=100, budget=1000, islands=3, rng=0)
    assert 900 < episode.simulated <= 1000
    assert len(episode.actions) == 100
