"""Layer-wise probing of a network, with the raw observations and an untrained copy as controls."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from fmc.learn.datasets.recording import Recording, validate_recording
from fmc.learn.optional_dependencies import require_learn_extra
from fmc.learn.probing.contrast import contrast_probe
from fmc.learn.probing.imitation import imitate
from fmc.learn.probing.layer_activations import activations
from fmc.learn.probing.layer_hooks import find_leaf_layers, get_layer
from fmc.learn.probing.network_weights import create_untrained_copy, validate_network
from fmc.learn.probing.probe import Probe
from fmc.learn.probing.ridge import ridge_probe
from fmc.learn.probing.sides import Sides, find_builtin_sides
from fmc.learn.probing.splits import held_out
from fmc.learn.probing.targets import ProbeTargets
from fmc.storage.archive import expand_path
from fmc.utils.data_validation import validate_instance
from fmc.utils.types import Array, PathLike, Seed
from fmc.utils.validation import InputError, resolve_rng, validate_callable

with require_learn_extra():
    import torch

_LAYER_DISCOVERY_ROW_COUNT = 2


@dataclass
class Finding:
    """One fitted probe and its metrics.

    Attributes:
        layer: The name of the layer, or `observations` for the raw observations.
        network: `trained`, `untrained`, or `none` for the raw observations.
        kind: `ridge` or `contrast`.
        probe: The fitted probe.
        quality: The held-out metrics: `r2` of the returns and, in a game of rallies, `auc` and
            `late_auc` of the rally's winner.
    """

    layer: str
    network: str
    kind: str
    probe: Probe
    quality: dict[str, float]


@dataclass
class Survey:
    """The result of `probe_layers`.

    Attributes:
        network: The probed network.
        findings: One record per probe, with the fields `layer`, `network` (`trained`, `untrained`
            or `none`), `kind` (`ridge` or `contrast`), `probe` and `quality` (metrics by name).
        training_steps: The number of steps on which the probes were fitted.
        held_out_steps: The number of steps on which they were evaluated.
    """

    network: torch.nn.Module
    findings: list[Finding]
    training_steps: int
    held_out_steps: int

    @property
    def best(self) -> Finding:
        """The ridge probe of the trained network with the highest held-out R²."""
        candidates = (
            finding
            for finding in self.findings
            if finding.network == "trained" and finding.kind == "ridge"
        )
        return max(candidates, key=lambda finding: finding.quality["r2"])

    def rows(self) -> list[list[str]]:
        """Format the findings as a table.

        Returns:
            A header row, followed by one row per finding, with the ridge probes first.
        """
        table = [["probe", "layer", "network", *self.best.quality]]
        for finding in sorted(self.findings, key=lambda finding: finding.kind != "ridge"):
            metrics = [f"{value:.3f}" for value in finding.quality.values()]
            table.append([finding.kind, finding.layer, finding.network, *metrics])
        return table


class _FeatureSource(NamedTuple):
    """A layer to probe, with the labels of its findings."""

    layer_label: str
    network_label: str
    network: torch.nn.Module
    layer: str


def probe_layers(
    recording: Recording,
    network: torch.nn.Module | None = None,
    layers: Sequence[str] | None = None,
    *,
    gamma: float = 0.99,
    sides: Sides | None = None,
    cache: PathLike | None = None,
    rng: Seed = None,
    callback: Callable[[float], object] | None = None,
) -> Survey:
    """Fit probes for the return on 75% of the episodes, and evaluate them on the others.

    Each layer is probed in `network` and in an untrained copy. The raw observations are also
    probed.

    Args:
        recording: The result of `read_dataset`. If under 10% of its rewards are nonzero and both
            signs occur, each one ends a rally: returns end there, and the probes are also evaluated
            as classifiers of the rally's winner.
        network: A module that takes a batch of observations as floats. Default: the result of
            `imitate` on the training episodes.
        layers: Names in `network.named_modules()`. Default: the leaf modules that it uses.
        gamma: The discount factor.
        sides: The symmetry that enables contrast probes. It is built in for Pong's RAM.
        cache: The cache directory for `activations`.
        rng: A seed or a generator.
        callback: Called after each layer with the fraction of layers completed.

    Returns:
        The network, and every probe with its held-out metrics.

    Raises:
        InputError: If the recording has under 2 episodes or constant returns, an argument is
            invalid, or a layer is unknown.
    """
    validate_recording(recording, "rewards", "episodes")
    _validate_options(layers, sides, cache)
    validate_callable("callback", callback)
    rng = resolve_rng(rng)
    targets = ProbeTargets(recording, gamma)
    held_out_mask = held_out(recording.episodes, rng=rng)
    # Independent streams give a reloaded network the same controls as in the run that trained it.
    imitation_rng, control_rng, contrast_rng = rng.spawn(3)
    if network is None:
        network = imitate(recording.where(~held_out_mask), rng=imitation_rng)
    network = validate_network(network)
    observations = recording.observations
    layers = layers or find_leaf_layers(network, observations[:_LAYER_DISCOVERY_ROW_COUNT])
    sources = _list_feature_sources(network, layers, control_rng)
    if sides is None:
        sides = find_builtin_sides(recording.env_id, observations.shape[1:])

    training_mask = targets.labeled_mask & ~held_out_mask
    test_mask = targets.labeled_mask & held_out_mask
    training_returns = targets.returns[training_mask]
    findings = []
    for source_count, source in enumerate(sources, 1):
        create_finding = partial(Finding, source.layer_label, source.network_label)
        features = activations(source.network, source.layer, observations, cache)
        probe = ridge_probe(features[training_mask], training_returns)
        metrics = targets.compute_metrics(probe(features[test_mask]), test_mask)
        findings.append(create_finding("ridge", probe, metrics))
        if sides is not None:
            training_features = features[training_mask]
            training_groups = _assign_groups(sides, observations[training_mask])
            mirrored = sides.mirror(observations[training_mask])
            probe = contrast_probe(
                training_features,
                activations(source.network, source.layer, mirrored, cache),
                (training_groups, _assign_groups(sides, mirrored)),
                rng=contrast_rng,
            ).oriented(training_features, training_returns, training_groups)
            predictions = probe(features[test_mask], _assign_groups(sides, observations[test_mask]))
            metrics = targets.compute_metrics(predictions, test_mask)
            findings.append(create_finding("contrast", probe, metrics))
        if callback:
            callback(source_count / len(sources))
    return Survey(network, findings, int(training_mask.sum()), int(test_mask.sum()))


def _validate_options(layers: object, sides: Sides | None, cache: object) -> None:
    """Refuse invalid arguments of `probe_layers` before the default network is trained."""
    is_collection = isinstance(layers, Iterable) and not isinstance(layers, str | np.ndarray)
    if not (layers is None or is_collection):
        raise InputError(f"layers must be a list of layer names, not {layers!r:.100}.")
    if sides is not None:
        validate_instance("sides", sides, Sides)
        validate_callable("sides.mirror", sides.mirror, allow_none=False)
        validate_callable("sides.groups", sides.groups)
    if cache is not None:
        expand_path("cache", cache)


def _list_feature_sources(
    network: torch.nn.Module, layers: Sequence[str], rng: np.random.Generator
) -> list[_FeatureSource]:
    """Return the raw observations, and each distinct layer of the trained and untrained network."""
    untrained_network = create_untrained_copy(network, rng)
    sources = [_FeatureSource("observations", "none", torch.nn.Identity(), "")]
    for layer in dict.fromkeys(layers):
        get_layer(network, layer)  # rejects an unknown name before any probe is fitted
        sources.append(_FeatureSource(layer, "trained", network, layer))
        sources.append(_FeatureSource(layer, "untrained", untrained_network, layer))
    return sources


def _assign_groups(sides: Sides, observations: Array) -> Array:
    return sides.groups(observations) if sides.groups else np.zeros(len(observations), int)
