import threading

import numpy as np
from gymnasium.utils import EzPickle

import fmc
from fmc.envs.gymnasium.copying import copy_env
from tests.envs.helpers import LineEnv


def test_copy_replaces_log_files_and_locks(tmp_path):
    class LoggingEnv(LineEnv):
        def step(self, action):
            with self.lock:
                print(action, file=self.log, flush=True)
            return super().step(action)

    env = LoggingEnv()
    env.lock = threading.Lock()
    with (tmp_path / "log").open("w") as env.log:
        assert fmc.plan(env, horizon=20, budget=2000, rng=0).score == 210
    assert (tmp_path / "log").read_text() == ""


def test_rebuilt_copy_keeps_modified_values_and_array_views():
    class ViewEnv(LineEnv, EzPickle):
        def __init__(self):
            EzPickle.__init__(self)
            self.buffer = np.zeros(3)
            self.view = self.buffer[:1]

    env = ViewEnv()
    env.buffer += 1
    copy = copy_env(env)
    copy.buffer += 1
    assert copy.view == 2
    assert env.view == 1
