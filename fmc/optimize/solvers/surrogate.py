"""A ranking surrogate for CMA-ES: kernel ridge regression in the metric of the distribution."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from fmc.optimize.numerics import HUGE, TINY
from fmc.optimize.solvers.cma_es_update import Distribution, whiten_points
from fmc.optimize.solvers.context import INFEASIBLE_MERIT
from fmc.utils.jit import compile_kernel
from fmc.utils.types import Array


@dataclass(frozen=True)
class SurrogateConfig:
    """The settings of `Surrogate`.

    Attributes:
        max_dim: No model is fitted above this dimension.
        max_training_size: The training set holds the latest `base_training_size` + dim (dim + 6)
            evaluations, up to this limit.
        base_training_size: See `max_training_size`.
        min_training_generations: The training set must be able to hold this many generations.
        gamma: The kernel's inverse squared length scale, relative to the variance of the inputs.
        ridge: The regularization, which also smooths small-scale ruggedness.
        outlier_scale: Targets beyond this multiple of their median are compressed
            logarithmically, because they would otherwise dominate the fit.
        initial_error: The ranking error assumed before the first validation.
        error_smoothing: The weight of the latest ranking error in its moving average.
        max_error: Above this ranking error the model is not used. A random ranking has 0.5.
        max_backoff: The most generations between fits while the error exceeds `max_error`.
        max_generations: The surrogate generations per real generation, at an error of 0.
        generations_exponent: How fast that number falls as the error approaches `max_error`.
    """

    max_dim: int = 40
    max_training_size: int = 400
    base_training_size: int = 40
    min_training_generations: int = 3
    gamma: float = 0.05
    ridge: float = 3e-5
    outlier_scale: float = 10
    initial_error: float = 0.3
    error_smoothing: float = 0.3
    max_error: float = 0.45
    max_backoff: int = 15
    max_generations: int = 16
    generations_exponent: float = 1.5


DEFAULT_CONFIG = SurrogateConfig()


class KernelModel:
    """Kernel ridge regression with an inverse multiquadric kernel on whitened points."""

    def __init__(
        self,
        distribution: Distribution,
        points: Array,
        merits: Array,
        config: SurrogateConfig = DEFAULT_CONFIG,
    ) -> None:
        self._distribution = Distribution._make(array.copy() for array in distribution)
        self._inputs = whiten_points(distribution, points)
        self._gamma = config.gamma / max(float(self._inputs.var(axis=1).sum()), TINY)
        gaps = merits - merits.min()
        median_gap = np.partition(gaps, len(gaps) // 2)[len(gaps) // 2] or 1.0
        targets = np.log1p(gaps / (config.outlier_scale * median_gap))
        gram = _compute_kernel(self._inputs, self._inputs, self._gamma)
        gram.flat[:: len(gram) + 1] += config.ridge
        _, weights, error_code = lapack.dposv(gram.T, targets - targets.max(), overwrite_a=1)
        self._weights = np.zeros(len(points)) if error_code else weights

    def predict(self, points: Array) -> Array:
        """Return `(n,)` scores whose order approximates the order of the merits of `points`."""
        inputs = whiten_points(self._distribution, points)
        return _compute_kernel(inputs, self._inputs, self._gamma) @ self._weights


class Surrogate:
    """Keeps a `KernelModel` of the latest evaluations, and tracks its error on new ones.

    Attributes:
        model: The model for the next generation, if one is worth using.
        error: The moving average of `compute_ranking_error`.
    """

    def __init__(self, dim: int, config: SurrogateConfig = DEFAULT_CONFIG) -> None:
        self.model: KernelModel | None = None
        self.error = config.initial_error
        self._config = config
        self._dim = dim
        self._capacity = min(config.base_training_size + dim * (dim + 6), config.max_training_size)
        self._points = np.empty((0, dim))
        self._merits = np.empty(0)
        self._backoff = 0
        self._remaining_backoff = 0

    @property
    def generation_count(self) -> int:
        """The number of generations to run on `model` before the next real one."""
        config = self._config
        accuracy = max(1 - self.error / config.max_error, 0)
        return round(config.max_generations * accuracy**config.generations_exponent)

    def update(self, distribution: Distribution, points: Array, merits: Array) -> None:
        """Validate the model on a real generation, and refit it in the updated `distribution`."""
        config = self._config
        min_capacity = config.min_training_generations * len(points)
        if self._dim <= config.max_dim and min_capacity <= self._capacity:
            if self.model is not None:
                self._record_error(self.model.predict(points), np.minimum(merits, HUGE))
            feasible_mask = np.abs(merits) < INFEASIBLE_MERIT
            self._points = np.concatenate([self._points, points[feasible_mask]])[-self._capacity :]
            self._merits = np.concatenate([self._merits, merits[feasible_mask]])[-self._capacity :]
        self.model = None
        if self._remaining_backoff:
            self._remaining_backoff -= 1
        elif len(self._merits) > self._dim + 2 and np.ptp(self._merits) > 0:
            self.model = KernelModel(distribution, self._points, self._merits, config)

    def _record_error(self, predictions: Array, merits: Array) -> None:
        config = self._config
        error = compute_ranking_error(predictions, merits)
        self.error += config.error_smoothing * (error - self.error)
        # Exponential backoff saves the cost of fitting a model that keeps failing.
        is_failing = self.error > config.max_error
        self._backoff = min(2 * self._backoff + 1, config.max_backoff) if is_failing else 0
        self._remaining_backoff = self._backoff


@compile_kernel
def compute_ranking_error(predictions: Array, merits: Array) -> float:
    """Return the fraction of discordant pairs (the Kendall distance). A tie counts as half."""
    total = 0.0
    for i in range(len(merits)):
        for j in range(i):
            total += 1 - np.sign(predictions[i] - predictions[j]) * np.sign(merits[i] - merits[j])
    return total / (len(merits) * (len(merits) - 1))


@compile_kernel
def _compute_kernel(inputs: Array, training_inputs: Array, gamma: float) -> Array:
    """Return the `(n, m)` kernel matrix between the columns of `(dim, n)` and `(dim, m)` arrays."""
    kernel = np.zeros((inputs.shape[1], training_inputs.shape[1]))
    for k in range(inputs.shape[1]):
        row = kernel[k]
        for i in range(len(inputs)):
            coordinate = inputs[i, k]
            training_coordinates = training_inputs[i]
            for m in range(len(row)):
                row[m] += (training_coordinates[m] - coordinate) ** 2
        for m in range(len(row)):
            row[m] = 1 / np.sqrt(1 + gamma * row[m])
    return kernel
