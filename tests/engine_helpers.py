"""Builders, assertions and users' parts that the tests of the engine and its storage share."""

import json
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import fmc
from fmc.selection import Ancestors

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures"


def run_steps(swarm, step_count):
    return list(islice(swarm, step_count))


def make_walkers(observations, rewards=None, **columns):
    """Return walkers whose states are `observations`, with `columns` replacing the defaults."""
    observations = np.asarray(observations)
    rewards = np.zeros(len(observations)) if rewards is None else np.array(rewards, float)
    walkers = fmc.Walkers.at(fmc.Transition(observations, observations, rewards))
    return replace(walkers, **{name: np.asarray(column) for name, column in columns.items()})


def relativize_reference(values):
    """The relativize function of Hernández Cerezo and Duran Ballester (2018), in plain NumPy."""
    if values.std() == 0:
        return np.ones(len(values))
    z = (values - values.mean()) / values.std()
    return np.where(z <= 0, np.exp(z), 1 + np.log1p(np.abs(z)))


def stop_after(step_count):
    counter = count(1)
    return lambda progress: next(counter) >= step_count


def list_file_names(directory):
    return sorted(path.name for path in directory.iterdir())


def assert_episodes_equal(actual, expected):
    assert actual.score == expected.score
    assert actual.simulated == expected.simulated
    assert actual.algorithm == expected.algorithm
    assert actual.actions.tolist() == expected.actions.tolist()


def assert_resumes_identically(make_arguments, path):
    """Check that a plan that is interrupted twice, and then repeated, equals one that is not."""

    def run_plan(**options):
        return fmc.plan(rng=1, **make_arguments(), **options)

    reports = []
    expected = run_plan(callback=reports.append)
    interval = len(reports) // 3
    for report in (reports[interval - 1], reports[2 * interval - 1]):
        partial = run_plan(checkpoint=path, callback=stop_after(interval))
        assert partial.simulated == report.simulated < expected.simulated
        assert_episodes_equal(fmc.Episode.load(path), partial)
    for _ in range(2):
        assert_episodes_equal(run_plan(checkpoint=path), expected)
    assert list_file_names(path.parent) == [path.name]


def assert_file_rejected(read_file, path, reason):
    """Check that `read_file()` raises an error that names `path`, and leaves the file unchanged."""
    original = path.read_bytes()
    with pytest.raises(fmc.InputError, match=f"{path.name}.*{reason}"):
        read_file()
    assert path.read_bytes() == original


def read_raw_archive(path):
    """Return the header and the arrays of a stored file, with no validation or migration."""
    with np.load(path) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header").tobytes()), arrays


def write_raw_archive(path, header, arrays, save=np.savez):
    with path.open("wb") as file:
        save(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def iterate_key_removals(node):
    """Remove each key of each stored object or record in turn, and yield it while it is absent."""
    match node:
        case {"object": dict(attributes)}:
            for key in list(attributes):
                value = attributes.pop(key)
                yield key
                attributes[key] = value
        case {"record": {"dict": items}}:
            for index in range(len(items)):
                item = items.pop(index)
                yield item[0]
                items.insert(index, item)
            return
    if isinstance(node, dict | list):
        for child in list(node.values() if isinstance(node, dict) else node):
            yield from iterate_key_removals(child)


def iterate_objects(node):
    """Yield the attributes of each stored object that has any."""
    if isinstance(node, dict) and node.get("object"):
        yield node["object"]
    if isinstance(node, dict | list):
        for child in list(node.values() if isinstance(node, dict) else node):
            yield from iterate_objects(child)


class AnnealedResampling:
    """A user's selection rule whose choices depend on its own state."""

    def __init__(self):
        self.call_count = 0

    def select_ancestors(self, candidates, rng):
        self.call_count += 1
        weights = candidates.virtual_rewards ** (1 + self.call_count / 5)
        return Ancestors(rng.choice(len(weights), len(weights), p=weights / weights.sum()))


class RamGame:
    """A game with RAM-like observations, action repeats, sparse rewards and delayed deaths.

    The bytes are x, y, a clock, a death timer, the room and the death count. Reaching a corner
    earns 100 points. Some positions earn one point at clock 200, and start the death timer.
    """

    action_space = spaces.Discrete(5)
    holds = (4, 8)
    directions = ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))

    def reset(self):
        states = np.array([[100, 100, 0, 0, 0, 0]], np.uint8)
        return fmc.Transition(states, states, np.zeros(1))

    def step(self, states, actions, repeats):
        moves = zip(states.tolist(), actions.tolist(), repeats.tolist(), strict=True)
        results = [self.apply_move(*move) for move in moves]
        states, rewards, dead, steps = map(np.array, zip(*results, strict=True))
        states = states.astype(np.uint8)
        return fmc.Transition(states, states, rewards, dead, None, steps)

    def apply_move(self, state, action, repeat):
        x, y, clock, timer, room, death_count = state
        dx, dy = self.directions[action]
        reward = 0.0
        for step in range(1, repeat + 1):
            clock = (clock + 1) % 256
            if timer > 60:
                return [100, 100, clock, 0, room, death_count + 1], reward, True, step
            if timer:
                timer += 1
                continue
            x = min(max(x + dx, 20), 180)
            y = min(max(y + dy, 20), 180)
            if abs(x - 100) > 70 and abs(y - 100) > 40:
                x = 100
                y = 100
                room += 1
                reward += 100
            elif clock == 200 and (x + y) % 8 < 3:
                timer = 1
                reward += 1
        return [x, y, clock, timer, room, death_count], reward, False, repeat


class LinearBody:
    """Ten continuous features, which is enough for iCEM's outlier penalty to apply."""

    action_space = spaces.Box(-1, 1, (2,))

    def reset(self):
        return fmc.Transition(np.zeros((1, 10)), np.zeros((1, 10)), np.zeros(1))

    def step(self, states, actions, repeats):
        states = 0.9 * np.roll(states, 2, axis=1) + np.tile(actions, 5) * np.linspace(0.1, 1, 10)
        return fmc.Transition(states, states, states[:, 0] - states[:, 5] ** 2)


class Ring:
    """Seven states in a cycle. Entering state 3 earns a point, and every step a tenth of one."""

    action_space = spaces.Discrete(2)

    def reset(self):
        return fmc.Transition(np.zeros((1, 1), int), np.zeros((1, 1), int), np.zeros(1))

    def step(self, states, actions, repeats):
        states = (states + (2 * actions[:, None] - 1) * repeats[:, None]) % 7
        return fmc.Transition(states, states, np.where(states[:, 0] == 3, 1.1, 0.1))
