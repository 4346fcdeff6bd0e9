"""The activations of a layer over a dataset, with a content-addressed disk cache."""

import hashlib
from contextlib import suppress

import numpy as np

from fmc.learn.optional_dependencies import require_learn_extra
from fmc.learn.probing.layer_hooks import hook_layer
from fmc.storage.archive import MAX_BYTES, expand_path, read_archive, write_archive
from fmc.utils.data_validation import validate_array
from fmc.utils.types import Array, PathLike
from fmc.utils.validation import InputError

with require_learn_extra():
    import torch

FORMAT_VERSION = 1

_MAX_ACTIVATION_COUNT = 2**30  # 4 GiB of float32
_MAX_CACHED_BYTES = MAX_BYTES - 2**10  # the remainder is for the archive's headers
_MAX_BATCH_ELEMENTS = 2**20
_MAX_BATCH_SIZE = 4096
_FINGERPRINT_ROW_COUNT = 8
_CACHE_KEY_LENGTH = 32


def activations(
    network: torch.nn.Module, layer: str, observations: Array, cache: PathLike | None = None
) -> Array:
    """Compute the output of one layer for each observation, in evaluation mode.

    Args:
        network: A module that takes a batch of observations as floats.
        layer: A name in `network.named_modules()`.
        observations: `(rows, ...)`.
        cache: A directory that stores results of up to 1 GiB. The cache key covers the network's
            structure and weights, the layer, the observations, and the output for the first rows.

    Returns:
        `(rows, features)` float32. An output with over 2,048 values is average-pooled to 2,048.

    Raises:
        InputError: If the layer is unknown or unused, the network rejects the observations, or the
            result would exceed 4 GiB.
    """
    cache_directory = None if cache is None else expand_path("cache", cache)
    observations = validate_array("observations", observations, ("rows", ...), finite=False)
    observations = np.ascontiguousarray(observations)
    if observations.size == 0:
        raise InputError(f"observations is empty: its shape is {observations.shape}.")
    with hook_layer(network, layer) as extract_features:
        first_features = extract_features(observations[:_FINGERPRINT_ROW_COUNT])
        cache_path = None
        if cache_directory is not None:
            try:
                cache_directory.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"Cannot use {cache} as cache: {error.strerror}.") from None
            key = _compute_cache_key(network, layer, observations, first_features)
            cache_path = cache_directory / f"{key}.npz"
            # A missing or damaged file is a cache miss.
            with (
                suppress(InputError),
                read_archive(cache_path, "activations", FORMAT_VERSION) as (_, arrays),
            ):
                return arrays["features"]

        feature_count = first_features.shape[1]
        if len(observations) * feature_count > _MAX_ACTIVATION_COUNT:
            raise InputError(
                f"The activations of {layer!r} for {len(observations):,} observations exceed the "
                "limit of 4 GiB. Use fewer observations."
            )
        batch_size = int(np.clip(_MAX_BATCH_ELEMENTS // observations[0].size, 1, _MAX_BATCH_SIZE))
        features = np.empty((len(observations), feature_count), np.float32)
        for start in range(0, len(features), batch_size):
            rows = slice(start, start + batch_size)
            features[rows] = extract_features(observations[rows])

    if cache_path is not None and features.nbytes < _MAX_CACHED_BYTES:
        arrays = {"features": features}
        write_archive(
            cache_path, "activations", FORMAT_VERSION, {}, arrays, overwrite=True, compress=False
        )
    return features


def _compute_cache_key(
    network: torch.nn.Module, layer: str, observations: Array, first_features: Array
) -> str:
    """Hash the inputs. `first_features` detects changes outside the weights, as in `forward`."""
    tensors = (*network.parameters(), *network.buffers())
    weights = [tensor.detach().cpu().double().numpy() for tensor in tensors]
    digest = hashlib.sha256(f"{network} {layer}".encode())
    for array in (observations, first_features, *weights):
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:_CACHE_KEY_LENGTH]
