"""Standard test functions for optimization. Each takes one point or `(batch, variables)`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import Any

import numpy as np

from fmc.utils.types import Array
from fmc.utils.validation import InputError, validate_positive_int

NAMES = ("Sphere", "Rastrigin", "Rosenbrock", "EggHolder", "Styblinski-Tang", "Lennard-Jones")
DEFAULT_DIM = 2
MAX_DIM = 10_000
DEFAULT_ATOM_COUNT = 13
MAX_ATOM_COUNT = 150
_HALF_WIDTH_PER_ATOM = 0.85
"""The half width of a cluster's box, divided by the cube root of the number of atoms."""
_LENNARD_JONES_MINIMA = {13: -44.326801}
_EGGHOLDER_MINIMA = {2: -959.6406627}
_STYBLINSKI_TANG_MINIMUM_PER_VARIABLE = -39.16616570377


@dataclass(frozen=True)
class Problem:
    """A test function with its bounds.

    Attributes:
        name: One of `NAMES`.
        fun: The function, which is vectorized.
        bounds: A (low, high) pair for each variable.
        minimum: The global minimum value, if it is known.
    """

    name: str
    fun: Callable[[Array], Any]
    bounds: list[tuple[float, float]]
    minimum: float | None


def sphere(x: Array) -> Any:
    """Return the shifted sphere function, whose minimum is 0."""
    return ((x - _compute_shift(x.shape[-1])) ** 2).sum(axis=-1)


def rastrigin(x: Array) -> Any:
    """Return the shifted Rastrigin function, whose minimum is 0."""
    z = x - _compute_shift(x.shape[-1])
    return (z**2 + 20 * np.sin(np.pi * z) ** 2).sum(axis=-1)


def rosenbrock(x: Array) -> Any:
    """Return the shifted Rosenbrock function, whose minimum is 0."""
    z = x - _compute_shift(x.shape[-1]) + 1
    return (100 * (z[..., 1:] - z[..., :-1] ** 2) ** 2 + (1 - z[..., :-1]) ** 2).sum(axis=-1)


def eggholder(x: Array) -> Any:
    """Return the Eggholder function, summed over pairs of adjacent variables."""
    a = x[..., :-1]
    b = x[..., 1:] + 47
    return -(b * np.sin(np.sqrt(abs(a / 2 + b))) + a * np.sin(np.sqrt(abs(a - b)))).sum(axis=-1)


def styblinski_tang(x: Array) -> Any:
    """Return the Styblinski-Tang function."""
    return (x**4 - 16 * x**2 + 5 * x).sum(axis=-1) / 2


def lennard_jones(x: Array) -> Any:
    """Return the potential energy of a cluster, from three coordinates per atom."""
    atoms = x.reshape(*x.shape[:-1], -1, 3)
    first, second = _list_pairs(atoms.shape[-2])
    with np.errstate(divide="ignore", over="ignore"):
        attraction = ((atoms[..., first, :] - atoms[..., second, :]) ** 2).sum(axis=-1) ** -3.0
        return 4 * (attraction * (attraction - 1)).sum(axis=-1)


def find_problem_name(name: str) -> str | None:
    """Return the member of `NAMES` that equals `name` apart from case and punctuation, if any."""
    normalized = re.sub(r"[\W_]", "", name).lower()
    return next((known for known in NAMES if known.replace("-", "").lower() == normalized), None)


def create_problem(name: str, dim: int | None = None) -> Problem:
    """Return a test problem.

    Args:
        name: One of `NAMES`, in any case and punctuation.
        dim: The number of variables. Default: 2, or 39 for a Lennard-Jones cluster of 13 atoms.

    Returns:
        The function, its bounds and its minimum.

    Raises:
        InputError: If `name` is unknown, or the problem is not defined for `dim`.
    """
    canonical_name = find_problem_name(name)
    if canonical_name is None:
        matches = get_close_matches(name.title(), NAMES, 1)
        hint = f"Did you mean {matches[0]}?" if matches else f"Choose from {', '.join(NAMES)}."
        raise InputError(f"Unknown problem {name!r}. {hint}")
    is_cluster = canonical_name == "Lennard-Jones"
    if dim is None:
        dim = 3 * DEFAULT_ATOM_COUNT if is_cluster else DEFAULT_DIM
    dim = validate_positive_int("dim", dim, MAX_DIM)
    atom_count, remainder = divmod(dim, 3)
    if is_cluster and (remainder or not 2 <= atom_count <= MAX_ATOM_COUNT):
        raise InputError(f"dim must be 3 per atom, for 2 to {MAX_ATOM_COUNT} atoms, not {dim}.")
    if dim < 2 and canonical_name in ("Rosenbrock", "EggHolder"):
        raise InputError(f"{canonical_name} needs at least 2 variables.")
    cluster_half_width = _HALF_WIDTH_PER_ATOM * atom_count ** (1 / 3)
    fun, half_width, minimum = {
        "Sphere": (sphere, 5.0, 0.0),
        "Rastrigin": (rastrigin, 5.12, 0.0),
        "Rosenbrock": (rosenbrock, 5.0, 0.0),
        "EggHolder": (eggholder, 512.0, _EGGHOLDER_MINIMA.get(dim)),
        "Styblinski-Tang": (styblinski_tang, 5.0, _STYBLINSKI_TANG_MINIMUM_PER_VARIABLE * dim),
        "Lennard-Jones": (lennard_jones, cluster_half_width, _LENNARD_JONES_MINIMA.get(atom_count)),
    }[canonical_name]
    return Problem(canonical_name, fun, [(-half_width, half_width)] * dim, minimum)


@cache
def _compute_shift(dim: int) -> Array:
    """Return an optimum away from the center and the diagonal, which solvers often try first."""
    return 2 * np.sin(1 + 2.4 * np.arange(dim))


@cache
def _list_pairs(atom_count: int) -> tuple[Array, ...]:
    return np.triu_indices(atom_count, 1)
