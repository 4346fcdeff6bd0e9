import numpy as np

from fmc import Simulator, Swarm


def test_clones_sample_legal_actions_without_replacement():
    simulator = Simulator(lambda state, action: (state, 0, False), 3, lambda state: range(state))
    walkers = Swarm(simulator, 6, rng=0).walkers
    actions, repeat_count = simulator.policy(walkers, np.random.default_rng(0))
    assert sorted(actions) == [0, 0, 1, 1, 2, 2]
    assert repeat_count == 1
