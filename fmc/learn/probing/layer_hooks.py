"""Extraction of one layer's output from any PyTorch module, with a forward hook."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from fmc.learn.optional_dependencies import require_learn_extra
from fmc.learn.probing.network_weights import validate_network
from fmc.utils.data_validation import validate_instance
from fmc.utils.types import Array
from fmc.utils.validation import InputError

with require_learn_extra():
    import torch

MAX_FEATURES = 2048


class _StopForward(Exception):
    """Ends the forward pass at the hooked layer. Its argument is the output of that layer."""


class _UnusableLayerError(InputError):
    """The forward pass succeeds, but the layer does not produce one row of features per input."""


def get_layer(network: torch.nn.Module, layer: str) -> torch.nn.Module:
    """Return the submodule named `layer`, or raise an `InputError` that lists the valid names."""
    validate_network(network)
    validate_instance("layer", layer, str)
    try:
        return network.get_submodule(layer)
    except AttributeError:
        names = ", ".join(name for name, _ in network.named_modules() if name)
        raise InputError(f"There is no layer {layer!r}. The layers are: {names}.") from None


def find_leaf_layers(network: torch.nn.Module, observations: Array) -> list[str]:
    """Return the leaf modules that produce features, or `[""]`, the whole network, if none does."""
    observations = np.ascontiguousarray(observations)
    layers = []
    for name, module in network.named_modules():
        if not list(module.children()):
            with suppress(_UnusableLayerError), hook_layer(network, name) as extract_features:
                extract_features(observations)
                layers.append(name)
    return layers or [""]


@contextmanager
def hook_layer(network: torch.nn.Module, layer: str) -> Iterator[Callable[[Array], Array]]:
    """Yield a function from a batch of observations to the `(batch, features)` output of `layer`.

    The network runs in evaluation mode without gradients. Its modes and hooks are restored on exit.
    """
    hooked_module = get_layer(network, layer)
    # Inputs are converted to the dtype and the device of this tensor.
    float_parameters = (value for value in network.parameters() if value.is_floating_point())
    reference_tensor = next(float_parameters, torch.zeros(1))

    def extract_features(observations: Array) -> Array:
        try:
            network(torch.tensor(observations).to(reference_tensor))
        except _StopForward as stop:
            return _convert_to_features(stop.args[0], layer, len(observations))
        except RuntimeError as error:
            raise InputError(
                f"The network fails on input of shape {observations.shape}: {error}"
            ) from error
        raise _UnusableLayerError(f"The network's forward pass does not use the layer {layer!r}.")

    training_modules = [module for module in network.modules() if module.training]
    with hooked_module.register_forward_hook(_stop_forward), torch.no_grad():
        try:
            for module in training_modules:
                module.training = False
            yield extract_features
        finally:
            for module in training_modules:
                module.training = True


def _stop_forward(module: torch.nn.Module, inputs: Any, output: Any) -> None:
    raise _StopForward(output[0] if isinstance(output, tuple) else output)


def _convert_to_features(output: object, layer: str, batch_size: int) -> Array:
    if not isinstance(output, torch.Tensor) or output.shape[:1] != (batch_size,):
        raise _UnusableLayerError(
            f"The layer {layer!r} does not return a tensor with one row per input."
        )
    features = output.reshape(batch_size, -1).float()
    if features.shape[1] > MAX_FEATURES:
        features = torch.nn.functional.adaptive_avg_pool1d(features, MAX_FEATURES)
    return features.cpu().numpy()
