"""Loading and seeded initialization of the weights of PyTorch modules."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np

from fmc.learn.optional_dependencies import require_learn_extra
from fmc.storage.archive import translate_read_errors
from fmc.utils.types import PathLike
from fmc.utils.validation import InputError

with require_learn_extra():
    import torch


def validate_network(network: object) -> torch.nn.Module:
    """Return `network`, or raise `InputError` if it is not a PyTorch module."""
    if not isinstance(network, torch.nn.Module):
        raise InputError(f"network must be a torch.nn.Module, not {network!r:.100}.")
    return network


def load_weights(network: torch.nn.Module, path: PathLike) -> None:
    """Load a `state_dict` that `torch.save` wrote, without executing code from the file."""
    with translate_read_errors(path, "PyTorch weights"):
        try:
            state_dict = torch.load(path, "cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise InputError(
                f"{path} is not a plain state_dict. Save network.state_dict() with torch.save."
            ) from None
    try:
        network.load_state_dict(state_dict)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"The weights in {path} do not match the network: {error}") from None


@contextmanager
def fork_torch_rng(rng: np.random.Generator) -> Iterator[None]:
    """Seed PyTorch's global generator, which initializes weights, and restore it on exit."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        yield


def create_untrained_copy(network: torch.nn.Module, rng: np.random.Generator) -> torch.nn.Module:
    """Return a copy of `network` with reinitialized parameters.

    The parameters of a module without `reset_parameters` are randomly permuted instead.
    """
    untrained = deepcopy(network)
    modules: list[Any] = list(untrained.modules())
    with fork_torch_rng(rng), torch.no_grad():
        for parameter in untrained.parameters():
            permuted = parameter.flatten()[torch.randperm(parameter.numel())]
            parameter.copy_(permuted.view_as(parameter))
        for module in modules:
            if hasattr(module, "reset_parameters"):
                module.reset_parameters()
    return untrained
