"""A walker keeps its path only while its node has not been freed."""

import copy
from itertools import islice

import numpy as np
import pytest

import fmc


def make_swarm():
    """All walkers have one depth, and there are two actions, so unrelated nodes look alike."""
    simulator = fmc.Simulator(lambda x, a: (0.5 * x + a, a, False), 0.0, 2, batched=True)
    return fmc.Swarm(simulator, 500, rng=0)


def test_a_pruned_walker_never_gets_another_path():
    swarm = make_swarm()
    list(islice(swarm, 4))
    walkers = swarm.moved.take(np.arange(0, 500, 25))
    expected = [swarm.path(walkers, index).actions for index in range(len(walkers))]
    refusal_count = 0
    for _ in range(30):  # later nodes of the same depth reuse the indices
        swarm.restart(swarm.start.take([0] * 500))
        list(islice(swarm, 4))
        for index, actions in enumerate(expected):
            try:
                np.testing.assert_array_equal(swarm.path(walkers, index).actions, actions)
            except fmc.InputError:
                refusal_count += 1
    assert refusal_count > 300
    swarm.restart(walkers)
    assert not all(swarm.path(swarm.walkers, index).from_start for index in range(len(walkers)))


def test_joined_walkers_of_different_ages_keep_their_paths():
    swarm = make_swarm()
    swarm.memories.append(memory := fmc.Memory())
    expected = []
    for step in islice(swarm, 30):
        memory[step.number] = swarm.moved.take([0])
        expected.append(swarm.path(swarm.moved).actions.tolist())
    joined = fmc.Walkers.join(list(memory.values()))
    assert [swarm.path(joined, i).actions.tolist() for i in range(30)] == expected


def test_a_copy_of_a_swarm_does_not_take_later_walkers_for_its_own():
    swarm = make_swarm()
    swarm.step()
    duplicate = copy.deepcopy(swarm)
    duplicate.rng.random()
    assert duplicate.path(swarm.moved).from_start
    swarm.step()
    duplicate.step()
    with pytest.raises(fmc.InputError, match="another swarm's"):
        duplicate.path(swarm.moved)


def test_plan_refuses_an_injected_transition_at_once(plane):
    step_counts = []

    def inject_state(progress):
        step_counts.append(progress.played)
        progress.swarm.inject(plane.reset()._replace(rewards=np.full(1, 100.0)))

    with pytest.raises(fmc.InputError, match="must replay from the start"):
        fmc.plan(plane, horizon=50, rng=0, callback=inject_state)
    assert step_counts == [1]
