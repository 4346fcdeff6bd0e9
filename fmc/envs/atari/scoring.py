"""Corrects Atari rewards for the rollover of a game's score counter."""

from collections.abc import Callable
from typing import Any

import gymnasium

type ScoreRule = Callable[[float, float], float]
"""Maps a reward, and the sum of the rewards before it, to the points earned."""

MIN_ROLLOVER_LOSS = 5_000
# Turmoil reports a bonus before its counter adds it, so a rollover can lose the whole range.
_TURMOIL_RANGE = 100_000
_GAMES_WITH_LARGE_PENALTIES = ("skiing",)  # missed gates cost up to 10,000 points in one step


def get_score_rule(env: gymnasium.Env[Any, Any]) -> ScoreRule:
    """Return the rollover correction for an Atari game, and the identity for anything else."""
    core = env.unwrapped
    is_atari = any(base.__name__ == "AtariEnv" for base in type(core).__mro__)  # no ale_py import
    if is_atari and vars(core).get("_game") not in _GAMES_WITH_LARGE_PENALTIES:
        return correct_rollover
    return lambda reward, raw_score: reward


def correct_rollover(reward: float, raw_score: float) -> float:
    """Return the points that a step earned.

    A counter that rolls over reports a loss of most of its range, which is a power of ten, and
    restarts near zero. The range follows from the loss: the raw score of Turmoil can exceed it.

    Args:
        reward: The reward that the emulator reported.
        raw_score: The sum of the rewards that it reported before.
    """
    if not MIN_ROLLOVER_LOSS <= -reward <= raw_score:
        return reward
    loss = int(-reward)
    counter_range = loss if loss == _TURMOIL_RANGE else 10 ** len(str(loss))
    has_rolled_over = raw_score + reward < counter_range / 2 <= -reward
    return reward + counter_range if has_rolled_over else reward
