"""Snapshots that copy the attributes of the simulator and of its wrappers."""

from functools import partial
from numbers import Real
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.wrappers import TimeLimit

from fmc.envs import global_random
from fmc.envs.gymnasium.copying import NullResource, is_rendering_object
from fmc.envs.gymnasium.engines import create_engine
from fmc.envs.gymnasium.layers import get_stateful_layers
from fmc.envs.gymnasium.shared_arrays import MIN_SHARED_BYTES, AttributeKey
from fmc.envs.gymnasium.snapshots.base import Snapshots
from fmc.envs.gymnasium.snapshots.pickling import pickle_attributes, unpickle_attributes

_NUMPY_SCALAR_TYPES = set(np.sctypeDict.values()) - {np.void}  # a structured scalar is mutable
_IMMUTABLE_TYPES = {type(None), bool, int, float, complex, str, bytes, *_NUMPY_SCALAR_TYPES}

# Snapshots omit the attributes that have one of these types or names.
_CONSTANT_TYPES = (
    gymnasium.Space,
    gymnasium.Env,
    FunctionType,
    MethodType,
    ModuleType,
    partial,
    type,
    NullResource,
)
_GYMNASIUM_NAMES = {
    "metadata",
    "spec",
    "_cached_spec",
    "_saved_kwargs",
    "_ezpickle_args",
    "_ezpickle_kwargs",
    "render_mode",
    "_np_random",
}
_TOY_TEXT_TABLE_NAMES = {"P", "desc", "locs", "locs_colors", "initial_state_distrib", "_cliff"}


class AttributeState(NamedTuple):
    """A snapshot of an environment's attributes.

    Attributes:
        simple: For each stateful layer, its immutable values and arrays, by name.
        copied_keys: The arrays in `simple` that each restore copies.
        shared_keys: The arrays in `simple` that other snapshots share.
        pickled: All other attributes, in one pickle, which preserves aliasing among them.
        engine: The state that lies outside Python attributes.
        rng_state: The state of `np_random`; None in closed loop.
        global_rng_state: The state of the global generators, if the simulator uses them; None in
            closed loop.
    """

    simple: list[dict[str, Any]]
    copied_keys: list[AttributeKey]
    shared_keys: list[AttributeKey]
    pickled: bytes
    engine: Any
    rng_state: Any
    global_rng_state: Any


class _NameGroups(NamedTuple):
    """A layer's attribute names, grouped by how their values are saved."""

    immutable: list[str]
    arrays: list[str]
    others: list[str]


class AttributeSnapshots(Snapshots):
    """Copies every attribute that can change.

    Args:
        env: The private copy of the user's environment.
        uses_global_rng: Whether it draws from NumPy's or Python's global generator.
        include_core: Whether to copy the attributes of the unwrapped environment too.
    """

    description = "copying its attributes"

    def __init__(self, env: Any, uses_global_rng: bool, include_core: bool = True) -> None:
        super().__init__(env, uses_global_rng)
        self.engine = create_engine(self.core)
        self.shared_arrays.is_enabled = include_core
        self._first_layer_index = 0 if include_core else 1
        self._layers = get_stateful_layers(env)
        self._layer_attributes = [vars(layer) for layer in self._layers]
        self.core.np_random  # noqa: B018  (the first read creates the generator)
        self._constant_names = [self._find_constant_names(layer) for layer in self._layers]
        self._constant_counts = [
            len(names & attributes.keys())
            for names, attributes in zip(self._constant_names, self._layer_attributes, strict=True)
        ]
        self._name_groups_cache: dict[tuple[Any, ...], _NameGroups] = {}
        self._known_rng_state: Any = None  # the state of `core.np_random`, or None if unknown

    def save(self, source: Any = None) -> AttributeState:
        is_external = source is not None
        layers = get_stateful_layers(source) if is_external else self._layers
        simple = []
        copied_keys: list[AttributeKey] = []
        shared_keys: list[AttributeKey] = []
        to_pickle = {}
        for index, layer in enumerate(layers):
            attributes = vars(layer) if index >= self._first_layer_index else {}
            signature = (index, *attributes, *map(type, attributes.values()))
            groups = self._name_groups_cache.get(signature)
            if groups is None:
                groups = self._group_names(index, attributes)
                self._name_groups_cache[signature] = groups
            immutable_names, array_names, other_names = groups
            saved = {name: attributes[name] for name in immutable_names}
            for name in array_names:
                array = attributes[name]
                shared = self.shared_arrays.share_array((index, name), array, is_external)
                saved[name] = array.copy() if shared is None else shared
                (copied_keys if shared is None else shared_keys).append((index, name))
            for name in other_names:
                value = attributes[name]
                if type(value) is tuple and _IMMUTABLE_TYPES.issuperset(map(type, value)):
                    saved[name] = value
                elif not is_rendering_object(value):
                    to_pickle[index, name] = value
            simple.append(saved)

        is_closed_loop = self.closed_loop_rng is not None
        rng_state = None if is_closed_loop else layers[0].np_random.bit_generator.state
        if not is_external:
            self._known_rng_state = rng_state
        pickled = b""
        if to_pickle:
            # A pickled attribute may refer to one of the arrays, so those join the same pickle.
            to_pickle |= {(index, name): vars(layers[index])[name] for index, name in copied_keys}
            pickled = pickle_attributes(to_pickle, layers, is_closed_loop)
        if shared_keys and len(pickled) > MIN_SHARED_BYTES:  # it may contain a shared array
            self.shared_arrays.is_enabled = False
            return self.save(source)
        global_rng_state = None
        if self.uses_global_rng and not is_closed_loop:
            global_rng_state = global_random.get_state()
        engine_state = self.engine.save_state(layers[0])
        return AttributeState(
            simple, copied_keys, shared_keys, pickled, engine_state, rng_state, global_rng_state
        )

    def restore_state(self, state: AttributeState) -> None:
        layer_attributes = self._layer_attributes
        rng = self.closed_loop_rng
        for index in range(self._first_layer_index, len(layer_attributes)):
            attributes = layer_attributes[index]
            saved = state.simple[index]
            attributes.update(saved)
            if len(attributes) > len(saved) + self._constant_counts[index]:
                # Delete the attributes that another branch of the search has created.
                for name in attributes.keys() - saved.keys() - self._constant_names[index]:
                    del attributes[name]
        for index, name in state.copied_keys:
            layer_attributes[index][name] = state.simple[index][name].copy()
        for index, name in state.shared_keys:
            array = state.simple[index][name]
            layer_attributes[index][name] = self.shared_arrays.get_live_array((index, name), array)
        if state.global_rng_state and rng is None:
            global_random.set_state(state.global_rng_state)
        if state.pickled:
            unpickled = unpickle_attributes(state.pickled, self._layers, rng, self.generator_watch)
            for (index, name), value in unpickled.items():
                layer_attributes[index][name] = value
        self.engine.restore_state(state.engine)
        if rng is not None:
            self.core._np_random = rng
        elif state.rng_state != self._known_rng_state:
            self.core.np_random.bit_generator.state = state.rng_state
        self._known_rng_state = None

    def compute_state_key(self, state: AttributeState) -> bytes:
        parts = [
            _encode_value(value)
            for layer, saved in zip(self._layers, state.simple, strict=True)
            if not isinstance(layer, TimeLimit)
            for value in saved.values()
        ]
        return b"".join([*parts, state.pickled, self.engine.get_identity(state.engine)])

    def _find_constant_names(self, layer: Any) -> set[str]:
        names = {name for name, value in vars(layer).items() if isinstance(value, _CONSTANT_TYPES)}
        names |= _GYMNASIUM_NAMES
        if layer is self.core:
            names.update(self.engine.attribute_names)
            if any(".toy_text." in base.__module__ for base in type(layer).__mro__):
                names |= _TOY_TEXT_TABLE_NAMES
        return names

    def _group_names(self, layer_index: int, attributes: dict[str, Any]) -> _NameGroups:
        groups = _NameGroups([], [], [])
        for name, value in attributes.items():
            if name in self._constant_names[layer_index]:
                continue
            if type(value) in _IMMUTABLE_TYPES:
                groups.immutable.append(name)
            elif type(value) is np.ndarray and not value.dtype.hasobject:
                groups.arrays.append(name)
            else:
                groups.others.append(name)
        return groups


def _encode_value(value: Any) -> bytes:
    # Simulators store an action as they receive it, so Python and NumPy numbers must be equal.
    if isinstance(value, Real):
        return np.asarray(value, float).tobytes()
    return value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
