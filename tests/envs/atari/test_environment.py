import pickle

import pytest

from fmc import InputError
from fmc.envs.atari.environment import Atari, State
from fmc.envs.spaces import make_object_array
from tests.envs.helpers import assert_outcomes_equal, step_walker

FIRE = 1
AUTOFIRE = 4


@pytest.fixture(scope="module")
def breakout():
    return Atari("Breakout", seed=2, autofire=True, max_episode_steps=5000)


def test_lost_life_is_dead_but_not_done(breakout):
    transition = step_walker(breakout, breakout.reset().states, FIRE, 2000)
    assert transition.dead[0]
    assert not transition.done[0]
    assert transition.steps[0] < 2000


def test_action_out_of_range_is_rejected(breakout):
    with pytest.raises(InputError, match="actions 0 to 4"):
        step_walker(breakout, breakout.reset().states, 5)


def test_autofire_alternates_press_and_release(breakout):
    assert breakout.presses(AUTOFIRE, 8) == [1, 1, 1, 0, 0, 0, 1, 1]
    assert breakout.presses(FIRE, 3) == [1, 1, 1]


def test_state_is_encoded_by_field_name(breakout):
    state = State(snapshot=b"data", pending_actions=(1, 2), raw_score=7)
    data = {"snapshot": b"data", "pending_actions": (1, 2), "raw_score": 7}
    assert breakout.encode_state(state) == data
    assert breakout.decode_state(dict(reversed(data.items()))) == state
    assert breakout.replay_costs(make_object_array([state])).tolist() == [2]


def test_pickled_copy_keeps_its_arguments_and_transitions(breakout):
    copy = pickle.loads(pickle.dumps(breakout))
    assert (copy.seed, copy.horizon, copy.action_space.n) == (2, 5000, 5)
    states = breakout.reset().states
    assert_outcomes_equal(
        step_walker(copy, states, AUTOFIRE, 40), step_walker(breakout, states, AUTOFIRE, 40)
    )


def test_score_counter_rollover_is_corrected():
    game = Atari("ALE/MsPacman-v5")
    for _ in range(100):
        game.ale.act(game.ale.getMinimalActionSet()[0])
    for address, digits in {0x78: 0x90, 0x79: 0x99, 0x7A: 0x99}.items():  # a score of 999,990
        game.ale.setRAM(address, digits)
    states = make_object_array([State(game.ale.cloneState().serialize(), (), 0)])
    assert 1_000_000 <= step_walker(game, states, 3, 300).rewards[0] < 1_000_200


@pytest.mark.parametrize("env_kwargs", [{"repeat_action_probability": 0.25}, {"frameskip": (2, 5)}])
def test_stochastic_settings_are_rejected(env_kwargs):
    with pytest.raises(InputError, match="sticky actions or a random frameskip"):
        Atari("Pong", **env_kwargs)
