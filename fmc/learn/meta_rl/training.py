"""Meta-training of a `LearnedPosterior` with a variational information bottleneck."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from fmc.learn.meta_rl import latent
from fmc.learn.meta_rl.family import Family
from fmc.learn.meta_rl.latent import LATENT_SIZE, LAYER_COUNT, LearnedPosterior
from fmc.learn.meta_rl.training_data import TARGETS_PER_TASK, TransitionBuffer
from fmc.learn.optional_dependencies import require_learn_extra
from fmc.utils.data_validation import validate_instance
from fmc.utils.types import Array, Seed
from fmc.utils.validation import resolve_rng, validate_callable, validate_positive_int

with require_learn_extra():
    import torch

_DEFAULT_STEPS = 4000
_MAX_TRAINING_TASKS = 400
_META_BATCH_SIZE = 32
_HIDDEN_SIZE = 64
_DECODER_OUTPUT_SIZE = 2  # the planning reward and the observed reward
_INITIAL_BIAS_STD = 0.1
_KL_WEIGHT = 0.005
_LEARNING_RATE = 4e-3
_DECAY_SLOPE = 1.5  # the learning rate decays linearly to 0 over the last 1 / 1.5 of the steps
_STD_EPSILON = 1e-6


def train_posterior(
    family: Family,
    steps: int | None = None,
    rng: Seed = None,
    callback: Callable[[float], object] | None = None,
) -> LearnedPosterior:
    """Train an encoder and a reward decoder on up to 400 training tasks of a family.

    The loss is the decoder's absolute error plus the KL divergence of the encoder's Gaussian from
    N(0, I). This is the context encoder of PEARL (Rakelly et al., arXiv 1903.08254), trained by
    reward prediction instead of through an actor-critic.

    Args:
        family: The family whose `training` tasks are used.
        steps: The number of Adam steps, each on 32 tasks. Default: 4,000.
        rng: A seed or a generator.
        callback: Called after each step with the fraction of steps completed.

    Returns:
        The trained posterior, which does not depend on PyTorch.

    Raises:
        InputError: If an argument is invalid, or PyTorch is not installed.
    """
    validate_instance("family", family, Family)
    validate_callable("callback", callback)
    steps = validate_positive_int("steps", _DEFAULT_STEPS if steps is None else steps)
    rng = resolve_rng(rng)
    tasks = rng.permutation(family.tasks["training"])[:_MAX_TRAINING_TASKS]
    all_task_indices = np.arange(len(tasks))
    buffer = TransitionBuffer(family, tasks, rng)

    features = latent.concatenate_features(family, buffer.states, buffer.actions)
    rewards = buffer.sample_targets(all_task_indices).rewards
    statistics = {
        "mean": features.mean(axis=0),
        "spread": features.std(axis=0) + _STD_EPSILON,
        "reward_size": np.array(rewards.std() + _STD_EPSILON),
    }
    posterior = LearnedPosterior(family, statistics)
    feature_count = features.shape[1]
    parameters = _initialize_mlp("encoder", feature_count + 1, 2 * LATENT_SIZE, rng)
    parameters |= _initialize_mlp("decoder", feature_count + LATENT_SIZE, _DECODER_OUTPUT_SIZE, rng)

    optimizer = torch.optim.Adam(parameters.values(), fused=True)
    for step in range(steps):
        task_indices = rng.integers(len(tasks), size=_META_BATCH_SIZE)
        optimizer.zero_grad()
        loss = _compute_loss(posterior, parameters, buffer, task_indices, rng)
        torch.autograd.backward(loss)
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min(1, _DECAY_SLOPE * (1 - step / steps))
        optimizer.step()
        if callback:
            callback((step + 1) / steps)

    posterior.weights |= {name: value.detach().numpy() for name, value in parameters.items()}
    contexts, _ = buffer.sample_contexts(all_task_indices)
    posterior.weights["known"], _ = latent.encode_context(posterior, contexts)
    return posterior


def _compute_loss(
    posterior: LearnedPosterior,
    parameters: dict[str, torch.Tensor],
    buffer: TransitionBuffer,
    task_indices: Array,
    rng: np.random.Generator,
) -> torch.Tensor:
    """Return the loss of `parameters` on one meta-batch. `posterior` standardizes the inputs."""
    contexts, context_mask = buffer.sample_contexts(task_indices)
    mean, variance = latent.infer_latent_gaussian(
        parameters, _to_tensor(posterior.encodable(contexts)), _to_tensor(context_mask)
    )
    latents = mean + variance.sqrt() * _to_tensor(rng.standard_normal(mean.shape))

    targets = buffer.sample_targets(task_indices)
    features = _to_tensor(posterior.inputs(targets.states, targets.actions))
    repeated_latents = latents[:, None].expand(-1, TARGETS_PER_TASK, -1)
    predictions = latent.evaluate_mlp(
        parameters, "decoder", torch.cat([features, repeated_latents], 2)
    )
    errors = predictions - _to_tensor(targets.rewards / posterior.weights["reward_size"])
    kl_divergence = 0.5 * (mean**2 + variance - variance.log() - 1).sum(1)
    return errors.abs().sum(2).mean() + _KL_WEIGHT * kl_divergence.mean()


def _initialize_mlp(
    name: str, input_size: int, output_size: int, rng: np.random.Generator
) -> dict[str, torch.Tensor]:
    """Return the parameters of the perceptron `name`, with LeCun normal initialization."""
    layer_sizes = [input_size, *[_HIDDEN_SIZE] * (LAYER_COUNT - 1), output_size]
    arrays = {}
    for layer, (fan_in, fan_out) in enumerate(pairwise(layer_sizes)):
        arrays[f"{name}{layer}"] = rng.standard_normal((fan_in, fan_out)) / np.sqrt(fan_in)
        arrays[f"{name}{layer}_bias"] = _INITIAL_BIAS_STD * rng.standard_normal(fan_out)
    return {key: _to_tensor(array).requires_grad_() for key, array in arrays.items()}


def _to_tensor(array: Array) -> torch.Tensor:
    return torch.as_tensor(array, dtype=torch.float32)
