from gymnasium.wrappers import TimeLimit

from fmc.envs.gymnasium.replay import replay_actions
from tests.envs.helpers import LineEnv


def test_reset_is_yielded_before_each_action():
    env = LineEnv()
    steps = [(step.state[0], step.score, step.done) for step in replay_actions(env, 7, [1, 1, 0])]
    assert steps == [(0, 0, False), (1, 1, False), (2, 3, False), (1, 4, False)]
    assert env.np_random_seed == 7


def test_no_action_is_read_after_the_episode_ends():
    actions = iter([1, 1, 0])
    steps = replay_actions(TimeLimit(LineEnv(), 2), 0, actions)
    assert [step.done for step in steps] == [False, False, True]
    assert list(actions) == [0]


def test_atari_score_is_corrected_for_rollover():
    class AtariEnv(LineEnv):
        def compute_reward(self):
            return {1: 9_990, 2: -9_970}[self.position]

    assert [step.score for step in replay_actions(AtariEnv(), 0, [1, 1])] == [0, 9_990, 10_020]
