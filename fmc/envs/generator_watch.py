"""Finds the random generators that a simulator can reach, and reports draws from them."""

import gc
import pickle
import random
from collections import deque
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

type AnyGenerator = np.random.Generator | np.random.RandomState | random.Random

_GENERATOR_TYPES = (np.random.Generator, np.random.RandomState, random.Random)
_MAX_VISITED_OBJECTS = 2000
_MAX_REFERENTS_PER_OBJECT = 100  # a larger container holds data, and would use up the limit


class GeneratorWatch:
    """Compares the states of generators with those that they had when they were added."""

    def __init__(self, generators: Iterable[AnyGenerator] = ()) -> None:
        self._entries: dict[int, tuple[AnyGenerator, Any]] = {}
        self._has_drawn = False
        self.reset(generators)

    def reset(self, generators: Iterable[AnyGenerator]) -> None:
        """Watch only `generators`, from their current states."""
        self._entries = {id(rng): (rng, _read_state(rng)) for rng in generators}
        self._has_drawn = False

    def add_generator(self, generator: AnyGenerator) -> None:
        """Watch `generator` too, unless the watch is empty and therefore not in use."""
        if self._entries:
            self._entries[id(generator)] = (generator, _read_state(generator))

    def draw_unwatched(self, rng: np.random.Generator, limit: int) -> int:
        """Draw an integer below `limit` from `rng`, without counting it as the simulator's draw."""
        if id(rng) in self._entries:
            _, state = self._entries[id(rng)]
            self._has_drawn |= _read_state(rng) != state
        integer = int(rng.integers(limit))
        self.add_generator(rng)
        return integer

    def has_drawn(self) -> bool:
        """Return whether any watched generator has advanced."""
        entries = self._entries.values()
        return self._has_drawn or any(_read_state(rng) != state for rng, state in entries)


def find_generators(roots: Iterable[object]) -> list[AnyGenerator]:
    """Return the generators in the attributes, closures and globals that `roots` refer to.

    The search is breadth-first and bounded, and does not enter modules.
    """
    queue = deque(roots)
    visited: dict[int, object] = {}
    while queue and len(visited) < _MAX_VISITED_OBJECTS:
        value = queue.popleft()
        if id(value) not in visited:
            visited[id(value)] = value
            queue.extend(filter(gc.is_tracked, _get_referents(value)[:_MAX_REFERENTS_PER_OBJECT]))
    return [
        value
        for value in visited.values()
        if isinstance(value, _GENERATOR_TYPES) and not isinstance(value, random.SystemRandom)
    ]


def _get_referents(value: object) -> list[Any]:
    if isinstance(value, FunctionType):
        namespace = value.__globals__
        used_globals = [namespace[name] for name in value.__code__.co_names if name in namespace]
        return [value.__closure__, value.__defaults__, value.__kwdefaults__, *used_globals]
    return [] if isinstance(value, (ModuleType, *_GENERATOR_TYPES)) else gc.get_referents(value)


def _read_state(generator: AnyGenerator) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return pickle.dumps(generator.get_state(legacy=False))
    state = generator.bit_generator.state
    # The states of the other bit generators contain arrays, which `!=` cannot compare.
    return state if isinstance(generator.bit_generator, np.random.PCG64) else pickle.dumps(state)
