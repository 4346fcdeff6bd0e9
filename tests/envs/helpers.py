"""Gymnasium environments and assertions that the environment tests share."""

import random

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from fmc.envs.registry import load_atari

# ruff: noqa: NPY002


class LineEnv(gymnasium.Env):
    """Action 0 moves left and action 1 moves right. The reward is the position."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Box(-99, 99, (1,), float)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        self.mutable_attribute = []
        return np.zeros(1), {}

    def step(self, action):
        self.position += 2 * int(action) - 1
        return np.array([float(self.position)]), self.compute_reward(), False, False, {}

    def compute_reward(self):
        return float(self.position)


class GlobalRngEnv(LineEnv):
    """Adds reward noise from the global generator of `library`: "numpy" or "python"."""

    def __init__(self, library, seeds_on_reset=True):
        self.library = library
        self.seeds_on_reset = seeds_on_reset

    def reset(self, seed=None, options=None):
        if self.seeds_on_reset:
            np.random.seed(seed)
            random.seed(seed)
        return super().reset(seed)

    def compute_reward(self):
        return self.position + (np.random.rand() if self.library == "numpy" else random.random())


class LargeTableEnv(LineEnv):
    """Scales the reward by an entry of a large array, which it increments at `write_position`."""

    def __init__(self, write_position=None, table_size=5_000):
        self.write_position = write_position
        self.table_size = table_size

    def reset(self, seed=None, options=None):
        self.table = np.ones(self.table_size)
        return super().reset(seed)

    def compute_reward(self):
        if self.position == self.write_position:
            self.increment_table()
        return self.table[0] * self.position

    def increment_table(self):
        self.table[0] += 1


class UncheckedWriteEnv(LargeTableEnv):
    """Writes with `np.add.at`, which ignores the array's read-only flag."""

    def increment_table(self):
        np.add.at(self.table, 0, 1)


class HiddenStateEnv(gymnasium.Env):
    """Has an aliased array that changes in place, a set, and an attribute that `step` creates."""

    observation_space = spaces.Box(-99, 99, (1,), float)
    action_space = spaces.Discrete(3, start=-1)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.position = np.zeros(1)
        self.visited = set()
        self.aliases = {"position": self.position}
        vars(self).pop("is_unlocked", None)
        return self.position, {}

    def step(self, action):
        self.aliases["position"] += action
        cell = int(self.position[0])
        reward = 0.0 if cell in self.visited else 1.0
        if "is_unlocked" in vars(self):
            reward += 5
        self.visited.add(cell)
        if cell == -9:
            self.is_unlocked = True
        return self.position, reward, False, False, {}


def save_hidden_state(env):
    names = ("position", "aliases", "visited", "is_unlocked")
    return {name: value for name, value in vars(env).items() if name in names}


def restore_hidden_state(env, state):
    vars(env).pop("is_unlocked", None)
    vars(env).update(state)


def make_wrapped_pendulum():
    env = wrappers.NormalizeReward(wrappers.NormalizeObservation(gymnasium.make("Pendulum-v1")))
    return wrappers.RecordEpisodeStatistics(wrappers.FrameStackObservation(env, 3))


def make_wrapped_pong():
    load_atari()
    env = gymnasium.make("ALE/Pong-v5", repeat_action_probability=0)
    return wrappers.FrameStackObservation(env, 2)


def step_walker(environment, states, action, repeat_count=1):
    return environment.step(states, np.array([action]), np.array([repeat_count]))


def compute_replay_score(episode, env=None):
    """Return the episode's score in plain Gymnasium."""
    env = env or gymnasium.make(episode.env_id, **episode.env_kwargs)
    env.reset(seed=episode.seed)
    return sum(env.step(action)[1] for action in episode.actions)


def assert_outcomes_equal(actual, expected):
    """Compare every field of two transitions except their states."""
    for actual_field, expected_field in zip(actual[1:], expected[1:], strict=True):
        np.testing.assert_array_equal(actual_field, expected_field, strict=True)


class LateRandomEnv(gymnasium.Env):
    """The reward is the action, plus noise from the generator `source` from step 61."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Discrete(1000)

    def __init__(self, source, seeds_global_rng=False):
        self.source = source
        self.seeds_global_rng = seeds_global_rng

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        if self.source == "attribute":
            self.rng = np.random.default_rng(seed)
        if self.seeds_global_rng:
            np.random.seed(seed)
            random.seed(seed)
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return self.time, action + self.draw_noise(), False, False, {}

    def draw_noise(self):
        if self.source == "always_drawn":
            noise = self.np_random.random()
            return noise if self.time > 60 else 0.0
        if self.time <= 60:
            return 0.0
        if self.source == "attribute":
            return self.rng.random()
        return {"np_random": self.np_random, "numpy": np.random, "python": random}[
            self.source
        ].random()
