import numpy as np
import pytest

from fmc.replay import replay, replay_moves


def test_replay_accumulates_score_and_stops_when_done():
    def add_action(state, action):
        return state + action, 10 * action, state + action >= 3

    actions = iter([1, 2, 4])
    assert list(replay(add_action, 0, actions, score=5)) == [(1, 15, False), (3, 35, True)]
    assert list(actions) == [4]


def test_replay_moves_applies_repeats_and_starts_from_initial_reward(plane):
    start = plane.reset()._replace(rewards=np.array([100.0]))
    *_, last = replay_moves(plane, start, np.array([[1.0, 0], [-0.5, 1]]), np.array([3, 2]))
    assert last.state.states.tolist() == [[2, 2]]
    assert last.score.tolist() == [102]
    assert start.rewards.tolist() == [100]


@pytest.mark.parametrize(("stop_when_done", "expected_count"), [(True, 2), (False, 3)])
def test_replay_moves_can_continue_after_done(corridor, stop_when_done, expected_count):
    actions = np.ones(3, int)
    steps = replay_moves(corridor, corridor.reset(), actions, np.full(3, 20), stop_when_done)
    assert len(list(steps)) == expected_count
