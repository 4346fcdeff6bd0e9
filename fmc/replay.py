"""The loop that applies recorded actions to a simulator, for verification and restoration."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fmc.protocols import Environment
from fmc.utils.types import Array
from fmc.walkers import Transition


class ReplayStep[State](NamedTuple):
    """The state after one action, the sum of the rewards so far, and whether the episode ended."""

    state: State
    score: Any
    done: bool


def replay[State, Action](
    step: Callable[[State, Action], tuple[State, Any, bool]],
    start: State,
    actions: Iterable[Action],
    score: Any = 0.0,
) -> Iterator[ReplayStep[State]]:
    """Apply `step(state, action) -> (state, reward, done)` until the actions or the episode end."""
    state = start
    for action in actions:
        state, reward, done = step(state, action)
        score = score + reward
        yield ReplayStep(state, score, done)
        if done:
            return


def replay_moves(
    environment: Environment,
    start: Transition,
    actions: Array,
    repeats: Array,
    stop_when_done: bool = True,
) -> Iterator[ReplayStep[Transition]]:
    """Replay the moves of one path from `start`, a batch of one whose rewards begin the score."""

    def apply_move(previous: Transition, index: int) -> tuple[Transition, Array, bool]:
        move = slice(index, index + 1)
        outcome = environment.step(previous.states, actions[move], repeats[move])
        return outcome, outcome.rewards, stop_when_done and bool(np.any(outcome.done))

    return replay(apply_move, start, range(len(repeats)), start.rewards)
