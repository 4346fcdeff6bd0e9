import numpy as np

import fmc
from fmc.viz.dashboard.keyframes import KeyframeCache
from tests.environments import Corridor


def test_restored_walker_equals_the_original_and_keyframes_shorten_the_replay():
    swarm = fmc.Swarm(Corridor(), 1, rng=0)
    replay_environment = Corridor()
    cache = KeyframeCache(swarm, replay_environment, capacity=4)
    originals = [swarm.start]
    for _ in range(16):
        swarm.step()
        originals.append(swarm.walkers)
        cache.add_ancestor(swarm.moved, swarm.walkers)
    assert len(cache) == 4

    for original in originals:
        replay_environment.calls = 0
        restored = cache.restore_walker(original.nodes[0])
        assert replay_environment.calls <= 7
        np.testing.assert_array_equal(restored.states, original.states)
        assert restored.scores == original.scores
        assert restored.times == original.times
        assert restored.nodes == original.nodes
