import numpy as np
import pytest

import fmc
from fmc.planning.swarm_search.snapshot_history import SnapshotHistory
from tests.environments import Plane


@pytest.fixture(scope="module")
def swarm():
    """A swarm of one walker, whose first memory holds that walker at each step up to 300."""
    swarm = fmc.Swarm(Plane(), 1, rng=0)
    swarm.memories.append(fmc.Memory())
    for time in range(1, 301):
        swarm.step()
        swarm.memories[0][time] = swarm.walkers
    return swarm


def replay_and_fail(history, swarm, time):
    """Add the snapshots before `time`, fail there, and return the number of steps backtracked."""
    for step in range(max(history.snapshots, default=0) + 1, time):
        history.add_snapshot(swarm.memories[0][step])
    return time - history.pop_retry_walkers(swarm.memories[0][time], swarm.start).times[0]


def test_backoff_grows_exponentially_with_repeated_failures(swarm):
    history = SnapshotHistory(swarm.tree, action_repeat=1)
    distances = np.array([replay_and_fail(history, swarm, 300) for _ in range(8)])
    backoffs = 3 * 1.6 ** np.arange(8)
    assert (backoffs <= distances).all()
    assert (distances <= 1.5 * backoffs).all()


def test_distant_failure_starts_from_the_base_backoff(swarm):
    history = SnapshotHistory(swarm.tree, action_repeat=1)
    assert [replay_and_fail(history, swarm, time) for time in (20, 20, 40)] == [3, 5, 3]


def test_backoff_beyond_the_oldest_snapshot_returns_the_start(swarm):
    assert replay_and_fail(SnapshotHistory(swarm.tree, action_repeat=1), swarm, 2) == 2


def test_old_snapshots_are_thinned(swarm):
    history = SnapshotHistory(swarm.tree, action_repeat=1)
    for walkers in swarm.memories[0].values():
        history.add_snapshot(walkers)
    assert len(history.snapshots) < 60
    assert list(history.snapshots)[-10:] == list(range(291, 301))
