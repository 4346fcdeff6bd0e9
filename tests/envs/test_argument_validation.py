import numpy as np
import pytest

import fmc
from fmc.envs import Atari, Gym, Tallied
from tests.envs.helpers import LineEnv


def step(state, action):
    return state + 1, float(action), False


SIMULATOR = fmc.Simulator(step, 0, 2)
EPISODE = fmc.Episode(0.0, np.zeros(1, int), 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fmc.Simulator("step", 0, 2), "step .*'step'"),
        (lambda: fmc.Simulator(step, 0, 2.5), "actions .*2.5"),
        (lambda: fmc.Simulator(step, 0, 2, batched="no"), "batched .*'no'"),
        (lambda: fmc.Simulator(step, 0, 2, observe=3), "observe .*3"),
        (lambda: Gym(3), "env .*3"),
        (lambda: Gym(LineEnv(), seed=-1), "seed .*-1"),
        (lambda: Gym(LineEnv(), save=1, restore=2), "save .*1"),
        (lambda: Gym(LineEnv(), in_place="no"), "in_place .*'no'"),
        (lambda: Atari("CartPole-v1"), "env_id .*CartPole"),
        (lambda: Atari("Pong", seed=0.5), "seed .*0.5"),
        (lambda: Atari("Pong", autofire="no"), "autofire .*'no'"),
        (lambda: Atari("Pong", frameskip=0), "frameskip .*0"),
        (lambda: Tallied(LineEnv(), abs), "environment .*LineEnv"),
        (lambda: Tallied(SIMULATOR, 3), "tally .*3"),
        (lambda: Tallied(SIMULATOR, np.ravel), r"tally .*\(1,\)"),
        (lambda: fmc.check_environment(SIMULATOR, steps=0), "steps .*0"),
        (lambda: fmc.plan(SIMULATOR, cells=3), "cells"),
        (lambda: fmc.plan(SIMULATOR, checkpoint=3), "checkpoint .*3"),
        (lambda: fmc.plan(SIMULATOR, workers=0), "workers .*0"),
        (lambda: fmc.plan(SIMULATOR, islands=2, workers=-1), "workers .*-1"),
        (lambda: fmc.Planner(LineEnv(), model="CartPole"), "model .*'CartPole'"),
        (lambda: fmc.Planner(SIMULATOR, seconds=True), "seconds .*True"),
        (lambda: EPISODE.replay("CartPole"), "env .*'CartPole'"),
        (lambda: EPISODE.replay(LineEnv(), render_mode="human"), "render_mode"),
        (lambda: EPISODE.verify(0), "env .*0"),
        (lambda: EPISODE.confirm("1"), "replayed_score .*'1'"),
        (lambda: EPISODE.save(3), "path .*3"),
        (lambda: EPISODE.save("unused.npz", overwrite="no"), "overwrite .*'no'"),
        (lambda: fmc.Episode.load(None), "path .*None"),
    ],
)
def test_invalid_argument_is_named_with_its_value(call, message):
    with pytest.raises(fmc.InputError, match=message):
        call()
