"""Moves: policies that propose the next point of each walker, in scaled coordinates.

A move is any function `(walkers, rng) -> (points, 1)`. It may also have two methods:
`begin(context, center)` is called at each restart, and `learn(points, merits)` is called with the
outcome of its proposals.
"""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from fmc.optimize.search_space import MAX_VARIABLES
from fmc.optimize.solvers.cma_es import CmaEs
from fmc.optimize.solvers.context import SolverContext
from fmc.protocols import Policy
from fmc.utils.types import Array
from fmc.utils.validation import (
    InputError,
    validate_flag,
    validate_number,
    validate_positive_int,
    validate_positive_number,
)
from fmc.walkers import Walkers

__all__ = ["Coordinate", "Covariance", "Difference", "Gaussian", "Langevin", "Mixture", "Uniform"]


class Gaussian:
    """An isotropic Gaussian step.

    Args:
        sigma: The standard deviation at each restart.
        adaptive: Whether `sigma` follows the one-fifth success rule.

    Raises:
        InputError: If `sigma` is not positive and finite, or `adaptive` is not a boolean.
    """

    TARGET_SUCCESS_RATE = 0.2
    MAX_SIGMA = 1e6

    def __init__(self, sigma: float = 0.1, adaptive: bool = True) -> None:
        self.sigma = _validate_step_size("sigma", sigma)
        self.adaptive = validate_flag("adaptive", adaptive)
        self._initial_sigma = self.sigma
        self._previous_merits = np.empty(0)

    def begin(self, context: SolverContext, center: Array) -> None:
        """Reset `sigma`."""
        self.sigma = self._initial_sigma

    def __call__(self, walkers: Walkers, rng: np.random.Generator) -> tuple[Array, int]:
        self._previous_merits = -walkers.scores
        return walkers.states + self.sigma * rng.standard_normal(walkers.states.shape), 1

    def learn(self, points: Array, merits: Array) -> None:
        """Adapt `sigma` to the fraction of `merits` that improved."""
        if self.adaptive:
            success_rate = np.mean(merits < self._previous_merits)
            factor = np.exp(success_rate - self.TARGET_SUCCESS_RATE)
            self.sigma = min(self.sigma * factor, self.MAX_SIGMA)


class Langevin(Gaussian):
    """A Gaussian step with a drift along the negative gradient. It requires `jac`."""

    DRIFT_RATIO = 2
    """The drift of a walker with the median gradient, relative to its diffusion."""

    def begin(self, context: SolverContext, center: Array) -> None:
        """Reset `sigma`.

        Raises:
            InputError: If the minimization has no gradient.
        """
        if context.gradient is None:
            raise InputError("The Langevin move requires a gradient: pass jac=.")
        super().begin(context, center)
        self._gradient = context.gradient

    def __call__(self, walkers: Walkers, rng: np.random.Generator) -> tuple[Array, int]:
        gradients = np.nan_to_num([self._gradient(point) for point in walkers.states])
        median_norm = np.sqrt(np.median((gradients**2).mean(axis=1))) or 1.0
        points, _ = super().__call__(walkers, rng)
        return points - self.DRIFT_RATIO * self.sigma / median_norm * gradients, 1


class Covariance:
    """A generation of CMA-ES, which samples from its own distribution and not around the walkers.

    Args:
        sigma: The step size at each restart.
        modeled: Whether to run generations on a surrogate model between the real ones.

    Raises:
        InputError: If `sigma` is not positive and finite, or `modeled` is not a boolean.
    """

    def __init__(self, sigma: float = 0.2, modeled: bool = True) -> None:
        self.sigma = _validate_step_size("sigma", sigma)
        self.modeled = validate_flag("modeled", modeled)

    def begin(self, context: SolverContext, center: Array) -> None:
        """Restart the distribution at `center`."""
        self._cma_es = CmaEs(context.space, center, self.sigma, use_surrogate=self.modeled)

    def __call__(self, walkers: Walkers, rng: np.random.Generator) -> tuple[Array, int]:
        return self._cma_es.ask(len(walkers), rng), 1

    def learn(self, points: Array, merits: Array) -> None:
        """Update the distribution."""
        self._cma_es.tell(points, merits)


class Difference:
    """Differential evolution's current-to-pbest/1 mutation, with binomial crossover.

    The scale factor and the crossover rate are drawn for each walker.
    """

    ELITE_DIVISOR = 5
    """Each walker moves toward one of the best `n_walkers // ELITE_DIVISOR` walkers."""
    MIN_SCALE_FACTOR = 0.3
    SCALE_FACTOR_RANGE = 0.7
    MAX_CROSSOVER_RATE = 1.5
    """Above 1, so that a third of the walkers change every coordinate."""

    def __call__(self, walkers: Walkers, rng: np.random.Generator) -> tuple[Array, int]:
        points = walkers.states
        count, dim = points.shape
        elite_count = max(count // self.ELITE_DIVISOR, 1)
        elites = np.argsort(-walkers.scores)[rng.integers(elite_count, size=count)]
        first, second = rng.integers(count, size=(2, count))
        scale_draws, crossover_draws = rng.random((2, count, 1))
        scale_factors = self.MIN_SCALE_FACTOR + self.SCALE_FACTOR_RANGE * scale_draws
        steps = scale_factors * (points[elites] - points + points[first] - points[second])
        crossover_mask = rng.random(points.shape) < self.MAX_CROSSOVER_RATE * crossover_draws
        crossover_mask[np.arange(count), rng.integers(dim, size=count)] = True
        return np.where(crossover_mask, points + steps, points), 1


class Coordinate:
    """A Gaussian step in a few adjacent coordinates, with a random step size.

    Args:
        count: The number of coordinates.
        smallest: The smallest step size, relative to the largest, which is most of the range.

    Raises:
        InputError: If `count` is not a positive integer, or `smallest` is not in (0, 1].
    """

    MAX_SIGMA = 0.6

    def __init__(self, count: int = 1, smallest: float = 0.02) -> None:
        self.count = validate_positive_int("count", count, MAX_VARIABLES)
        self.smallest = _validate_step_size("smallest", smallest, maximum=1)

    def __call__(self, walkers: Walkers, rng: np.random.Generator) -> tuple[Array, int]:
        points = walkers.states.copy()
        n_walkers, dim = points.shape
        axes = (rng.integers(dim, size=(n_walkers, 1)) + np.arange(self.count)) % dim
        sigmas = self.MAX_SIGMA * self.smallest ** (rng.random((n_walkers, 1)) ** 2)
        points[np.arange(n_walkers)[:, None], axes] += sigmas * rng.standard_normal(axes.shape)
        return points, 1


class Uniform:
    """A uniformly random point, independent of the walker."""

    def begin(self, context: SolverContext, center: Array) -> None:
        """Read the bounds from `context`."""
        self._space = context.space

    def __call__(self, walkers: Walkers, rng: np.random.Generator) -> tuple[Array, int]:
        return self._space.sample(len(walkers), rng), 1


class Mixture:
    """Selects one move for each step, by probability matching on the recent success rates.

    The first step after a restart uses the first move.

    Args:
        moves: At least one move.

    Raises:
        InputError: If `moves` is not a list of at least one function or callable instance.
    """

    INITIAL_SUCCESS_RATE = 0.3
    LEARNING_RATE = 0.2
    MIN_WEIGHT = 0.02

    def __init__(self, moves: Sequence[Policy]) -> None:
        validate_moves(moves)
        self.moves = list(moves)
        self.success_rates = np.full(len(moves), self.INITIAL_SUCCESS_RATE)
        self._selected_index = 0
        self._previous_merits = np.empty(0)
        self._has_started = False

    def begin(self, context: SolverContext, center: Array) -> None:
        """Restart every move."""
        self._has_started = False
        for move in self.moves:
            _call_hook(move, "begin", context, center)

    def __call__(self, walkers: Walkers, rng: np.random.Generator) -> tuple[Array, Array | int]:
        self._selected_index = 0
        if self._has_started:
            cumulative = np.cumsum(self.success_rates + self.MIN_WEIGHT)
            self._selected_index = int(cumulative.searchsorted(cumulative[-1] * rng.random()))
        self._has_started = True
        self._previous_merits = -walkers.scores
        move = self.moves[self._selected_index]
        points, repeats = move(walkers, rng)
        if np.shape(points) != walkers.states.shape or np.isnan(points).any():
            raise InputError(
                f"A move must return numbers of shape {walkers.states.shape} and a repeat count; "
                f"{move!r} returned shape {np.shape(points)}, or NaN."
            )
        return points, repeats

    def learn(self, points: Array, merits: Array) -> None:
        """Update the success rate of the last move, and pass the outcome to that move."""
        index = self._selected_index
        success_rate = np.count_nonzero(merits < self._previous_merits) / len(merits)
        self.success_rates[index] += self.LEARNING_RATE * (success_rate - self.success_rates[index])
        _call_hook(self.moves[index], "learn", points, merits)


def depends_on_walkers(move: Policy) -> bool:
    """Return whether cloning can affect the proposals of `move`."""
    if isinstance(move, Mixture):
        return any(map(depends_on_walkers, move.moves))
    return type(move) not in (Covariance, Uniform)


def validate_moves(moves: object) -> None:
    """Raise `InputError` unless `moves` holds at least one move, and nothing else."""
    if isinstance(moves, str) or not isinstance(moves, Collection):
        raise InputError(f"moves must be a list, such as [Gaussian()], not {moves!r:.100}.")
    if not len(moves):
        raise InputError("moves must contain at least one move.")
    for index, move in enumerate(moves):
        if isinstance(move, type) or not callable(move):
            raise InputError(
                f"moves[{index}] must be a function or a callable instance, such as Gaussian(), "
                f"not {move!r:.100}."
            )


def _validate_step_size(name: str, value: float, maximum: float = np.inf) -> float:
    return validate_number(name, validate_positive_number(name, value), maximum=maximum)


def _call_hook(move: Policy, name: str, *arguments: object) -> None:
    hook: Callable[..., object] | None = getattr(move, name, None)
    if hook is not None:
        hook(*arguments)
