"""The result type, and the timers that several features share."""

import os
import shlex
import subprocess
import sys
from enum import StrEnum, auto
from functools import cache
from typing import NamedTuple

import ale_py
import gymnasium
from timing import instrument_function, measure_seconds

from fmc.envs import registry

gymnasium.register_envs(ale_py)

ATARI_ID = "ALE/Zaxxon-v5"
ATARI_KWARGS = {"frameskip": 1, "repeat_action_probability": 0.0}
PLOTTING_MODULE = "holoviews.plotting.bokeh"
WORKER_COUNT = 2
IMPORT_REPETITIONS = 3


class Size(StrEnum):
    """The scale of a measurement's input."""

    SMALL = auto()
    LARGE = auto()

    def select_value(self, small, large):
        return small if self is Size.SMALL else large


class Measurement(NamedTuple):
    """The time of one interface, and of its baseline: unavoidable work, or another library."""

    interface: str
    seconds: float
    baseline_seconds: float
    baseline_name: str


def time_python(*arguments, **environment_variables):
    """Return the seconds that a new Python process takes with `arguments`."""
    return measure_seconds(
        subprocess.run,
        [sys.executable, *arguments],
        check=True,
        stdout=subprocess.DEVNULL,
        env=os.environ | environment_variables,
    )


def time_command(command_line, **environment_variables):
    """Return the seconds that `fmc` takes with the arguments in `command_line`."""
    return time_python("-m", "fmc", *shlex.split(command_line), **environment_variables)


@cache
def time_imports(*modules):
    """Return the minimum seconds that a new Python process takes to import `modules`."""
    return min(time_python("-c", f"import {', '.join(modules)}") for _ in range(IMPORT_REPETITIONS))


@cache
def time_game_loading():
    """Return the seconds that Gymnasium takes to make and reset `ATARI_ID`."""
    return measure_seconds(lambda: registry.make_env(ATARI_ID, ATARI_KWARGS).reset(seed=0))


def instrument_simulator(env_id):
    """Return a context that yields a `CallTimer` of the unwrapped environment's `step`."""
    return instrument_function(type(gymnasium.make(env_id).unwrapped), "step")
