"""A wrapper that checks a `Simulator` for randomness while a search steps it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from fmc.envs import global_random
from fmc.envs.generator_watch import GeneratorWatch, find_generators
from fmc.envs.randomness import RandomnessMonitor
from fmc.envs.simulator import Simulator
from fmc.utils.types import Array
from fmc.utils.validation import InputError
from fmc.walkers import Transition

RANDOM_STEP_MESSAGE = (
    "The step function is random: the same state and action gave different outcomes, so a plan "
    "would not replay. Use fmc.Planner, which plans under randomness, or keep a seeded generator "
    "in the state."
)
_INITIAL_COMPARISON_COUNT = 4
_COMPARISON_INTERVAL = 16  # in batches
_MAX_COMPARED_MOVES = 32
_REWARD_TOLERANCE = 1e-4  # a vectorized function may round each row differently


class MonitoredSimulator:
    """A `Simulator` whose batches run in a `RandomnessMonitor`. Other attributes are forwarded.

    Args:
        simulator: The simulator to wrap.
        is_open_loop: Whether random outcomes raise `InputError`, as `plan` requires.
    """

    def __init__(self, simulator: Simulator, is_open_loop: bool) -> None:
        self.simulator = simulator
        self.monitor = RandomnessMonitor(GeneratorWatch())
        self._is_open_loop = is_open_loop
        self._generators = find_generators(vars(simulator).values())
        self._batch_count = 0
        self._is_isolated = False

    def __getattr__(self, name: str) -> Any:
        if name == "simulator":  # unset while the object is being copied
            raise AttributeError(name)
        return getattr(self.simulator, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return MonitoredSimulator, (self.simulator, self._is_open_loop)

    def step(self, states: Array, actions: Array, repeats: Array) -> Transition:
        return self._run_batch(self.simulator.step, states, actions, repeats)

    def play(self, states: Array, plans: Array) -> Transition:
        return self._run_batch(self.simulator.play, states, plans)

    @contextmanager
    def isolate_global_rng(self, rng: np.random.Generator) -> Iterator[None]:
        """Seed the global generators from `rng` for many batches, if the simulator uses them."""
        if not self.monitor.uses_global_rng:
            yield
            return
        with global_random.use_temporary_seed(global_random.draw_seed(rng)):
            self._is_isolated = True
            try:
                yield
            finally:
                self._is_isolated = False

    def _run_batch(self, method: Callable[..., Transition], *arrays: Array) -> Transition:
        monitor = self.monitor
        if self._is_isolated and monitor.is_random:
            return method(*arrays)
        transition = monitor.run_batch(partial(method, *arrays), self._generators)
        self._batch_count += 1
        count = self._batch_count
        if count <= _INITIAL_COMPARISON_COUNT or count % _COMPARISON_INTERVAL == 0:
            monitor.is_random = monitor.is_random or _do_equal_moves_differ(arrays, transition)
        if self._is_open_loop and monitor.is_random:
            raise InputError(RANDOM_STEP_MESSAGE)
        return transition


def _do_equal_moves_differ(arrays: tuple[Array, ...], transition: Transition) -> bool:
    """Compare the rewards of equal moves, which detects a generator that cannot be watched."""
    first_rows: dict[tuple[bytes, ...], int] = {}
    # The bytes of an object array are addresses, which clones share.
    rows = [
        first_rows.setdefault(tuple(array[row : row + 1].tobytes() for array in arrays), row)
        for row in range(min(len(transition.rewards), _MAX_COMPARED_MOVES))
    ]
    rewards = transition.rewards[: len(rows)]
    return not np.allclose(rewards, rewards[rows], _REWARD_TOLERANCE, _REWARD_TOLERANCE, True)
