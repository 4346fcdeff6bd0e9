import numpy as np
import pytest
from gymnasium import spaces

import fmc
from fmc.policies import (
    Branching,
    Continuous,
    Correlated,
    Discrete,
    Guided,
    Repeated,
    create_default_policy,
)
from tests.engine_helpers import make_walkers

COUNT = 20_000


def propose_moves(policy, count=COUNT, **columns):
    return policy(make_walkers(np.zeros((count, 1)), **columns), np.random.default_rng(0))


def assert_frequencies(values, expected):
    frequencies = {value: (values == value).mean() for value in np.unique(values).tolist()}
    assert frequencies == pytest.approx(expected, abs=0.015)


def test_discrete_is_uniform():
    actions, _ = propose_moves(Discrete(4, start=-1))
    assert_frequencies(actions, dict.fromkeys([-1, 0, 1, 2], 0.25))


def test_branching_samples_without_replacement_among_copies(corridor):
    policy = Branching(fmc.Swarm(corridor).tree, 4, start=1)
    actions, _ = propose_moves(policy, 12, nodes=[5, 6, 6] * 4)
    assert sorted(actions[::3]) == [1, 2, 3, 4]
    assert sorted(actions) == sorted([1, 2, 3, 4] * 3)


def test_branching_weighs_last_action_and_history(corridor):
    tree = fmc.Swarm(corridor).tree
    ones = np.ones(COUNT, int)
    nodes = tree.add_nodes(np.zeros(COUNT, int), np.zeros(COUNT, int), ones)
    policy = Branching(tree, 3, repeat_probability=0.07, history_probability=0.9)
    actions, _ = propose_moves(policy, nodes=nodes, actions=ones)
    weights = 0.01 + np.array([0.9 * 0.03, 0.07, 0])  # the newest move has history weight 0.03
    assert_frequencies(actions, dict(enumerate(weights / weights.sum())))


def test_continuous_replaces_infinite_bounds():
    actions, _ = propose_moves(Continuous([3, -np.inf, 1, -np.inf], [4, -1, np.inf, np.inf]))
    np.testing.assert_allclose(actions.min(axis=0), [3, -3, 1, -2], atol=0.01)
    np.testing.assert_allclose(actions.max(axis=0), [4, -1, 3, 2], atol=0.01)


def test_continuous_integers_include_both_bounds():
    actions, _ = propose_moves(Continuous([0, 0], [1, 3], np.array([False, True])))
    assert actions[:, 0].max() < 1
    assert_frequencies(actions[:, 1], dict.fromkeys([0, 1, 2, 3], 0.25))


def test_correlated_depends_on_previous_action():
    policy = Correlated([-1, 0], [1, 1], np.array([False, True]))
    actions, _ = propose_moves(policy, actions=np.tile([0.3, 1], (COUNT, 1)))
    # The mean correlation is 2/3, and clipping to the bounds lowers the mean slightly.
    assert actions[:, 0].mean() == pytest.approx(0.19, abs=0.02)
    assert np.abs(actions[:, 0]).max() == 1
    assert_frequencies(actions[:, 1], {0: 0.25, 1: 0.75})


def test_guided_explores_except_in_first_copy():
    policy = Guided(lambda observations: np.full(len(observations), 7), Discrete(1), explore=0.3)
    actions, _ = propose_moves(policy, 2 * COUNT, nodes=np.arange(COUNT).repeat(2))
    assert (actions[::2] == 7).all()
    assert_frequencies(actions[1::2], {0: 0.3, 7: 0.7})


def test_guided_rejects_wrong_action_shape():
    with pytest.raises(fmc.InputError, match=r"shape \(3,\), not \(5,\)"):
        propose_moves(Guided(lambda observations: np.zeros(3), Discrete(2)), 5)


def test_unshared_repeats_are_uniform():
    _, repeats = propose_moves(Repeated(Discrete(2), 2, 3, shared=False))
    assert_frequencies(repeats, {2: 0.5, 3: 0.5})


def test_shared_repeat_is_scaled_and_scale_decays():
    policy = Repeated(Discrete(2), 4, 4, repeat_scale=2)
    _, repeat = propose_moves(policy, 3)
    assert repeat == 8
    assert 1 < policy.repeat_scale < 2


def test_default_policy_matches_action_space():
    box = spaces.Box(0, 1, (2,))
    assert create_default_policy(spaces.Discrete(3, start=2)) == Discrete(3, 2)
    assert type(create_default_policy(box)) is Continuous
    assert type(create_default_policy(box, correlated=True)) is Correlated
    with pytest.raises(fmc.InputError, match="pass policy="):
        create_default_policy(None)
