"""Converts the values of Gymnasium spaces to rows of numbers, and back."""

import math
import zlib
from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from fmc.utils.types import Array
from fmc.utils.validation import InputError, validate_positive_int

_MAX_FEATURES = 1024
_MAX_DISCRETE_ACTIONS = 100_000
_CRC_SHIFT_BITS = 20  # a hash then has 52 bits, which a float represents exactly


class FlatActionSpace(NamedTuple):
    """The `(size,)` bounds of a flattened action, and the mask of its integer components."""

    low: Array
    high: Array
    integer_mask: Array


class ActionCodec:
    """Converts between the swarm's actions and an environment's native actions.

    The swarm stores a `Discrete` action as an integer, and any other action as a row of floats.

    Args:
        space: The Gymnasium action space.

    Attributes:
        space: The space of the swarm's actions: the same `Discrete`, or a `FlatActionSpace`.

    Raises:
        InputError: If `space` has no fixed size, or too many discrete actions.
    """

    def __init__(self, space: Any) -> None:
        self._native_space = space
        self._is_discrete = isinstance(space, spaces.Discrete)
        if self._is_discrete:
            validate_positive_int("The number of actions", space.n, _MAX_DISCRETE_ACTIONS)
        self.space: Any = space if self._is_discrete else _flatten_space(space)

    def decode_actions(self, batch: Array) -> Any:
        """Decode a batch of the swarm's actions to a sequence of arguments for `env.step`."""
        if self._is_discrete:
            return batch.tolist()
        return _unflatten_actions(self._native_space, batch)

    def decode_to_array(self, batch: Array) -> Array:
        """Decode a batch to an array of native actions: of objects, for a composite space."""
        actions = batch if self._is_discrete else _unflatten_actions(self._native_space, batch)
        return actions if isinstance(actions, np.ndarray) else make_object_array(actions)

    def encode_actions(self, native: Array) -> Array:
        """Encode native actions as the swarm's actions. This inverts `decode_to_array`."""
        if self._is_discrete:
            return native
        return np.array([_flatten_action(action) for action in native])


def create_observation_encoder(space: Any) -> Callable[[list[Any]], Array]:
    """Return a function that converts a list of observations to a `(batch, features)` array.

    A large array is subsampled to at most 1,024 features. Text, graphs and sequences are hashed to
    one feature, which preserves only equality.
    """
    if isinstance(space, spaces.Tuple | spaces.Dict):
        subspaces = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        encoders = {key: create_observation_encoder(subspace) for key, subspace in subspaces}
        return lambda batch: np.hstack(
            [encode([item[key] for item in batch]) for key, encode in encoders.items()]
        )
    if space.shape is None:
        return lambda batch: np.array([[hash_bytes(repr(item).encode())] for item in batch])
    # A stride that is coprime to 2, 3 and 4 samples every color channel of an image.
    min_stride = math.prod(space.shape) // (_MAX_FEATURES + 1) + 1
    stride = next(stride for stride in count(min_stride) if math.gcd(stride, 6) == 1)
    dtype = _select_feature_dtype(space.dtype)
    return lambda batch: np.ascontiguousarray(
        np.array(batch, dtype).reshape(len(batch), -1)[:, ::stride]
    )


def hash_bytes(data: bytes) -> int:
    """Return a 52-bit hash that is the same in every process."""
    return (zlib.crc32(data) << _CRC_SHIFT_BITS) ^ zlib.adler32(data)


def make_object_array(items: Any) -> Array:
    """Return a `(len(items),)` array of objects, even if the items are sequences."""
    return np.fromiter(items, object, len(items))


def _select_feature_dtype(dtype: np.dtype[Any]) -> type:
    if dtype.kind == "f":
        return float
    return np.uint8 if dtype == np.uint8 else np.int64


def _get_subspaces(space: Any) -> list[Any]:
    return list(space.values() if isinstance(space, spaces.Dict) else space)


def _flatten_space(space: Any) -> FlatActionSpace:
    low: Any
    high: Any
    match space:
        case spaces.Tuple() | spaces.Dict():
            fields = zip(*map(_flatten_space, _get_subspaces(space)), strict=True)
            return FlatActionSpace(*map(np.concatenate, fields))
        case spaces.Box():
            low = space.low
            high = space.high
        case spaces.Discrete(n=sizes) | spaces.MultiDiscrete(nvec=sizes):
            low = space.start
            high = low + sizes - 1
        case spaces.MultiBinary():
            low = np.zeros(space.shape)
            high = np.ones(space.shape)
        case _:
            raise InputError(f"Cannot plan in the action space {space}: it has no fixed size.")
    integer_mask = np.full(np.size(low), np.dtype(space.dtype).kind != "f")
    return FlatActionSpace(np.ravel(low).astype(float), np.ravel(high).astype(float), integer_mask)


def _flatten_action(action: Any) -> Array:
    if not isinstance(action, dict | tuple):
        return np.ravel(action).astype(float)
    parts = action.values() if isinstance(action, dict) else action
    return np.concatenate([_flatten_action(part) for part in parts])


def _unflatten_actions(space: Any, batch: Array) -> Any:
    if not isinstance(space, spaces.Tuple | spaces.Dict):
        return batch.reshape(len(batch), *space.shape).astype(space.dtype)
    subspaces = _get_subspaces(space)
    boundaries = np.cumsum([len(_flatten_space(subspace).low) for subspace in subspaces])[:-1]
    columns = map(_unflatten_actions, subspaces, np.split(batch, boundaries, axis=1), strict=True)
    actions = list(zip(*columns, strict=True))
    if isinstance(space, spaces.Tuple):
        return actions
    return [dict(zip(space, action, strict=True)) for action in actions]
