"""A probe as the value function of a critic."""

from collections.abc import Callable

import numpy as np

from fmc.critics import Value
from fmc.learn.optional_dependencies import require_learn_extra
from fmc.learn.probing.layer_hooks import get_layer, hook_layer
from fmc.learn.probing.probe import Probe
from fmc.utils.data_validation import validate_array
from fmc.utils.types import Array
from fmc.utils.validation import InputError, validate_callable

with require_learn_extra():
    import torch


def probe_critic(
    probe: Probe,
    network: torch.nn.Module,
    layer: str,
    groups: Callable[[Array], Array] | None = None,
    shape: tuple[int, ...] = (-1,),
) -> Value:
    """Create a critic that uses the output of a probe as its estimate of the future return.

    Args:
        probe: A probe that was fitted on the activations of `layer`.
        network: The module, which receives the walkers' observations. In Atari these are RAM.
        layer: A name in `network.named_modules()`.
        groups: Maps a batch of observations to labels, if the probe was fitted with groups.
        shape: The shape to which each observation is reshaped for `network` and `groups`.

    Returns:
        A `Value` critic.

    Raises:
        InputError: If an argument is invalid, or `network` has no such layer.
    """
    validate_callable("probe", probe, allow_none=False)
    validate_callable("groups", groups)
    sizes = validate_array("shape", shape, ("axes",))
    has_integers = sizes.dtype.kind == "i" or sizes.size == 0  # NumPy converts () to floats
    if not has_integers or np.any(sizes[sizes != -1] < 1) or np.sum(sizes == -1) > 1:
        raise InputError(f"shape must have positive integers and at most one -1, not {shape!r}.")
    get_layer(network, layer)

    def estimate_values(observations: Array) -> Array:
        observations = observations.reshape(len(observations), *shape)
        with hook_layer(network, layer) as extract_features:
            features = extract_features(observations)
        return probe(features, groups(observations) if groups else None)

    return Value(estimate_values)
