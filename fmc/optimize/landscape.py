"""An objective function as an `Environment`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fmc.optimize.search_space import SearchSpace
from fmc.utils.data_validation import validate_instance
from fmc.utils.types import Array
from fmc.utils.validation import validate_callable
from fmc.walkers import Transition


class Box(NamedTuple):
    """The bounds of a continuous action space."""

    low: Array
    high: Array


class Landscape:
    """A state is a point of `space`, an action is the next point, and the reward is −f.

    Use it with `Swarm(..., cumulative=False)`. A walker dies where f is not finite.

    Args:
        space: The variables.
        evaluate: Maps `(batch, variables)` to `(batch,)`. It may be omitted if the caller passes
            each outcome to `Swarm.absorb`.

    Raises:
        InputError: If `space` is not a `SearchSpace`, or `evaluate` is not callable.
    """

    def __init__(
        self, space: SearchSpace, evaluate: Callable[[Array], Array] | None = None
    ) -> None:
        validate_instance("space", space, SearchSpace)
        validate_callable("evaluate", evaluate)
        self.space = space
        self._evaluate = evaluate

    @property
    def action_space(self) -> Box:
        """The region from which `space` samples."""
        return Box(self.space.sample_low, self.space.sample_high)

    def reset(self) -> Transition:
        """Return the start without evaluating it. Its reward is −∞, so any value is better."""
        start = self.space.start[None]
        return Transition(start, start, np.full(1, -np.inf))

    def step(self, states: Array, actions: Array, repeats: Array) -> Transition:
        """Move each walker to its action."""
        return self.evaluate_points(actions)

    def evaluate_points(self, points: Array) -> Transition:
        """Clip `(batch, dim)` points to the bounds, and evaluate them.

        Raises:
            RuntimeError: If the landscape has no `evaluate` function.
        """
        if self._evaluate is None:
            raise RuntimeError("This Landscape has no evaluate function: use Swarm.absorb.")
        points = self.space.clip_points(points)
        return make_transition(points, self._evaluate(self.space.decode(points)))


def make_transition(points: Array, values: Array) -> Transition:
    """Return the transition to `(batch, dim)` points at which the objective has `values`."""
    return Transition(points, points, -values, ~np.isfinite(values))
