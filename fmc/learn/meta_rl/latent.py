"""A posterior over a learned latent task variable. Inference uses NumPy only."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Discrete

from fmc.learn.meta_rl.context import Context, validate_context
from fmc.learn.meta_rl.family import Family
from fmc.learn.meta_rl.posteriors import Belief, compute_belief
from fmc.storage.archive import read_archive, write_archive
from fmc.utils.data_validation import Shape, validate_array, validate_instance
from fmc.utils.types import Array, PathLike
from fmc.utils.validation import InputError, resolve_rng

FORMAT_VERSION = 1
LATENT_SIZE = 5
LAYER_COUNT = 4

_PLANNING_REWARD_COLUMN = 0
_OBSERVED_REWARD_COLUMN = 1
_LATENT_SAMPLE_COUNT = 64
_REWARD_STD = 0.1
_MAX_LOG2_PRECISION = 20
_MAX_WEIGHT_DIMENSION = 10_000


def evaluate_mlp(weights: Mapping[str, Any], name: str, inputs: Any) -> Any:
    """Evaluate the ReLU multilayer perceptron `name` on NumPy arrays or on PyTorch tensors."""
    hidden = inputs
    for layer in range(LAYER_COUNT):
        if layer > 0:
            is_array = isinstance(hidden, np.ndarray)
            hidden = np.maximum(hidden, 0, out=hidden) if is_array else hidden.relu()
        hidden = hidden @ weights[f"{name}{layer}"]
        hidden += weights[f"{name}{layer}_bias"]
    return hidden


def infer_latent_gaussian(
    weights: Mapping[str, Any], encoder_inputs: Any, factor_weights: Any
) -> tuple[Any, Any]:
    """Multiply the prior N(0, I) by one Gaussian factor per transition.

    Args:
        weights: The encoder's parameters, as NumPy arrays or as PyTorch tensors.
        encoder_inputs: `(..., transitions, features)`.
        factor_weights: `(..., transitions)`, 1 to include a transition and 0 to exclude it.

    Returns:
        The mean and the diagonal variance of the product, each `(..., LATENT_SIZE)`.
    """
    outputs = evaluate_mlp(weights, "encoder", encoder_inputs)
    log2_precisions = outputs[..., LATENT_SIZE:].clip(-_MAX_LOG2_PRECISION, _MAX_LOG2_PRECISION)
    precisions = 2**log2_precisions * factor_weights[..., None]
    variance = 1 / (1 + precisions.sum(-2))
    mean = variance * (precisions * outputs[..., :LATENT_SIZE]).sum(-2)
    return mean, variance


def concatenate_features(family: Family, states: Array, actions: Array) -> Array:
    """Concatenate `states` and `actions` along the last axis. Discrete actions become one-hot."""
    if isinstance(family.actions, Discrete):
        actions = np.eye(family.actions.n)[actions - family.actions.start]
    return np.concatenate([states, actions], axis=-1)


@dataclass
class LearnedPosterior:
    """A `Posterior` with the context encoder of PEARL (Rakelly et al., arXiv 1903.08254).

    The encoder maps transitions to a Gaussian over a latent task variable, and a decoder maps that
    variable, a state and an action to rewards. `train_posterior` creates instances.

    Attributes:
        family: The family that the model was trained on.
        weights: The parameters `encoder0` to `decoder3_bias`, the input statistics `mean` and
            `spread`, the reward scale `reward_size`, and `known`, the latent mean of each training
            task.
    """

    family: Family
    weights: dict[str, Array]

    def __post_init__(self) -> None:
        validate_instance("family", self.family, Family)
        validate_instance("weights", self.weights, Mapping)

    def belief(self, context: Context, rng: np.random.Generator) -> Belief:
        """Weight latent hypotheses by the likelihood of the context under the decoder.

        The hypotheses are the latent means of the training tasks and, once a nonzero reward has
        been observed, 64 samples from the encoder's Gaussian.

        Args:
            context: The observed transitions.
            rng: The generator for the latent samples.

        Returns:
            The posterior distribution over the hypotheses.

        Raises:
            InputError: If `context` does not match the family, or `rng` is invalid.
        """
        context = validate_context(
            "context", context, self.family.start.shape, self.family.actions.shape
        )
        rng = resolve_rng(rng)
        context = context.sorted()
        # The noise is always drawn, so later draws from `rng` do not depend on the context.
        noise = rng.standard_normal((_LATENT_SAMPLE_COUNT, LATENT_SIZE))
        # Most samples of N(0, I) decode to no valid task, so the training tasks act as the prior.
        hypotheses = self.weights["known"]
        if context.rewards.any():
            mean, variance = encode_context(self, context)
            hypotheses = np.vstack([hypotheses, mean + np.sqrt(variance) * noise])
        # The encoder excludes transitions with zero reward, and the likelihood includes them.
        return compute_belief(hypotheses, self._predict_observed_rewards, context, _REWARD_STD)

    def reward(self, guesses: Array, states: Array, actions: Array) -> Array:
        """Predict `family.planning_reward` with the decoder.

        Args:
            guesses: `(batch, 5)`, latent vectors.
            states: `(batch, state_size)`, the states after the actions.
            actions: `(batch, *action_shape)`.

        Returns:
            `(batch,)` rewards.

        Raises:
            InputError: If an argument has the wrong type or shape.
        """
        guesses = validate_array("guesses", guesses, ("batch", LATENT_SIZE), finite=False)
        states, actions = self._validate_batch(states, actions, (len(guesses),))
        return self._decode_rewards(guesses, states, actions)[:, _PLANNING_REWARD_COLUMN]

    def encodable(self, context: Context) -> Array:
        """Convert transitions to the encoder's input.

        Args:
            context: The transitions. Its arrays may have leading batch axes.

        Returns:
            `(..., features + 1)` float32: the result of `inputs` and the scaled reward.

        Raises:
            InputError: If an argument has the wrong type or shape.
        """
        validate_instance("context", context, Context)
        features = self.inputs(context.states, context.actions)
        rewards = context.rewards[..., None] / self.weights["reward_size"]
        return np.concatenate([features, rewards], axis=-1, dtype=np.float32)

    def inputs(self, states: Array, actions: Array) -> Array:
        """Standardize states and actions with the statistics of the training data.

        Args:
            states: `(..., state_size)`.
            actions: `(..., *action_shape)`. Discrete actions are one-hot encoded.

        Returns:
            `(..., features)` float32.

        Raises:
            InputError: If an argument has the wrong type or shape.
        """
        states, actions = self._validate_batch(states, actions, (...,))
        return self._standardize_inputs(states, actions)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the weights and the name of the family to a NumPy archive.

        Args:
            path: The output file.
            overwrite: Whether to replace an existing file.

        Raises:
            InputError: If `path` is not writable, or exists and `overwrite` is false.
        """
        header = {"family": self.family.name}
        write_archive(path, "posterior", FORMAT_VERSION, header, self.weights, overwrite)

    @classmethod
    def load(cls, path: PathLike, family: Family) -> Self:
        """Read a posterior.

        Args:
            path: A file that `save` wrote.
            family: The family that the model was trained on.

        Returns:
            The stored posterior.

        Raises:
            InputError: If the file is unreadable or damaged, or belongs to another family.
        """
        validate_instance("family", family, Family)
        with read_archive(path, "posterior", FORMAT_VERSION) as (header, weights):
            if header["family"] != family.name:
                raise InputError(f"{path} was trained on {header['family']}, not {family.name}.")
            posterior = cls(family, weights)
            posterior._validate_weights()
        return posterior

    def _validate_batch(self, states: Array, actions: Array, axes: Shape) -> tuple[Array, Array]:
        """Return `states` and `actions` as arrays, if both have the leading `axes`."""
        states = validate_array("states", states, (*axes, len(self.family.start)), finite=False)
        action_shape = (*states.shape[:-1], *self.family.actions.shape)
        return states, validate_array("actions", actions, action_shape, finite=False)

    def _standardize_inputs(self, states: Array, actions: Array) -> Array:
        centered = concatenate_features(self.family, states, actions) - self.weights["mean"]
        return (centered / self.weights["spread"]).astype(np.float32)

    def _validate_weights(self) -> None:
        for name, weight in self.weights.items():
            if max(weight.shape, default=0) > _MAX_WEIGHT_DIMENSION:
                raise ValueError(f"{name} has a dimension above {_MAX_WEIGHT_DIMENSION:,}")
            if not np.isfinite(weight).all():
                raise ValueError(f"{name} contains NaN or infinity")
        # Inference with zero and nonzero rewards raises for any missing or misshapen weight.
        space = self.family.actions
        action = space.start if isinstance(space, Discrete) else 0
        states = np.tile(self.family.start, (2, 1))
        actions = np.full((2, *space.shape), action, int)
        for rewards in (np.zeros(2), np.ones(2)):
            self.belief(Context(states, actions, rewards), np.random.default_rng(0))

    def _predict_observed_rewards(self, latents: Array, states: Array, actions: Array) -> Array:
        return self._decode_rewards(latents, states, actions)[:, _OBSERVED_REWARD_COLUMN]

    def _decode_rewards(self, latents: Array, states: Array, actions: Array) -> Array:
        """Return `(batch, 2)`: the planning reward and the observed reward."""
        features = self._standardize_inputs(states, actions)
        inputs = np.concatenate([features, latents], axis=1, dtype=np.float32)
        return evaluate_mlp(self.weights, "decoder", inputs) * self.weights["reward_size"]


def encode_context(posterior: LearnedPosterior, context: Context) -> tuple[Array, Array]:
    """Return the latent mean and variance given the transitions with a nonzero reward."""
    factor_weights = (context.rewards != 0).astype(np.float32)
    return infer_latent_gaussian(posterior.weights, posterior.encodable(context), factor_weights)
