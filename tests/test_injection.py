import numpy as np
import pytest

from fmc import InputError, Memory, Swarm, Transition
from fmc.injection import sort_worst_first
from tests.engine_helpers import make_walkers, run_steps


def make_transition(x, reward):
    position = np.array([[x, 0.0]])
    return Transition(position, position, np.array([reward], float))


def test_dead_walkers_sort_first_and_nan_is_lowest_score():
    walkers = make_walkers([[0]] * 4, [2, 9, np.nan, 1], dead=[False, True, False, False])
    assert sort_worst_first(walkers).tolist() == [1, 2, 3, 0]


def test_new_best_state_always_enters_as_root(plane):
    for seed in range(20):
        swarm = Swarm(plane, 16, rng=seed)
        run_steps(swarm, 3)
        assert swarm.inject(make_transition(50, swarm.best_score + 1e-9)) == 1
        assert (swarm.walkers.observations[:, 0] == 50).any()
        assert not swarm.path().from_start


def test_tournament_usually_rejects_low_score(plane):
    admitted_count = 0
    for seed in range(30):
        swarm = Swarm(plane, 16, rng=seed)
        run_steps(swarm, 10)
        admitted_count += swarm.inject(make_transition(-50, -50))
    assert admitted_count < 15


def test_forced_injection_replaces_worst_walker(plane):
    swarm = Swarm(plane, 16, rng=0)
    run_steps(swarm, 10)
    worst_index = swarm.walkers.scores.argmin()
    assert swarm.inject(make_transition(-60, -60), force=True) == 1
    assert swarm.walkers.states[worst_index, 0] == swarm.walkers.cum_rewards[worst_index] == -60
    assert swarm.step().alive == 1


def test_forced_injection_of_oversized_batch_keeps_best(plane):
    swarm = Swarm(plane, 2, rng=0)
    assert swarm.inject(make_walkers(np.zeros((3, 2)), [5, 1, 9]), force=True) == 2
    assert sorted(swarm.walkers.scores) == [5, 9]
    assert swarm.memories == []


def test_wrong_shape_is_rejected(plane):
    with pytest.raises(InputError, match=r"states have shape \(1, 3\), not \(1, 2\)"):
        Swarm(plane).inject(make_walkers(np.zeros((1, 3))))


def test_walker_from_memory_keeps_ancestry_after_pruning(plane):
    swarm = Swarm(plane, 64, rng=0)
    run_steps(swarm, 3)
    early = swarm.best
    swarm.memories.append(Memory(early=early))
    run_steps(swarm, 200)
    swarm.inject(early, force=True)
    [index] = np.flatnonzero(swarm.walkers.times == early.times[0])
    np.testing.assert_allclose(swarm.path(swarm.walkers, index).actions.sum(0), early.states[0])


@pytest.mark.parametrize("method", ["inject", "restart"])
@pytest.mark.parametrize("step_count", [1, 300, 1000])
def test_unretained_walkers_never_get_wrong_path(plane, method, step_count):
    swarm = Swarm(plane, 16, rng=0)
    run_steps(swarm, 3)
    early = swarm.walkers
    run_steps(swarm, step_count)
    if method == "inject":
        swarm.inject(early, force=True)
    else:
        swarm.restart(early)
    paths = [swarm.path(swarm.walkers, index) for index in range(16)]
    for path, position in zip(paths, swarm.walkers.states, strict=True):
        assert not path.from_start or np.allclose(path.actions.sum(axis=0), position)
    assert all(path.from_start for path in paths) == (step_count == 1)


def test_walkers_of_another_swarm_start_new_roots(plane):
    swarm = Swarm(plane, 8, rng=0)
    other = Swarm(plane, 8, rng=0)
    swarm.step()
    other.step()
    with pytest.raises(InputError, match="another swarm's"):
        swarm.path(other.walkers)
    swarm.inject(other.walkers, force=True)
    assert not any(swarm.path(swarm.walkers, index).from_start for index in range(8))
