"""The strategy parameters and the update equations of active CMA-ES, on a Cholesky factor.

Equation numbers refer to Hansen, "The CMA Evolution Strategy: A Tutorial" (2016), arXiv 1604.00772.
The differences from the tutorial, and from the `cmaes` package that implements it, are these:

- `c_sigma` has 3 in its denominator rather than 5, and `c_mu` has an offset of 1/4 in its
  numerator. Both are the values of pycma 4.6 (`CMAAdaptSigmaCSA.compute_cs`, and `rankmu_offset`
  in `CMAParameters`), which is the implementation by the tutorial's author. The offset also keeps
  `c_mu` positive as `mu_eff` approaches 1.
- `h_sigma` has no correction for the first generations, and the covariance is not compensated
  while `h_sigma` is 0.
- A step is truncated to a maximum Mahalanobis length, so that the update accepts points that were
  not sampled from the distribution. The step size grows by at most a factor of e per generation.
- The step-size path is whitened by the Cholesky factor rather than by the symmetric square root,
  which avoids an eigendecomposition.
"""

from typing import NamedTuple

import numpy as np

from fmc.optimize.numerics import TINY
from fmc.utils.jit import compile_kernel
from fmc.utils.types import Array

MAX_FULL_COVARIANCE_DIM = 100
"""Above this dimension the covariance is diagonal (sep-CMA-ES)."""
RANK_MU_OFFSET = 0.25
C_SIGMA_OFFSET = 3
MIN_SQUARED_NORM = 1e-12
MIN_RELATIVE_PIVOT = 1e-15
MIN_PIVOT = 1e-200


class StrategyParameters(NamedTuple):
    """The constants of CMA-ES for one dimension and population size.

    Attributes:
        weights: `(population_size,)` recombination weights by rank; negative for the worse half.
        mu_eff: The variance effective selection mass.
        c_sigma: The learning rate of the step-size path.
        d_sigma: The damping of the step size.
        c_c: The learning rate of the covariance path.
        c_1: The learning rate of the rank-one update.
        c_mu: The learning rate of the rank-μ update.
    """

    weights: Array
    mu_eff: float
    c_sigma: float
    d_sigma: float
    c_c: float
    c_1: float
    c_mu: float


class Distribution(NamedTuple):
    """The search distribution N(mean, sigma² covariance). The update changes it in place.

    Attributes:
        mean: `(dim,)`.
        sigma: `(1,)`: the step size.
        covariance: `(dim, dim)`, of which only the lower triangle is set; or `(dim, 1)` variances.
        factor: The lower Cholesky factor of `covariance`, in the same shape.
        p_sigma: `(dim,)`: the evolution path of the step size.
        p_c: `(dim,)`: the evolution path of the covariance.
    """

    mean: Array
    sigma: Array
    covariance: Array
    factor: Array
    p_sigma: Array
    p_c: Array


def create_distribution(mean: Array, sigma: float) -> Distribution:
    """Return an isotropic distribution with empty evolution paths."""
    dim = len(mean)
    identity = np.eye(dim) if dim <= MAX_FULL_COVARIANCE_DIM else np.ones((dim, 1))
    return Distribution(
        mean.copy(), np.full(1, sigma), identity, identity.copy(), np.zeros(dim), np.zeros(dim)
    )


def compute_strategy_parameters(dim: int, population_size: int) -> StrategyParameters:
    """Return the default parameters (equations 49 to 58)."""
    weights = np.log((population_size + 1) / 2) - np.log(np.arange(1, population_size + 1))
    positive = weights[weights > 0]
    negative = weights[weights < 0]
    mu_eff = positive.sum() ** 2 / (positive**2).sum()
    mu_eff_minus = negative.sum() ** 2 / (negative**2).sum()
    # A diagonal covariance has fewer parameters, and can learn faster (Ros and Hansen, 2008).
    speedup = 1 if dim <= MAX_FULL_COVARIANCE_DIM else (dim + 2) / 3
    c_1 = speedup * 2 / ((dim + 1.3) ** 2 + mu_eff)
    c_mu = speedup * 2 * (mu_eff - (2 - RANK_MU_OFFSET) + 1 / mu_eff) / ((dim + 2) ** 2 + mu_eff)
    c_mu = min(1 - c_1, c_mu)
    alpha_minus = min(
        1 + c_1 / c_mu, 1 + 2 * mu_eff_minus / (mu_eff + 2), (1 - c_1 - c_mu) / (dim * c_mu)
    )
    weights = np.where(
        weights > 0, weights / positive.sum(), weights * alpha_minus / -negative.sum()
    )
    c_sigma = (mu_eff + 2) / (dim + mu_eff + C_SIGMA_OFFSET)
    d_sigma = 1 + 2 * max(0, np.sqrt((mu_eff - 1) / (dim + 1)) - 1) + c_sigma
    c_c = (4 + mu_eff / dim) / (dim + 4 + 2 * mu_eff / dim)
    return StrategyParameters(weights, *map(float, (mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu)))


@compile_kernel
def transform_normals(distribution: Distribution, normals: Array) -> Array:
    """Map `(n, dim)` standard normal samples to samples of `distribution`."""
    mean = distribution.mean
    factor = distribution.factor
    sigma = distribution.sigma[0]
    points = np.empty((len(normals), len(mean)))
    for k in range(len(normals)):
        for i in range(len(mean)):
            if factor.shape[1] == 1:
                step = factor[i, 0] * normals[k, i]
            else:
                step = 0.0
                for j in range(i + 1):
                    step += factor[i, j] * normals[k, j]
            points[k, i] = mean[i] + sigma * step
    return points


@compile_kernel
def whiten_points(distribution: Distribution, points: Array) -> Array:
    """Invert `transform_normals`. The result is transposed: `(dim, n)`."""
    mean = distribution.mean
    factor = distribution.factor
    sigma = distribution.sigma[0]
    is_full = factor.shape[1] > 1
    normals = np.empty((len(mean), len(points)))
    for i in range(len(mean)):
        row = normals[i]
        for k in range(len(points)):
            row[k] = (points[k, i] - mean[i]) / sigma
        for j in range(i if is_full else 0):
            solved_row = normals[j]
            coefficient = factor[i, j]
            for k in range(len(points)):
                row[k] -= coefficient * solved_row[k]
        for k in range(len(points)):
            row[k] /= factor[i, i if is_full else 0]
    return normals


@compile_kernel
def update_distribution(
    distribution: Distribution, parameters: StrategyParameters, points: Array, ranking: Array
) -> None:
    """Apply one generation's update. `ranking` holds the indices of `points`, best first."""
    mean, sigma, covariance, factor, p_sigma, p_c = distribution
    weights, mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu = parameters
    dim = len(mean)
    normals = whiten_points(distribution, points)
    weight_sum = 0.0
    for rank in range(len(weights)):
        weight_sum += weights[rank]
    for i in range(dim):  # equation 47: the decay
        for j in range(covariance.shape[1]):
            covariance[i, j] *= 1 - c_1 - c_mu * weight_sum

    max_norm = np.sqrt(dim) + 2 * dim / (dim + 2) + 1
    step = np.empty(dim)
    mean_step = np.zeros(dim)
    whitened_mean_step = np.zeros(dim)
    for rank in range(len(ranking)):
        k = ranking[rank]
        weight = weights[rank]
        squared_norm = TINY
        for i in range(dim):
            squared_norm += normals[i, k] ** 2
        truncation = min(1.0, max_norm / np.sqrt(squared_norm))
        for i in range(dim):  # equation 41
            step[i] = truncation * (points[k, i] - mean[i]) / sigma[0]
            mean_step[i] += max(weight, 0.0) * step[i]
            whitened_mean_step[i] += max(weight, 0.0) * truncation * normals[i, k]
        if weight < 0:  # equation 46
            weight *= dim / max(squared_norm * truncation**2, MIN_SQUARED_NORM)
        _add_outer_product(covariance, c_mu * weight, step)  # equation 47: the rank-μ update

    squared_norm = 0.0
    for i in range(dim):  # equations 42 and 43
        mean[i] += sigma[0] * mean_step[i]
        p_sigma[i] *= 1 - c_sigma
        p_sigma[i] += np.sqrt(c_sigma * (2 - c_sigma) * mu_eff) * whitened_mean_step[i]
        squared_norm += p_sigma[i] ** 2
    # The norm of `p_sigma`, divided by the expected norm of a standard normal vector.
    relative_norm = np.sqrt(squared_norm / dim) / (1 - 1 / (4 * dim) + 1 / (21 * dim**2))
    h_sigma = 1.0 if relative_norm < 1.4 + 2 / (dim + 1) else 0.0
    for i in range(dim):  # equation 45
        p_c[i] *= 1 - c_c
        p_c[i] += h_sigma * np.sqrt(c_c * (2 - c_c) * mu_eff) * mean_step[i]
    _add_outer_product(covariance, c_1, p_c)  # equation 47: the rank-one update
    sigma[0] *= np.exp(min(1.0, c_sigma / d_sigma * (relative_norm - 1)))  # equation 44
    _factorize_covariance(covariance, factor)


@compile_kernel
def _add_outer_product(covariance: Array, weight: float, vector: Array) -> None:
    for i in range(len(vector)):
        if covariance.shape[1] == 1:
            covariance[i, 0] += weight * vector[i] ** 2
        else:
            for j in range(i + 1):
                covariance[i, j] += weight * vector[i] * vector[j]


@compile_kernel
def _factorize_covariance(covariance: Array, factor: Array) -> None:
    """Cholesky factorization, with a floor on the pivots so that rounding cannot make it fail."""
    is_full = covariance.shape[1] > 1
    for i in range(len(covariance)):
        for j in range(i + 1 if is_full else 1):
            residual = covariance[i, j]
            for k in range(j):
                residual -= factor[i, k] * factor[j, k]
            if is_full and j < i:
                factor[i, j] = residual / factor[j, j]
            else:
                min_pivot = max(MIN_RELATIVE_PIVOT * abs(covariance[i, j]), MIN_PIVOT)
                factor[i, j] = np.sqrt(max(residual, min_pivot))
