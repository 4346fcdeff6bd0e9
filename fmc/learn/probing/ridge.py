"""The supervised probe: ridge regression of returns on features."""

import numpy as np
from sklearn.linear_model import ridge_regression

from fmc.learn.probing.normalizer import Normalizer
from fmc.learn.probing.probe import Probe, validate_float32
from fmc.utils.types import Array
from fmc.utils.validation import validate_number


def ridge_probe(
    features: Array,
    returns: Array,
    groups: Array | None = None,
    *,
    scale: bool = False,
    penalty: float = 0.01,
) -> Probe:
    """Fit a probe that minimizes `mean(error ** 2) + penalty * sum(weights ** 2)`.

    Args:
        features: `(rows, features)`. They are standardized before the fit.
        returns: `(rows,)` regression targets.
        groups: `(rows,)` labels of a confounder. The mean of each group is subtracted.
        scale: Whether each group is also divided by its own standard deviation.
        penalty: The L2 regularization strength per row.

    Returns:
        The fitted probe.

    Raises:
        InputError: If the shapes do not match, a value is not finite, or `penalty` is negative.
    """
    features = validate_float32("features", features, ("rows", "features"))
    returns = validate_float32("returns", returns, (len(features),))
    penalty = validate_number("penalty", penalty, minimum=0)
    normalizer = Normalizer.fit(features, groups, scale)
    mean_return = float(returns.mean())
    weights = ridge_regression(
        normalizer(features, groups),
        returns - mean_return,
        alpha=penalty * len(features),
        solver="cholesky",
        check_input=False,
    )
    return Probe(normalizer, weights.astype(np.float32), mean_return)
