"""The protocol for posteriors over tasks, and exact Bayesian inference on a grid."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from fmc.learn.meta_rl.context import Context, validate_context
from fmc.learn.meta_rl.family import Family, RewardFunction
from fmc.utils.data_validation import validate_array, validate_instance
from fmc.utils.types import Array
from fmc.utils.validation import resolve_rng, validate_positive_number

_MAX_BATCH_SIZE = 2**16  # pairs of a hypothesis and a transition per call of the reward function


class Belief(NamedTuple):
    """A categorical distribution over task hypotheses.

    Attributes:
        guesses: `(hypotheses, size)`, task parameters or latent vectors.
        log_weights: `(hypotheses,)`, unnormalized log probabilities.
    """

    guesses: Array
    log_weights: Array

    @property
    def weights(self) -> Array:
        """`(hypotheses,)`, the normalized probabilities."""
        weights = np.exp(self.log_weights - self.log_weights.max())
        return weights / weights.sum()

    @property
    def mean(self) -> Array:
        """`(size,)`, the mean of the distribution."""
        return self.weights @ self.guesses

    @property
    def variance(self) -> Array:
        """`(size,)`, the variance of each component."""
        return self.weights @ (self.guesses - self.mean) ** 2

    def draw(self, rng: np.random.Generator) -> Array:
        """Sample one hypothesis with the Gumbel-max trick.

        For a fixed generator state, the sample changes only when new evidence lowers its weight
        relative to another hypothesis.

        Args:
            rng: The source of the Gumbel noise.

        Returns:
            One row of `guesses`.

        Raises:
            InputError: If `rng` is not a generator or a seed.
        """
        rng = resolve_rng(rng)
        gumbel_noise = rng.gumbel(size=len(self.guesses))
        return self.guesses[(self.log_weights + gumbel_noise).argmax()]


@runtime_checkable
class Posterior(Protocol):
    """A model that infers the task from a context and predicts rewards under a hypothesis.

    Attributes:
        family: The family that contains the task.
    """

    family: Family

    def belief(self, context: Context, rng: np.random.Generator) -> Belief:
        """Infer the task. The result must not depend on the order of the transitions.

        Args:
            context: The observed transitions. An empty context gives the prior.
            rng: The generator for any sampling of hypotheses.

        Returns:
            The posterior distribution.
        """

    def reward(self, guesses: Array, states: Array, actions: Array) -> Array:
        """Predict the reward that the planner maximizes.

        Args:
            guesses: `(batch, size)`, rows of `Belief.guesses`.
            states: `(batch, state_size)`, the states after the actions.
            actions: `(batch, *action_shape)`.

        Returns:
            `(batch,)` rewards.
        """


class GridPosterior:
    """The exact `Posterior` over `family.grid`, for a uniform prior and Gaussian reward noise.

    Args:
        family: The family whose `grid` is the support.
        error: The standard deviation of the reward noise.

    Raises:
        InputError: If `family` is not a `Family`, or `error` is not positive.
    """

    def __init__(self, family: Family, error: float = 0.05) -> None:
        validate_instance("family", family, Family)
        self.family = family
        self._reward_std = validate_positive_number("error", error)

    def belief(self, context: Context, rng: np.random.Generator) -> Belief:
        """Weight each task of the grid by its likelihood.

        Args:
            context: The observed transitions.
            rng: Required by `Posterior`. Exact inference draws no random numbers.

        Returns:
            The posterior distribution over `family.grid`.

        Raises:
            InputError: If `context` does not match the family.
        """
        context = validate_context(
            "context", context, self.family.start.shape, self.family.actions.shape
        )
        grid = np.asarray(self.family.grid)
        return compute_belief(grid, self.family.reward, context.sorted(), self._reward_std)

    def reward(self, guesses: Array, states: Array, actions: Array) -> Array:
        """Evaluate `family.planning_reward`.

        Args:
            guesses: `(batch, task_size)`, task parameters.
            states: `(batch, state_size)`, the states after the actions.
            actions: `(batch, *action_shape)`.

        Returns:
            `(batch,)` rewards.

        Raises:
            InputError: If an argument has the wrong type or shape.
        """
        task_size = self.family.tasks["training"].shape[1]
        guesses = validate_array("guesses", guesses, ("batch", task_size), finite=False)
        return self.family.planning_reward(guesses, states, actions)


def compute_belief(
    hypotheses: Array, predict_rewards: RewardFunction, context: Context, reward_std: float
) -> Belief:
    """Weight `hypotheses` by the Gaussian likelihood of all observed rewards, zeros included."""
    hypothesis_count = len(hypotheses)
    chunk_size = 1 + _MAX_BATCH_SIZE // hypothesis_count
    squared_errors = np.zeros(hypothesis_count)
    for start in range(0, len(context.rewards), chunk_size):
        row_indices = np.arange(start, min(start + chunk_size, len(context.rewards)))
        pairs = context.take(np.tile(row_indices, hypothesis_count))
        repeated_hypotheses = hypotheses.repeat(len(row_indices), axis=0)
        errors = predict_rewards(repeated_hypotheses, pairs.states, pairs.actions) - pairs.rewards
        squared_errors += (errors**2).reshape(hypothesis_count, -1).sum(axis=1)
    return Belief(hypotheses, -0.5 * squared_errors / reward_std**2)
