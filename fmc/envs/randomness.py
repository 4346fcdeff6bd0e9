"""Detects, while a search runs, that the outcomes of a simulator have become random."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fmc.envs import global_random
from fmc.envs.generator_watch import AnyGenerator, GeneratorWatch
from fmc.walkers import Transition

_INITIAL_CHECK_COUNT = 8
_CHECK_INTERVAL = 16  # in batches that draw random numbers


class RandomnessMonitor:
    """Runs batches, and repeats some of those that draw random numbers to compare the outcomes.

    A draw alone proves nothing: Taxi draws at every step, and is deterministic. A simulator that
    draws nothing is never stepped twice.

    Args:
        watch: The watch to which a restore adds the generators that it creates.

    Attributes:
        is_random: Whether a repeated batch has had different outcomes.
        uses_global_rng: Whether a batch has drawn from NumPy's or Python's global generator.
    """

    def __init__(self, watch: GeneratorWatch) -> None:
        self.is_random = False
        self.uses_global_rng = False
        self._watch = watch
        self._guard = global_random.GlobalStateGuard()
        self._drawing_batch_count = 0

    def run_batch(
        self, step_batch: Callable[[], Transition], generators: Iterable[AnyGenerator]
    ) -> Transition:
        """Return `step_batch()`, watching `generators`. The global generators are restored."""
        self._watch.reset(() if self.is_random else generators)
        with self._guard:
            transition = step_batch()
        self.uses_global_rng |= self._guard.has_changed
        if not self.is_random and (self._guard.has_changed or self._watch.has_drawn()):
            self._drawing_batch_count += 1
            count = self._drawing_batch_count
            if count <= _INITIAL_CHECK_COUNT or count % _CHECK_INTERVAL == 0:
                with global_random.use_temporary_seed(_CHECK_INTERVAL + count):
                    self.is_random = not are_outcomes_equal(transition, step_batch())
        return transition


def are_outcomes_equal(first: Transition, second: Transition) -> bool:
    """Return whether two transitions are equal in every field but their states."""
    pairs: Any = zip(first[1:], second[1:], strict=True)
    return all(np.array_equal(a, b, equal_nan=a.dtype.kind == "f") for a, b in pairs)
