"""iCEM (Pinneri et al., 2020): the cross-entropy method with colored noise and a warm start."""

from dataclasses import dataclass

import numpy as np

from fmc.planning.controllers.protocol import ControllerConfig
from fmc.planning.controllers.rollout import (
    RolloutController,
    create_vector_sampler,
    shift_sequence,
)
from fmc.planning.controllers.sequence_evaluator import EvaluatedSequences
from fmc.utils.types import Array


@dataclass(frozen=True)
class IcemConfig:
    """The settings of `IcemController`.

    Attributes:
        elite_fraction: The number of elites, as a fraction of one generation.
        min_elites: The minimum number of elites.
        noise_beta: β: the noise power is proportional to frequency^−β.
        initial_std: The standard deviation at the start of a decision, as a fraction of the range.
        mean_momentum: α: the weight of the previous mean in its update.
        std_momentum: The weight of the previous standard deviation in its update.
        terminating_depth: The default depth once a rollout has terminated, as a fall is slow.
        depth_scale: Otherwise the default depth is this divided by sqrt(action size).
        min_rollouts: The default depth is short enough for this many rollouts.
    """

    elite_fraction: float = 1 / 6
    min_elites: int = 4
    noise_beta: float = 1.3
    initial_std: float = 0.35
    mean_momentum: float = 0.1
    std_momentum: float = 0.3
    terminating_depth: int = 40
    depth_scale: float = 34
    min_rollouts: int = 12


class IcemController(RolloutController):
    """A `Controller` for vector actions. Elites are chosen among all sequences of a decision."""

    state_attributes = (*RolloutController.state_attributes, "_previous_mean")
    icem_config = IcemConfig()

    def __init__(self, config: ControllerConfig) -> None:
        super().__init__(config)
        self._bounds = create_vector_sampler(config)
        self._previous_mean: Array | None = None

    def _get_default_depth(self, budget: int) -> float:
        settings = self.icem_config
        depth = settings.depth_scale / np.sqrt(self._bounds.low.size)
        if self._evaluator.can_terminate:
            depth = settings.terminating_depth
        return min(depth, budget / settings.min_rollouts)

    def _start_refinement(self, population: EvaluatedSequences) -> None:
        if self._previous_mean is None:
            self._mean = population.get_best()
        else:
            self._mean = shift_sequence(self._previous_mean, population.actions.shape[1])
        self._std = self.icem_config.initial_std * (self._bounds.high - self._bounds.low)

    def _sample_generation(self, population: EvaluatedSequences, size: int) -> Array:
        bounds = self._bounds
        shape = (size, len(self._mean), bounds.low.size)
        noise = sample_colored_noise(self._config.rng, self.icem_config.noise_beta, shape)
        sequences = self._mean + self._std * noise.reshape(size, *self._mean.shape)
        sequences = np.clip(sequences, bounds.low, bounds.high)
        if bounds.integer_mask is None:
            return sequences
        return np.where(bounds.integer_mask, np.rint(sequences), sequences)

    def _update_distribution(self, population: EvaluatedSequences, size: int) -> None:
        settings = self.icem_config
        elite_count = max(settings.min_elites, int(size * settings.elite_fraction))
        elites = population.actions[np.argsort(-population.returns)[:elite_count]]
        alpha = settings.mean_momentum
        self._mean = alpha * self._mean + (1 - alpha) * elites.mean(axis=0)
        self._previous_mean = self._mean
        momentum = settings.std_momentum
        self._std = momentum * self._std + (1 - momentum) * elites.std(axis=0)


def sample_colored_noise(
    rng: np.random.Generator, beta: float, shape: tuple[int, int, int]
) -> Array:
    """Return `(count, depth, width)` noise of unit variance, with power ∝ frequency^−β."""
    count, depth, width = shape
    if depth <= 2:  # too short to have a spectrum
        return rng.standard_normal(shape)
    amplitudes = np.maximum(np.arange(depth // 2 + 1), 1)[:, None] ** (-beta / 2)
    real, imaginary = amplitudes * rng.standard_normal((2, count, len(amplitudes), width))
    noise = np.fft.irfft(real + 1j * imaginary, depth, axis=1)
    return noise / np.sqrt(np.mean(noise**2))
