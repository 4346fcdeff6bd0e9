"""Behavior cloning of a dataset's actions with a small multilayer perceptron."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np
from gymnasium.spaces import Discrete

from fmc.learn.datasets.recording import Recording, validate_recording
from fmc.learn.optional_dependencies import require_learn_extra
from fmc.learn.probing.network_weights import fork_torch_rng
from fmc.learn.probing.normalizer import CONSTANT_TOLERANCE
from fmc.storage.archive import read_archive, write_archive
from fmc.utils.data_validation import validate_instance
from fmc.utils.types import PathLike, Seed
from fmc.utils.validation import InputError, resolve_rng, validate_positive_int

with require_learn_extra():
    import torch
    from torch import nn

FORMAT_VERSION = 1

_BATCH_SIZE = 256
_LEARNING_RATE = 1e-3
_WEIGHT_DECAY = 0.1
_MAX_WIDTH = 8192
_MAX_ACTION_COUNT = 100_000

# Larger images are average-pooled to one of these shapes, which have fewer elements.
_MAX_IMAGE_SIZE = 2048
_POOLED_CHANNELS_LAST_SHAPE = (48, 40, 1)
_POOLED_FRAME_SHAPE = (22, 22)
_MAX_POOLED_FRAMES = 4


class Imitator(nn.Module):
    """A policy network with the ReLU layers `hidden1` and `hidden2`, and the linear `output`.

    Args:
        inputs: The number of features of a flattened observation, after pooling.
        width: The number of units in each hidden layer.
        outputs: The number of discrete actions, or the size of a continuous action.

    Attributes:
        mean: `(inputs,)`, the training mean of each feature.
        spread: `(inputs,)`, the standard deviation of each feature, or infinity for a constant.
    """

    mean: torch.Tensor
    spread: torch.Tensor

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        inputs = validate_positive_int("inputs", inputs)
        width = validate_positive_int("width", width)
        outputs = validate_positive_int("outputs", outputs)
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))
        self.hidden1 = _Hidden(inputs, width)
        self.hidden2 = _Hidden(width, width)
        self.output = nn.Linear(width, outputs)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        """Evaluate the policy.

        Args:
            observations: `(batch, ...)` floats. Images with over 2,048 values are average-pooled.

        Returns:
            `(batch, outputs)` logits or continuous actions.

        Raises:
            InputError: If `observations` is not a tensor with `inputs` features per row.
        """
        validate_instance("observations", observations, torch.Tensor)
        features = _flatten_observations(observations)
        if features.shape[1] != len(self.mean):
            raise InputError(
                f"observations must have {len(self.mean)} features per row, not shape "
                f"{tuple(observations.shape)}."
            )
        standardized = (features - self.mean) / self.spread
        return self.output(self.hidden2(self.hidden1(standardized)))

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the `state_dict` to a NumPy archive.

        Args:
            path: The output file.
            overwrite: Whether to replace an existing file.

        Raises:
            InputError: If `path` is not writable, or exists and `overwrite` is false.
        """
        arrays = {name: tensor.numpy() for name, tensor in self.state_dict().items()}
        write_archive(path, "imitator", FORMAT_VERSION, {}, arrays, overwrite)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a network.

        Args:
            path: A file that `save` wrote.

        Returns:
            The stored network.

        Raises:
            InputError: If the file is unreadable, damaged or has another format.
        """
        # On the meta device, construction allocates no memory and draws no random numbers.
        with read_archive(path, "imitator", FORMAT_VERSION) as (_, arrays), torch.device("meta"):
            width, input_size = arrays["hidden1.weight"].shape
            network = cls(input_size, width, len(arrays["output.bias"]))
            state_dict = {name: torch.from_numpy(array).float() for name, array in arrays.items()}
            network.load_state_dict(state_dict, assign=True)
        return network


def imitate(
    recording: Recording, width: int = 256, steps: int = 2000, rng: Seed = None
) -> Imitator:
    """Train an `Imitator` by behavior cloning.

    The loss is cross-entropy for a `Discrete` action space, and mean squared error otherwise.

    Args:
        recording: The observations and the actions to imitate.
        width: The number of units in each hidden layer.
        steps: The number of AdamW steps, each on 256 rows.
        rng: A seed or a generator. The state of PyTorch's global generator is preserved.

    Returns:
        The trained network.

    Raises:
        InputError: If an argument is invalid, or an observation is not finite.
    """
    validate_recording(recording, "actions")
    width = validate_positive_int("width", width, _MAX_WIDTH)
    steps = validate_positive_int("steps", steps)
    rng = resolve_rng(rng)
    row_count = len(recording.actions)
    space = recording.action_space
    compute_loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    if isinstance(space, Discrete):
        targets = torch.tensor(recording.actions.astype(np.int64) - int(space.start))
        output_size = validate_positive_int("action_space.n", space.n, _MAX_ACTION_COUNT)
        compute_loss = nn.functional.cross_entropy
    else:
        targets = torch.tensor(recording.actions.reshape(row_count, -1)).float()
        output_size = targets.shape[1]
        compute_loss = nn.functional.mse_loss

    # Pooling in chunks avoids a float copy of all full-size images.
    chunks = np.array_split(recording.observations, math.ceil(row_count / _BATCH_SIZE))
    inputs = torch.cat([_flatten_observations(torch.tensor(chunk).float()) for chunk in chunks])
    if not inputs.isfinite().all():
        raise InputError("recording.observations contains NaN or infinity.")
    with fork_torch_rng(rng):
        network = Imitator(inputs.shape[1], width, output_size)
    network.mean = inputs.mean(0)
    stds = inputs.std(0, correction=0)
    network.spread = stds.where(stds > CONSTANT_TOLERANCE * network.mean.abs(), math.inf)

    optimizer = torch.optim.AdamW(
        network.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
    )
    for _ in range(steps):
        rows = torch.from_numpy(rng.integers(row_count, size=_BATCH_SIZE))
        optimizer.zero_grad()
        torch.autograd.backward(compute_loss(network(inputs[rows]), targets[rows]))
        optimizer.step()
    return network


class _Hidden(nn.Linear):
    """A linear layer followed by ReLU. Its class name is part of the keys of cached activations."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return super().forward(input).relu()


def _flatten_observations(observations: torch.Tensor) -> torch.Tensor:
    """Return `(batch, features)`, after average pooling if the observations are large images."""
    if observations.ndim > 2 and observations[0].numel() > _MAX_IMAGE_SIZE:
        images = observations.reshape(*observations.shape[:3], -1)
        is_channels_first = images.shape[1] < images.shape[3]
        if is_channels_first:
            pooled_shape = (min(images.shape[1], _MAX_POOLED_FRAMES), *_POOLED_FRAME_SHAPE)
        else:
            pooled_shape = _POOLED_CHANNELS_LAST_SHAPE
        observations = nn.functional.adaptive_avg_pool3d(images, pooled_shape)
    return observations.reshape(len(observations), -1)
