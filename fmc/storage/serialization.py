"""Serialization of state as tagged JSON and one block of bytes, with no pickle.

`Decoder` restores state into objects that the program has already built, so a file supplies data
only and never names a class or a function.

Built-in classes declare their state (`DeclaredState`), and a missing or unknown key is an error.
Users' objects either implement `Stateful` or are stored by reflection on their attributes.
"""

import dis
import json
import math
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np

from fmc.utils.types import Array
from fmc.utils.validation import InputError

_SEQUENCE_TYPES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "deque": deque}
_CODE_TYPES = (
    FunctionType,
    BuiltinFunctionType,
    np.ufunc,
    ModuleType,
    type,
    np.dtype,
    PurePath,
    range,
)
_COPY_METHODS = ("__reduce__", "__reduce_ex__", "__getstate__", "__new__")
_MUTATING_METHODS = {"append", "add", "extend", "update", "setdefault", "pop"}
SUBCLASS_PREFIX = "self."  # distinguishes a subclass's `low` from the key of a declared `_low`
UNCHANGED = {"unchanged": None}
"""The encoding of a value that the caller supplies again, or that is stored elsewhere."""


@runtime_checkable
class Stateful(Protocol):
    """An object that defines which of its state a file stores."""

    def get_state(self) -> Any:
        """Return the state as numbers, text, arrays, lists and dicts."""

    def set_state(self, state: Any, /) -> None:
        """Restore the state from a value that `get_state` returned."""


class DeclaredState:
    """`Stateful` for built-in classes, with one fixed key for each of `state_attributes`.

    A key is the attribute's name without leading underscores. Values may be nested components.
    Renaming, adding or removing a key requires a new format version and a migration.
    """

    state_attributes: ClassVar[tuple[str, ...]] = ()

    def get_state(self) -> dict[str, Any]:
        """Return the value of each declared attribute."""
        return {name.lstrip("_"): getattr(self, name) for name in self.state_attributes}

    def set_state(self, state: Mapping[str, Any], /) -> None:
        """Assign each declared attribute. A missing or unknown key raises `ValueError`."""
        keys = [name.lstrip("_") for name in self.state_attributes]
        validate_keys(state, keys, type(self).__name__)
        for name, key in zip(self.state_attributes, keys, strict=True):
            setattr(self, name, state[key])


def validate_keys(keys: Collection[str], expected_keys: Collection[str], owner: str) -> None:
    """Raise `ValueError` unless the state of `owner` has exactly `expected_keys`."""
    if missing := sorted(set(expected_keys) - set(keys)):
        raise ValueError(f"the state of {owner} lacks the keys {missing}")
    if unknown := sorted(set(keys) - set(expected_keys)):
        raise ValueError(f"the state of {owner} has the unknown keys {unknown}")


class Encoder:
    """Converts values to tagged JSON, and appends the bytes of their arrays to one block.

    Args:
        excluded: Objects that the caller supplies again on loading.
        record_encoders: For each type, a function that converts its instances to plain data.
        initial_block: Bytes that precede the new arrays, when existing data is extended.
    """

    def __init__(
        self,
        excluded: Iterable[object] = (),
        record_encoders: Mapping[type, Callable[[Any], Any]] | None = None,
        initial_block: bytes = b"",
    ) -> None:
        self._buffer = bytearray(initial_block)
        self._visited = {id(value): value for value in excluded}
        self._record_encoders = record_encoders or {}

    def get_block(self) -> Array:
        """Return the bytes of all encoded arrays. Nothing more can be encoded afterward."""
        return np.frombuffer(self._buffer, np.uint8)

    def encode(self, value: Any, attribute_path: str, data_only: bool = False) -> Any:
        """Return `value` as JSON.

        `attribute_path` names the value in errors. With `data_only`, objects are refused, because
        the decoder will have no target to restore them into.
        """
        if isinstance(value, np.ndarray | np.generic | bytes):
            return self._encode_array(value, attribute_path)
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if kind in self._record_encoders:
            return {"record": self.encode(self._record_encoders[kind](value), attribute_path)}
        if kind is dict or (data_only and isinstance(value, dict)):
            return self._encode_dict(value, attribute_path, data_only)
        for tag, sequence_type in _SEQUENCE_TYPES.items():
            if kind is sequence_type or (sequence_type is tuple and isinstance(value, tuple)):
                return {tag: [self.encode(item, attribute_path, data_only) for item in value]}
        if data_only:
            if isinstance(value, int | float | str):  # an enumeration, stored by its value
                return value
            raise InputError(f"Cannot store {attribute_path}: {value!r:.100} is not plain data.")
        if id(value) in self._visited:
            return UNCHANGED
        self._visited[id(value)] = value
        return self._encode_object(value, attribute_path)

    def _encode_object(self, value: Any, attribute_path: str) -> Any:
        if _has_declared_state(value):
            state = value.get_state()
            attributes = state | _get_subclass_attributes(value, state)
        elif isinstance(value, _CODE_TYPES) or hasattr(value, "__wrapped__"):  # as Numba's have
            if variable := _find_mutable_outer_variable(value):
                reason = f"the function {value.__name__} keeps state in `{variable}`"
                raise _make_unstorable_error(attribute_path, reason)
            return UNCHANGED
        elif isinstance(value, Stateful):
            return {"state": self.encode(value.get_state(), f"{attribute_path}.get_state()", True)}
        elif isinstance(value, np.random.Generator):
            return {"generator": self.encode(value.bit_generator.state, attribute_path)}
        elif isinstance(value, dict):
            return self._encode_dict(value, attribute_path, False)
        elif isinstance(value, MethodType | partial):
            return {"parts": self.encode(_get_bound_values(value), attribute_path)}
        elif _supports_reflection(value):
            attributes = vars(value)
        else:
            kind = type(value)
            reason = f"it is a {kind.__module__}.{kind.__qualname__}"
            raise _make_unstorable_error(attribute_path, reason)
        return {
            "object": {
                key: self.encode(item, f"{attribute_path}.{key}")
                for key, item in attributes.items()
            }
        }

    def _encode_dict(self, value: dict[Any, Any], attribute_path: str, data_only: bool) -> Any:
        encode = partial(self.encode, attribute_path=attribute_path, data_only=data_only)
        return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}

    def _encode_array(self, value: Any, attribute_path: str) -> Any:
        if type(value) is bytes:
            tag = "bytes"
            array = np.frombuffer(value, np.uint8)
        else:
            tag = "array" if value.shape else "scalar"
            array = np.asarray(value)
        if array.dtype.hasobject:
            items = [self.encode(item, attribute_path, data_only=True) for item in array.flat]
            return {"objects": [array.shape, items]}
        offset = len(self._buffer)
        self._buffer += array.tobytes()
        return {tag: [np.lib.format.dtype_to_descr(array.dtype), array.shape, offset]}


class Decoder:
    """The inverse of `Encoder`.

    Args:
        block: The encoder's block.
        decode_record: Converts the plain data of a record back to its type.

    Attributes:
        restored_objects: The targets whose attributes have been restored so far.
    """

    def __init__(self, block: Array, decode_record: Callable[[Any], Any] = dict) -> None:
        self._block = block
        self._decode_record = decode_record
        self._unread_byte_count = block.size
        self.restored_objects: list[Any] = []

    def decode(self, stored: Any, target: Any = None, attribute_path: str = "state") -> Any:
        """Return the decoded value. Objects, lists and dicts in `target` are updated in place."""
        if not isinstance(stored, dict):
            return stored
        [(tag, content)] = stored.items()
        match tag:
            case "list" | "tuple" | "set" | "deque":
                return self._decode_sequence(tag, content, target, attribute_path)
            case "array" | "scalar":
                return self._read_array(*content).copy()[()]
            case "bytes":
                return self._read_array(*content).tobytes()
            case "objects":
                return np.fromiter(map(self.decode, content[1]), object).reshape(content[0])
            case "record":
                return self._decode_record(self.decode(content))
            case "dict":
                return self._decode_dict(content, target, attribute_path)
            case "state":
                target.set_state(self.decode(content))
                self.restored_objects.append(target)
            case "generator":
                target.bit_generator.state = self.decode(content)
            case "parts":
                self.decode(content, _get_bound_values(target), attribute_path)
            case "object":
                self._decode_object(content, target, attribute_path)
                self.restored_objects.append(target)
            case _ if stored != UNCHANGED:
                raise ValueError(f"{attribute_path} has the unknown tag {tag!r}")
        return target

    def _decode_sequence(self, tag: str, content: Any, target: Any, attribute_path: str) -> Any:
        is_aligned = isinstance(target, list | tuple | deque) and len(target) == len(content)
        targets = target if is_aligned else [None] * len(content)
        items = [
            self.decode(item, item_target, attribute_path)
            for item, item_target in zip(content, targets, strict=True)
        ]
        if isinstance(target, list | deque):
            target.clear()
            target.extend(items)
            return target
        return getattr(target, "_make", _SEQUENCE_TYPES[tag])(items)  # keeps a named tuple's type

    def _decode_dict(self, content: Any, target: Any, attribute_path: str) -> dict[Any, Any]:
        target = target if isinstance(target, dict) else {}
        items = {}
        for stored_key, item in content:
            key = self.decode(stored_key)
            items[key] = self.decode(item, target.get(key), attribute_path)
        target.clear()
        target.update(items)
        return target

    def _decode_object(self, content: dict[str, Any], target: Any, attribute_path: str) -> None:
        if target is None or isinstance(target, _CODE_TYPES):
            raise InputError(
                f"Cannot restore {attribute_path}: the file stores an object there, and the target "
                "has none. A class that creates objects as it runs needs get_state() and "
                "set_state(state)."
            )

        def decode_attribute(key: str, current_value: Any) -> Any:
            return self.decode(content[key], current_value, f"{attribute_path}.{key}")

        state = target.get_state() if _has_declared_state(target) else {}
        declared_keys = content.keys() if _is_builtin(target) else content.keys() & state.keys()
        validate_keys(declared_keys, state, attribute_path)
        if state:
            target.set_state({key: decode_attribute(key, value) for key, value in state.items()})
        attributes = vars(target)
        for key in content:
            if key not in state:
                name = key.removeprefix(SUBCLASS_PREFIX)
                attributes[name] = decode_attribute(key, attributes.get(name))

    def _read_array(self, descriptor: Any, shape: list[int], offset: int) -> Array:
        dtype = np.lib.format.descr_to_dtype(descriptor)
        array = np.frombuffer(self._block, dtype, math.prod(shape), offset).reshape(shape)
        self._unread_byte_count -= max(array.nbytes, array.size)
        if self._unread_byte_count < 0:
            raise ValueError("its arrays overlap")
        return array


def encode_as_arrays(data: Any, name: str) -> dict[str, Array]:
    """Return plain `data` as the archive members `<name>_json` and `<name>_block`."""
    encoder = Encoder()
    text = json.dumps(encoder.encode(data, name, data_only=True))
    return {
        f"{name}_json": np.frombuffer(text.encode(), np.uint8),
        f"{name}_block": encoder.get_block(),
    }


def decode_from_arrays(arrays: Mapping[str, Array], name: str) -> Any:
    """Return the data that `encode_as_arrays` stored under `name`."""
    return Decoder(arrays[f"{name}_block"]).decode(json.loads(arrays[f"{name}_json"].tobytes()))


def _has_declared_state(value: Any) -> bool:
    """Return false for a user's subclass that overrides `get_state`: it is just `Stateful`."""
    return isinstance(value, DeclaredState) and value.get_state.__module__.startswith("fmc.")


def _is_builtin(value: Any) -> bool:
    return isinstance(value, DeclaredState) and type(value).__module__.startswith("fmc.")


def _get_subclass_attributes(value: DeclaredState, keys: Collection[str]) -> dict[str, Any]:
    """Return the undeclared attributes of an instance of a user's subclass, avoiding `keys`."""
    if _is_builtin(value):
        return {}
    return {
        f"{SUBCLASS_PREFIX}{name}" if name in keys else name: item
        for name, item in vars(value).items()
        if name not in value.state_attributes
    }


def _supports_reflection(value: Any) -> bool:
    """Return false for a class that customizes copying: its attributes are not its whole state."""
    kind = type(value)
    copies_by_default = all(getattr(kind, name) is vars(object)[name] for name in _COPY_METHODS)
    return copies_by_default and kind.__dictoffset__ != 0


def _get_bound_values(function: Any) -> list[Any]:
    if isinstance(function, MethodType):
        return [function.__self__]
    return [function.func, function.args, function.keywords]


def _find_mutable_outer_variable(function: Any) -> str | None:
    """Return the name of a global or closure variable that `function` may modify."""
    if not isinstance(function, FunctionType):
        return None
    code = function.__code__
    outer = {name: function.__globals__.get(name) for name in code.co_names}
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    outer |= {name: cell.cell_contents for name, cell in cells}
    mutates_containers = not _MUTATING_METHODS.isdisjoint(code.co_names)
    for instruction in dis.get_instructions(code):
        operation = instruction.opname
        if operation == "STORE_GLOBAL" or (
            operation == "STORE_DEREF" and instruction.argval in outer
        ):
            return instruction.argval
        mutates_containers |= operation in ("STORE_SUBSCR", "STORE_ATTR")
    mutable_types: tuple[type, ...] = (np.random.Generator, np.random.RandomState)
    if mutates_containers:
        mutable_types += (list, dict, set, deque)
    return next((name for name, value in outer.items() if isinstance(value, mutable_types)), None)


def _make_unstorable_error(attribute_path: str, reason: str) -> InputError:
    return InputError(
        f"Cannot store {attribute_path}: {reason}. Use a class with get_state(), which returns "
        "numbers, text, arrays, lists and dicts, and set_state(state)."
    )
