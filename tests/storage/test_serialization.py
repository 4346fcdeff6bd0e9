import json
import threading
from collections import deque
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

from fmc import InputError
from fmc.policies import Discrete
from fmc.storage.serialization import Decoder, Encoder, decode_from_arrays, encode_as_arrays


class Point(NamedTuple):
    x: int
    y: int


class Component:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def get_value(self):
        return self.value


class ExplicitComponent(Component):
    def get_state(self):
        return [self.value]

    def set_state(self, state):
        [self.value] = state


def transfer_state(source, target=None, excluded=()):
    encoder = Encoder(excluded)
    stored = json.loads(json.dumps(encoder.encode(source, "part")))
    return Decoder(encoder.get_block()).decode(stored, target, "part")


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, -np.inf, "text", b"\x00\xff", b""],
        {(1, "a"): {2}, 3: deque([4])},
        np.float32(1.5),
        np.arange(6, dtype=np.uint8).reshape(2, 3).T,
        np.empty((0, 4), np.int16),
        np.zeros(2, [("x", "f4"), ("y", "i8")]),
        np.array([[{"a": 1}, None]], object),
    ],
    ids=lambda value: type(value).__name__,
)
def test_plain_data_keeps_values_and_types(value):
    assert repr(decode_from_arrays(encode_as_arrays(value, "data"), "data")) == repr(value)


def test_custom_object_is_restored_into_existing_target():
    def make_component(value):
        return Component(
            point=Point(value, 0),
            window=deque([value], maxlen=3),
            children={"first": Component(value=value)},
            rng=np.random.default_rng(value),
            method=partial(Component(value=value).get_value),
        )

    source = make_component(1)
    target = make_component(2)
    child = target.children["first"]
    assert transfer_state(source, target) is target
    assert target.point.x == child.value == target.method() == 1
    assert repr(target.window) == "deque([1], maxlen=3)"
    assert target.rng.random() == source.rng.random()


def test_cycles_and_excluded_objects_keep_references_of_target():
    source = Component(lock=threading.Lock())
    source.parent = source
    target = Component(lock="supplied")
    target.parent = target
    transfer_state(source, target, [source.lock])
    assert target.parent is target
    assert target.lock == "supplied"


def test_stateful_object_stores_only_its_state():
    target = transfer_state(
        ExplicitComponent(value=1, cache=1), ExplicitComponent(value=2, cache=2)
    )
    assert vars(target) == {"value": 1, "cache": 2}
    with pytest.raises(InputError, match=r"part\.get_state\(\).*not plain data"):
        transfer_state(ExplicitComponent(value=Component()))


@pytest.mark.parametrize("value", [threading.Lock(), SimpleNamespace()], ids=["lock", "reduce"])
def test_object_with_hidden_state_is_rejected(value):
    with pytest.raises(InputError, match=r"Cannot store part\.value: it is a"):
        transfer_state(Component(value=value))


def test_only_function_with_mutable_outer_variable_is_rejected():
    history = []
    rng = np.random.default_rng(0)
    assert transfer_state(lambda: history[0], "supplied") == "supplied"
    with pytest.raises(InputError, match="`history`"):
        transfer_state(lambda: history.append(0))
    with pytest.raises(InputError, match="`rng`"):
        transfer_state(lambda: rng.random())


def test_object_without_target_is_rejected():
    with pytest.raises(InputError, match=r"Cannot restore part\.child"):
        transfer_state(Component(child=Component()), Component())


@pytest.mark.parametrize(
    ("state", "message"),
    [({"n": 5}, r"lacks the keys \['start'\]"), ({"n": 5, "start": 0, "x": 0}, "unknown keys")],
)
def test_set_state_requires_exactly_declared_keys(state, message):
    policy = Discrete(2)
    with pytest.raises(ValueError, match=message):
        policy.set_state(state)
    assert policy.n == 2


@pytest.mark.parametrize(
    ("stored", "message"),
    [({"class": "Path"}, "unknown tag"), ({"list": [{"array": ["|u1", [8], 0]}] * 2}, "overlap")],
)
def test_malformed_data_is_rejected(stored, message):
    with pytest.raises(ValueError, match=message):
        Decoder(np.zeros(8, np.uint8)).decode(stored)
