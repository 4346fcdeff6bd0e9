"""Loading a version 1 swarm or plan checkpoint drops no stored value.

The restored objects are encoded again, and both encodings are reduced to multisets of their arrays
and scalars. These must be equal, so the comparison does not use the migrations' tables of keys, and
it detects a dropped value even if that equals the default.
"""

import math
import shutil
from collections import Counter

import numpy as np
import pytest

import fmc
from fmc import swarm_state
from fmc.critics import Novelty
from fmc.planning.checkpoint import PlanCheckpoint
from fmc.planning.swarm_search.backtracking import BacktrackingPolicy
from fmc.storage.migrations import plan_checkpoint
from tests.compatibility import released_cases as cases
from tests.engine_helpers import read_raw_archive
from tests.environments import Plane

# Each entry is the end of a path of keys. References are stored without a value, so need no entry.
CALL_ARGUMENT_KEYS = (
    "owner.additions",
    "owner.hold",
    "trusting",
    "_reward_exponents",
    "critic._thrift",
    "_columns",
    "pace._replay_rate",
    "pace.budget",
    "pace._horizon",
    "pace.n_walkers",
    "pace.even_width",
    "pace.move_cost",
    "_setbacks._hold",
    "rewinder._hold",
    "expeditions._move_cost",
    "search._budget",
    "search._horizon",
    "_rollouts._stochastic",
    "_rollouts._replays",
    "_rollouts._longest",
    "_rollouts._box",
)
RECOMPUTED_KEYS = ("_clock", "critic.seen", "critic.hopeful", "critic.helpless")
REDUNDANT_KEYS = (
    "rewinder._times",  # the keys of the snapshots
    "visits._size",  # the number of entries
    "_rollouts._seen",  # the outlier penalty has summarized these observations
    "parts.critic",  # compared with the call, from the header's "problem"
)
NEW_KEYS = ("selection.rule", "visits.capacity", "parts.selection", "parts.critic")
KEYS_ABSENT_FROM_EARLIEST_LAYOUT = ("tree.mark", "origin")


class SearchRestored(Exception):
    """Ends `plan` before its first step."""


def iterate_values(node, block, states, path):
    """Yield the path and a hashable form of each array and scalar in tagged JSON."""

    def iterate_child(child, key=None):
        return iterate_values(child, block, states, path if key is None else f"{path}.{key}")

    def read_array(child):
        [(descriptor, shape, offset)] = child.values()
        return np.frombuffer(block, descriptor, math.prod(shape), offset)

    match node:
        case None:
            pass
        case {"array": _} if path.endswith((".numbers", ".state_indices")):
            for index in read_array(node):  # the numbering of the states is arbitrary
                yield from iterate_child(states[index], "state")
        case {"object": {"_keys": keys, "_counts": counts, **others}}:  # the slots of a hash table
            occupied = read_array(keys) != np.iinfo(np.int64).min
            for array in (read_array(keys), read_array(counts)):
                yield path, (array.dtype.str, array[occupied].tobytes())
            yield from iterate_child(others)
        case {"array": [_, _, _]} | {"scalar": _} | {"bytes": _}:
            yield path, (read_array(node).dtype.str, read_array(node).tobytes())
        case {"dict": items}:
            for key, item in items:
                if not isinstance(key, str):
                    yield from iterate_child(key)
                yield from iterate_child(item, key if isinstance(key, str) else None)
        case dict():
            for key, item in node.items():
                is_tag = len(node) == 1 and key in ("object", "record", "list", "tuple")
                yield from iterate_child(item, None if is_tag else key)
        case list() | tuple():
            for item in node:
                yield from iterate_child(item)
        case _:
            yield path, repr(node)


def find_differences(stored_state, restored_state, added_keys=()):
    """Return the paths of the values that occur more often in one `(header, block)`."""

    def list_values(state, states_key, ignored_keys):
        header, block = state
        states = header.get(states_key, {}).get("list")
        return [
            (path, value)
            for path, value in iterate_values(header, block, states, ".search")
            if not any(f".{key}." in f"{path}." for key in ignored_keys)
        ]

    stored = list_values(
        stored_state, "states", CALL_ARGUMENT_KEYS + RECOMPUTED_KEYS + REDUNDANT_KEYS
    )
    restored = list_values(restored_state, "encoded_states", NEW_KEYS + added_keys)
    stored_counts = Counter(value for _, value in stored)
    restored_counts = Counter(value for _, value in restored)
    dropped = {path for path, value in stored if stored_counts[value] > restored_counts[value]}
    added = {path for path, value in restored if restored_counts[value] > stored_counts[value]}
    return sorted(f"dropped {path}" for path in dropped) + sorted(f"added {path}" for path in added)


def compare_swarm(path, swarm, added_keys=()):
    header, arrays = read_raw_archive(path)
    del header["format"], header["version"]
    restored_state = swarm_state.pack_state(swarm, swarm)
    return find_differences((header, arrays["block"]), restored_state, added_keys)


@pytest.fixture
def compare_plan(tmp_path, monkeypatch):
    restore_search = PlanCheckpoint.restore_search

    def restore_and_stop(checkpoint, search):
        restore_search(checkpoint, search)
        raise SearchRestored(search.pack_states())

    def compare(file_name, run_plan, added_keys=()):
        path = shutil.copy(cases.FIXTURE_DIRECTORY / file_name, tmp_path)
        header, arrays = read_raw_archive(path)
        with pytest.raises(SearchRestored) as raised:
            run_plan(checkpoint=path)
        stored_states = [(item, arrays[f"search_{i}"]) for i, item in enumerate(header["searches"])]
        return [
            difference
            for stored, restored in zip(stored_states, raised.value.args[0], strict=True)
            for difference in find_differences(stored, restored, added_keys)
        ]

    monkeypatch.setattr(PlanCheckpoint, "restore_search", restore_and_stop)
    return compare


@pytest.mark.parametrize("name", cases.SWARM_CASES)
def test_swarm_keeps_every_stored_value(name):
    path = cases.FIXTURE_DIRECTORY / "swarm" / f"{name}-v1.npz"
    assert compare_swarm(path, cases.SWARM_CASES[name].load(path)) == []


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.requires(*case.requires))
        for name, case in cases.PLAN_CASES.items()
    ],
)
def test_plan_keeps_every_stored_value(name, compare_plan):
    assert compare_plan(f"planning/{name}-v1.npz", cases.PLAN_CASES[name].run) == []


def test_earliest_swarm_layout_keeps_every_stored_value():
    path = cases.FIXTURE_DIRECTORY / "swarm-v1.npz"
    swarm = fmc.Swarm.load(path, Plane(), critic=Novelty())
    assert compare_swarm(path, swarm, KEYS_ABSENT_FROM_EARLIEST_LAYOUT) == []


def test_earliest_plan_layout_keeps_every_stored_value(compare_plan):
    case = cases.PlanCase(lambda: dict(env="Seaquest", horizon=600, budget=4000, rng=0))
    assert compare_plan("plan-checkpoint-v1.npz", case.run, KEYS_ABSENT_FROM_EARLIEST_LAYOUT) == []


class TestDroppedKeyIsDetected:
    """The fixture's `_endings` is 0, which is also the value of a new search."""

    @pytest.fixture
    def compare(self, compare_plan):
        return lambda: compare_plan("planning/value-v1.npz", cases.PLAN_CASES["value"].run)

    def remove_state_attribute(self, monkeypatch):
        names = [name for name in BacktrackingPolicy.state_attributes if "game_over" not in name]
        monkeypatch.setattr(BacktrackingPolicy, "state_attributes", names)

    def test_removed_migration_entry(self, compare, monkeypatch):
        monkeypatch.delitem(plan_checkpoint._BACKTRACKING_KEYS, "_endings")
        with pytest.raises(fmc.InputError, match=r"unknown keys \['_endings'\]"):
            compare()

    def test_removed_state_attribute(self, compare, monkeypatch):
        self.remove_state_attribute(monkeypatch)
        with pytest.raises(fmc.InputError, match=r"unknown keys \['game_over_count'\]"):
            compare()

    def test_key_discarded_by_both_migration_and_class(self, compare, monkeypatch):
        monkeypatch.setitem(plan_checkpoint._BACKTRACKING_KEYS, "_endings", None)
        self.remove_state_attribute(monkeypatch)
        assert "dropped .search.owner._setbacks._endings" in compare()
