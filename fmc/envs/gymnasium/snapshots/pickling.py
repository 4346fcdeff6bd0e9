"""Pickles an environment's attributes, with its layers and `np_random` stored by reference."""

import io
import pickle
import random
from collections.abc import Callable
from functools import partial
from typing import Any

import cloudpickle
import numpy as np

from fmc.envs.generator_watch import GeneratorWatch
from fmc.envs.gymnasium.shared_arrays import AttributeKey

_NP_RANDOM_INDEX = -1
_SEED_LIMIT = 2**32
_GENERATOR_FACTORIES: dict[type, Callable[[int], Any]] = {
    np.random.Generator: np.random.default_rng,
    np.random.RandomState: np.random.RandomState,
    random.Random: random.Random,
}


def pickle_attributes(
    attributes: dict[AttributeKey, Any], layers: list[Any], omit_generators: bool
) -> bytes:
    """Pickle attributes of `layers`. With `omit_generators`, only a generator's type is stored."""
    file = io.BytesIO()
    pickler = _AttributePickler(file, pickle.HIGHEST_PROTOCOL)
    pickler.indices_by_id = {id(layer): index for index, layer in enumerate(layers)}
    pickler.indices_by_id[id(layers[0]._np_random)] = _NP_RANDOM_INDEX
    pickler.omit_generators = omit_generators
    pickler.dump(attributes)
    return file.getvalue()


def unpickle_attributes(
    data: bytes, layers: list[Any], rng: np.random.Generator | None, watch: GeneratorWatch
) -> dict[AttributeKey, Any]:
    """Load attributes for `layers`. `rng` replaces `np_random` and seeds omitted generators."""
    unpickler = _AttributeUnpickler(io.BytesIO(data))
    unpickler.layers = layers
    unpickler.rng = rng
    unpickler.watch = watch
    return unpickler.load()


def _resolve_reference(index: int) -> Any:
    """Placeholder that `_AttributeUnpickler` replaces with a lookup of a layer or `np_random`."""


def _create_generator(generator_type: type) -> Any:
    """Placeholder that `_AttributeUnpickler` replaces with a factory of seeded generators."""


def _create_watched_generator(
    rng: np.random.Generator, watch: GeneratorWatch, generator_type: type
) -> Any:
    generator = _GENERATOR_FACTORIES[generator_type](watch.draw_unwatched(rng, _SEED_LIMIT))
    watch.add_generator(generator)
    return generator


class _AttributePickler(cloudpickle.Pickler):  # type: ignore[misc]
    indices_by_id: dict[int, int]
    omit_generators: bool

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self.indices_by_id:
            return _resolve_reference, (self.indices_by_id[id(value)],)
        if self.omit_generators and type(value) in _GENERATOR_FACTORIES:
            return _create_generator, (type(value),)
        return super().reducer_override(value)


class _AttributeUnpickler(pickle.Unpickler):
    layers: list[Any]
    rng: np.random.Generator | None
    watch: GeneratorWatch

    def find_class(self, module: str, name: str) -> Any:
        # The closures must not refer to `self`: its memo keeps them, which would form a cycle.
        layers = self.layers
        rng = self.rng
        if module == __name__ and name == _resolve_reference.__name__:
            return lambda index: (
                rng or layers[0].np_random if index == _NP_RANDOM_INDEX else layers[index]
            )
        if module == __name__ and name == _create_generator.__name__ and rng is not None:
            return partial(_create_watched_generator, rng, self.watch)
        return super().find_class(module, name)
