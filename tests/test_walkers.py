from dataclasses import replace

import numpy as np

from fmc import Transition, Walkers
from fmc.walkers import fill_defaults
from tests.engine_helpers import make_walkers


def test_fill_defaults_keeps_given_fields():
    states = np.zeros((2, 1))
    transition = Transition(states, states, np.zeros(2), done=np.array([True, False]))
    filled = fill_defaults(transition, np.array([3, 4]))
    assert filled.dead.tolist() == [False, False]
    assert filled.done.tolist() == [True, False]
    assert filled.steps.tolist() == [3, 4]


def test_take_gathers_every_column():
    flags = [False, True]
    columns = dict(times=[0, 1], nodes=[0, 1], dead=flags, done=flags, actions=[0, 1])
    taken = make_walkers([[0], [1]], [0, 1], **columns).take([1, 1, 0])
    for name in ("states", "observations", "cum_rewards", *columns):
        assert getattr(taken, name).ravel().tolist() == [1, 1, 0], name


def test_replaced_leaves_original_unchanged():
    walkers = make_walkers([[0], [1], [2]], [0, 1, 2])
    replaced = walkers.replaced(np.array([2, 0]), make_walkers([[8], [9]], [8, 9]))
    assert replaced.scores.tolist() == [9, 1, 8]
    assert walkers.scores.tolist() == [0, 1, 2]


def test_join_keeps_only_common_origin_and_complete_actions():
    walkers = replace(make_walkers([[0]], actions=[1]), origin=5)
    assert Walkers.join([walkers, walkers]).origin == 5
    assert Walkers.join([walkers, walkers]).actions.tolist() == [1, 1]
    mixed = Walkers.join([walkers, make_walkers([[0]])])
    assert mixed.origin == 0
    assert mixed.actions is None


def test_derived_columns_without_selection():
    walkers = make_walkers(
        [[0]] * 3, [[1, 9], [2, 8], [3, 7]], dead=[True, False, False], done=[False, True, False]
    )
    assert walkers.scores.tolist() == [1, 2, 3]
    assert walkers.running.tolist() == [False, False, True]
    assert walkers.distances.tolist() == walkers.clone_probs.tolist() == [0, 0, 0]
    assert repr(walkers) == "<3 walkers: 1 dead, 1 done; scores [1., 2., 3.]>"
