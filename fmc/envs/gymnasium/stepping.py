"""The inner loop of `Gym`: restore each state, apply its actions, and save the result."""

import gc
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np

from fmc.envs.atari.scoring import MIN_ROLLOVER_LOSS, ScoreRule
from fmc.envs.gymnasium.snapshots import Snapshots
from fmc.envs.spaces import make_object_array
from fmc.utils.types import Array
from fmc.walkers import Transition


def step_batch(
    snapshots: Snapshots,
    encode_observations: Callable[[list[Any]], Array],
    score_rule: ScoreRule,
    states: Array,
    action_sequences: Iterable[Iterable[Any]],
    trace: list[Any] | None,
) -> Transition:
    """Apply one sequence of native actions to each state, stopping at the end of the episode.

    Args:
        snapshots: The strategy that holds the environment.
        encode_observations: Converts a list of observations, or of Atari RAM arrays, to rows.
        score_rule: Corrects an Atari reward for the rollover of the score counter.
        states: `(batch,)` snapshots.
        action_sequences: At least one action for each state.
        trace: If given, it receives the observation of every step.

    Returns:
        The batch's transition. The reward is NaN where the physics diverged.
    """
    # Local names save an attribute lookup per step.
    restore_state = snapshots.restore_state
    step = snapshots.env.step
    save_successor = snapshots.save_successor
    pop_instability = snapshots.engine.pop_instability
    ale = snapshots.engine.ale
    rows = []
    with snapshots.engine.suppress_warnings(), _pause_garbage_collector():
        for state, actions in zip(states, action_sequences, strict=True):
            restore_state(state)
            initial_lives = ale.lives() if ale else 0
            total_reward = 0.0
            step_count = 0
            for action in actions:
                observation, reward, dead, truncated, _ = step(action)
                reward = float(reward)
                if reward <= -MIN_ROLLOVER_LOSS and snapshots.engine.pop_large_loss():
                    # A snapshot has no raw score. Before a rollover it is about equal to the loss.
                    reward = score_rule(reward, -reward)
                total_reward += reward
                step_count += 1
                if trace is not None:
                    trace.append(ale.getRAM() if ale else _copy_observation(observation))
                if dead or truncated:
                    break
            done = dead or truncated
            if ale:
                observation = ale.getRAM()
                dead = dead or ale.lives() < initial_lives
            else:
                observation = _copy_observation(observation)
            if pop_instability():
                total_reward = math.nan
            successor = save_successor(state, action, step_count)
            rows.append((successor, observation, total_reward, dead, done, step_count))
    successors, observations, rewards, dead_flags, done_flags, step_counts = zip(*rows, strict=True)
    return Transition(
        make_object_array(successors),
        encode_observations(list(observations)),
        np.array(rewards),
        np.array(dead_flags, bool),
        np.array(done_flags, bool),
        np.array(step_counts),
    )


def _copy_observation(observation: Any) -> Any:
    """Copy an observation, because some simulators reuse one buffer."""
    return observation.copy() if type(observation) is np.ndarray else deepcopy(observation)


@contextmanager
def _pause_garbage_collector() -> Iterator[None]:
    """Snapshots allocate many small containers, which would trigger useless collections."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
