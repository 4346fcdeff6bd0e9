"""Wall-clock measurements for the benchmark scripts."""

from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter
from unittest.mock import patch

import numpy as np

import fmc


@dataclass
class CallTimer:
    """The total time spent in a patched function."""

    seconds: float = 0.0


def time_call(function, *args, **kwargs):
    """Call `function`, and return the elapsed seconds and its result."""
    start_time = perf_counter()
    result = function(*args, **kwargs)
    return perf_counter() - start_time, result


def measure_seconds(function, *args, **kwargs):
    """Call `function`, and return the elapsed seconds."""
    return time_call(function, *args, **kwargs)[0]


@contextmanager
def instrument_function(owner, name):
    """Patch the function `name` of a class or module, and yield a `CallTimer` of its calls.

    A fraction of one run, unlike a difference between two runs, is not distorted when the
    machine's speed changes.
    """
    function = getattr(owner, name)
    timer = CallTimer()

    def call_and_time(*args, **kwargs):
        start_time = perf_counter()
        result = function(*args, **kwargs)
        timer.seconds += perf_counter() - start_time
        return result

    with patch.object(owner, name, call_and_time):
        yield timer


def plan_with_timeline(env, **plan_arguments):
    """Return the episode of `fmc.plan`, and `(simulated, seconds)` after each search step."""
    timeline = []
    episode = fmc.plan(
        env,
        callback=lambda progress: timeline.append((progress.simulated, progress.seconds)),
        **plan_arguments,
    )
    return episode, timeline


def compute_step_rate(timeline, start_index=0):
    """Return the simulator steps per second between `timeline[start_index]` and its last entry."""
    step_count, seconds = np.subtract(timeline[-1], timeline[start_index])
    return step_count / seconds


def measure_frame_seconds(episode, repetition_count, frame_limit=None):
    """Return the seconds per `ale.act` call over the first `frame_limit` actions of `episode`."""
    ale = fmc.envs.Atari(episode.env_id, episode.seed).ale
    action_set = ale.getMinimalActionSet()
    actions = [action_set[action] for action in episode.actions[:frame_limit]]
    initial_state = ale.cloneState()
    act = ale.act
    start_time = perf_counter()
    for _ in range(repetition_count):
        ale.restoreState(initial_state)
        for action in actions:
            act(action)
    return (perf_counter() - start_time) / (repetition_count * len(actions))
