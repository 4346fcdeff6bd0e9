"""Every attribute of a built-in class that changes during a search is in its stored state."""

from collections import deque

import numpy as np
import pytest

import fmc
from fmc.critics import Basins
from fmc.critics.visits import VisitCounter
from fmc.planning.receding_horizon import RecedingHorizonSearch
from fmc.planning.swarm_search.search import SwarmSearch
from fmc.storage.serialization import DeclaredState
from tests.engine_helpers import LinearBody, RamGame, Ring
from tests.environments import Corridor, Plane

UNSTORED_ATTRIBUTES = {
    "Swarm._phase_start_time",  # each cycle resets it
    "RecedingHorizonSearch._root",  # rebuilt by replaying the stored actions
    # Loading draws new stamps, and gives them to the stored walkers.
    "Tree.stamp",
    "Tree.stamps",
    # Each decision initializes these, and a checkpoint is written only between decisions.
    "IcemController._mean",
    "IcemController._std",
    "ValueIterationController.swarm",
}
CASES = {
    "ram": lambda: dict(env=RamGame(), horizon=1500, budget=7000),
    "deaths": lambda: dict(env=Corridor(), horizon=60, budget=600),
    "continuous": lambda: dict(env=Plane(), horizon=20, critic=Basins()),
    "icem": lambda: dict(env=LinearBody(), algorithm="icem", horizon=6, budget=600),
    "rollout": lambda: dict(env=Ring(), algorithm="rollout", horizon=9, budget=300),
    "value_iteration": lambda: dict(env=Ring(), algorithm="value_iteration", horizon=6, budget=400),
}


def find_stored_objects(value, found):
    """Add to `found`, by id, `value` and everything that is stored with it."""
    found[id(value)] = value
    if isinstance(value, DeclaredState):
        value = value.get_state()
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            find_stored_objects(item, found)
    return found


def compute_fingerprint(value, stored_objects):
    """Return a value that changes with `value`, unless that is a reference to a stored object."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tobytes()
    if isinstance(value, int | float | str):
        return repr(value)
    if id(value) in stored_objects:
        return id(value)
    if isinstance(value, DeclaredState):
        value = value.get_state()
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple | set | deque):
        return [compute_fingerprint(item, stored_objects) for item in value]
    return id(value)


def find_changed_undeclared_attributes(arguments, monkeypatch):
    first_fingerprints = {}
    changed_names = set()

    def compare_attributes(search):
        stored_objects = find_stored_objects(search, {})
        for owner in stored_objects.values():
            # `VisitCounter` converts its attributes, and has a round-trip test of its own.
            if not isinstance(owner, DeclaredState) or isinstance(owner, VisitCounter):
                continue
            for name in vars(owner).keys() - set(owner.state_attributes):
                fingerprint = compute_fingerprint(vars(owner)[name], stored_objects)
                if first_fingerprints.setdefault((id(owner), name), fingerprint) != fingerprint:
                    changed_names.add(f"{type(owner).__name__}.{name}")

    for search_type in (SwarmSearch, RecedingHorizonSearch):

        def iterate_and_compare(search, iterate=search_type.__iter__):
            compare_attributes(search)
            for index, progress in enumerate(iterate(search)):
                if index < 10 or index % 20 == 0:
                    compare_attributes(search)
                yield progress
            compare_attributes(search)

        monkeypatch.setattr(search_type, "__iter__", iterate_and_compare)
    fmc.plan(rng=0, **arguments)
    return changed_names - UNSTORED_ATTRIBUTES


@pytest.mark.parametrize("name", CASES)
def test_changing_attributes_are_declared(name, monkeypatch):
    assert find_changed_undeclared_attributes(CASES[name](), monkeypatch) == set()


def test_undeclared_attribute_is_detected(monkeypatch):
    monkeypatch.setattr(Basins, "state_attributes", ("radius", "capacity"))
    assert find_changed_undeclared_attributes(CASES["continuous"](), monkeypatch) == {
        "Basins.visited"
    }
