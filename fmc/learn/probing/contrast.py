"""The unsupervised probe: Contrast-Consistent Search (CCS)."""

import numpy as np
from scipy.optimize import minimize

from fmc.learn.probing.normalizer import Normalizer
from fmc.learn.probing.probe import Probe, validate_float32
from fmc.utils.types import Array, Seed
from fmc.utils.validation import InputError, resolve_rng

_RESTART_COUNT = 10
_MAX_PAIRS = 4000
_MAX_ITERATIONS = 150
_INITIAL_WEIGHT_NORM = 0.1


def contrast_probe(
    first: Array,
    second: Array,
    groups: tuple[Array, Array] | None = None,
    *,
    scale: bool = False,
    rng: Seed = None,
) -> Probe:
    """Fit a probe without labels, so that the two elements of each pair get opposite values.

    This is Contrast-Consistent Search (Burns et al., arXiv 2212.03827) with a tanh output. It
    uses up to 4,000 pairs and keeps the best of 10 L-BFGS restarts.

    Args:
        first: `(pairs, features)`, each state from the first player's perspective.
        second: `(pairs, features)`, the same states from the second player's perspective.
        groups: The `(pairs,)` confounder labels of `first` and of `second`. The mean of each group
            is subtracted.
        scale: Whether each group is also divided by its own standard deviation.
        rng: A seed or a generator.

    Returns:
        A probe with values between -1 and 1. Its sign is arbitrary until `Probe.oriented` sets it.

    Raises:
        InputError: If the shapes do not match, or a value is not finite.
    """
    first = validate_float32("first", first, ("pairs", "features"))
    second = validate_float32("second", second, ("pairs", "features"))
    if first.shape != second.shape:
        raise InputError(
            f"first and second must have equal shapes, not {first.shape} and {second.shape}."
        )
    rng = resolve_rng(rng)
    features = np.concatenate([first, second])
    labels = None if groups is None else _join_groups(groups, len(first))
    normalizer = Normalizer.fit(features, labels, scale)

    pair_indices = rng.permutation(len(first))[:_MAX_PAIRS]
    rows = np.r_[pair_indices, pair_indices + len(first)]
    standardized = normalizer(features[rows], None if labels is None else labels[rows])
    design_matrix = np.c_[standardized, np.ones(len(rows), np.float32)]
    parameters = _minimize_ccs_loss(design_matrix, rng)
    return Probe(normalizer, parameters[:-1], float(parameters[-1]), squashed=True)


def compute_ccs_losses(design_matrix: Array, parameters: Array) -> tuple[Array, Array]:
    """Evaluate mean((v₁ + v₂)² + (1 − |v₁|)² + (1 − |v₂|)²) with v = tanh(x · w), per restart.

    The first term is the consistency loss, and the other two are the confidence loss.

    Args:
        design_matrix: `(2 * pairs, size)`: all first elements, followed by all second elements.
        parameters: `(size, restarts)`.

    Returns:
        The `(restarts,)` losses and their `(size, restarts)` gradients.
    """
    pair_count = len(design_matrix) // 2
    values = np.tanh(design_matrix @ parameters.astype(np.float32)).reshape(2, pair_count, -1)
    inconsistency = values.sum(axis=0)
    uncertainty = 1 - np.abs(values)
    losses = (inconsistency**2 + (uncertainty**2).sum(axis=0)).mean(axis=0, dtype=float)
    value_gradients = 2 * (inconsistency - uncertainty * np.sign(values))
    logit_gradients = value_gradients * (1 - values**2) / pair_count
    gradients = design_matrix.T @ logit_gradients.reshape(2 * pair_count, -1)
    return losses, gradients.astype(float)


def _join_groups(groups: tuple[Array, Array], pair_count: int) -> Array:
    is_sequence = isinstance(groups, tuple | list) or np.ndim(groups) > 0
    if not (is_sequence and [np.shape(labels) for labels in groups] == [(pair_count,)] * 2):
        raise InputError(f"groups must be two arrays of {pair_count} labels, not {groups!r:.100}.")
    return np.hstack(groups)


def _minimize_ccs_loss(design_matrix: Array, rng: np.random.Generator) -> Array:
    """Return the best restart's parameters. All restarts are optimized as one separable problem."""
    size = design_matrix.shape[1]

    def compute_total_loss(flat_parameters: Array) -> tuple[float, Array]:
        losses, gradients = compute_ccs_losses(design_matrix, flat_parameters.reshape(size, -1))
        return losses.sum(), gradients.ravel()

    initial_parameters = rng.normal(0, _INITIAL_WEIGHT_NORM / np.sqrt(size), size * _RESTART_COUNT)
    result = minimize(
        compute_total_loss,
        initial_parameters,
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _MAX_ITERATIONS},
    )
    parameters = result.x.reshape(size, _RESTART_COUNT)
    losses, _ = compute_ccs_losses(design_matrix, parameters)
    return parameters[:, losses.argmin()].astype(np.float32)
