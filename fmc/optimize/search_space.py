"""The user's variables, and the scaled coordinates in which the solvers work."""

import math
from copy import copy
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from fmc.optimize.numerics import HUGE, TINY
from fmc.utils.types import Array
from fmc.utils.validation import InputError

MAX_VARIABLES = 10_000
HALF_WIDTH = 0.5
"""A bounded variable spans this distance on each side of its center, in scaled coordinates."""
MAX_COORDINATE = 1e30
"""Replaces a missing bound, so that a divergent search stays finite."""
UNBOUNDED_WIDTH_FACTOR = 4
MAX_WIDTH_TO_START = 1e4
"""A width above this multiple of |x0| is not trusted as the scale of a variable."""
MAX_WIDTH_TO_UNIT = 1e6
"""Nor is a width above this multiple of 1 and of the variable's smallest magnitude."""
MAX_EXPONENT = 700  # exp overflows near 709
_BOUNDS_HINT = (
    "Bounds are one (low, high) pair per variable, not all the lows and then all the highs."
)


@runtime_checkable
class HasBounds(Protocol):
    """Lower and upper bounds, as in SciPy's `Bounds` and its constraint classes."""

    lb: Any
    ub: Any


class SearchSpace:
    """Maps *points*, in scaled coordinates, to the user's `x` and back.

    A bounded variable spans −0.5 to 0.5. A variable that lacks a bound is centered on `x0`, in
    units of 4·max(|x0|, 1). A fixed variable has no coordinate. If a variable lacks a bound, or its
    width is far above its possible magnitudes, its coordinate is shifted to be 0 where the
    variable is 0, so that small values keep their precision.

    Args:
        bounds: (low, high) pairs or a `scipy.optimize.Bounds`. With `x0`, a single pair applies to
            every variable.
        x0: The start, which is clipped to the bounds. Default: the center of the bounds.
        integrality: True for each integer variable.
        log_scale: True for each variable on a logarithmic scale.

    Attributes:
        variable_count: The length of `x`.
        x_low, x_high: `(variable_count,)` bounds of `x`.
        integrality, log_scale, free_mask: `(variable_count,)` masks. Free means not fixed.
        dim: The number of free variables, which is the length of a point.
        low, high: `(dim,)` bounds of a point.
        sample_low, sample_high: `(dim,)` bounds of the points that `sample` draws.
        center: `(dim,)`: the point around which `sample` draws.
        start: `(dim,)`: the point of `x0`, which `decode` maps to `x0` exactly.
        relative_start: `(dim,)`: the offset of `start` from `center`, as checkpoints identify it.
        unit_lengths: `(dim,)`: the distance that changes a variable, or its logarithm, by 1.
        has_reliable_scale: Whether every variable has bounds of a plausible width.
        has_small_start: Whether some variable starts orders of magnitude below its width.
        start_scales: `(dim,)`: the width that `x0` suggests for such a variable, and otherwise 1.
        integer_mask: `(dim,)`: the integer coordinates.
        integer_spacings: `(dim,)`: the largest distance between adjacent integers, or 0.
        cardinality: The number of different values of `x`, which may be infinite.

    Raises:
        InputError: If the arguments are malformed or inconsistent.
    """

    def __init__(
        self, bounds: Any = None, x0: Any = None, integrality: Any = None, log_scale: Any = None
    ) -> None:
        start = None if x0 is None else _parse_start(x0)
        low, high = _parse_bounds(bounds, start)
        if start is not None:
            start = np.clip(start, low, high)
        self.variable_count = len(low)
        self.integrality = parse_mask("integrality", integrality, len(low))
        self.log_scale = parse_mask("log_scale", log_scale, len(low))
        self.x_low = np.where(self.integrality, np.ceil(low), low)
        self.x_high = np.where(self.integrality, np.floor(high), high)
        for invalid_mask, reason in (
            (self.x_low > self.x_high, "is an integer, but there is none in its bounds"),
            (self.log_scale & (self.x_low <= 0), "is on a log scale, so needs bounds above 0, not"),
        ):
            if invalid_mask.any():
                i = invalid_mask.argmax()
                raise InputError(f"Variable {i} {reason} ({low[i]:g}, {high[i]:g}).")
        self.free_mask = self.x_low < self.x_high
        self.dim = int(self.free_mask.sum())
        if not self.dim:
            raise InputError(f"The bounds fix every variable. {_BOUNDS_HINT}")
        self.integer_mask = self.integrality[self.free_mask]
        value_counts = (self.x_high - self.x_low + 1)[self.free_mask].tolist()
        self.cardinality = math.prod(value_counts) if self.integer_mask.all() else math.inf
        self._is_affine = self.free_mask.all() and not (self.integrality | self.log_scale).any()
        self._define_coordinates(start)

    def _define_coordinates(self, start: Array | None) -> None:
        # Half a unit beyond each bound gives every integer an interval of the same width.
        padding = np.where(self.integrality, 0.5, 0.0)
        low = self._transform_variables(self.x_low - padding)
        high = self._transform_variables(self.x_high + padding)
        smallest = np.clip(0, low, high)
        anchor = smallest if start is None else self._transform_variables(start)
        bounded_mask = np.isfinite(low) & np.isfinite(high)
        finite_low = np.where(bounded_mask, low, 0)
        finite_high = np.where(bounded_mask, high, 0)
        unbounded_width = UNBOUNDED_WIDTH_FACTOR * np.maximum(np.abs(anchor), 1)
        center = np.where(bounded_mask, finite_low / 2 + finite_high / 2, anchor)
        self._width = np.where(bounded_mask, finite_high - finite_low, unbounded_width)
        if start is None:
            anchor = center

        self._linear_mask = ~self.log_scale[self.free_mask]
        wide_mask = self._width / MAX_WIDTH_TO_UNIT > np.maximum(np.abs(smallest), 1)
        small_mask = self._width / MAX_WIDTH_TO_START > np.where(anchor == 0, 1, np.abs(anchor))
        small_mask &= self._linear_mask & (wide_mask | (start is not None))
        shifted_mask = wide_mask | small_mask | ~bounded_mask
        self.has_small_start = bool(small_mask.any())
        self.has_reliable_scale = not shifted_mask.any()
        self._offset = np.where(shifted_mask, 0, center)
        self.center = (center - self._offset) / self._width
        self.start = (anchor - self._offset) / self._width
        self.relative_start = (anchor - center) / self._width
        self.unit_lengths = 1 / self._width
        start_widths = UNBOUNDED_WIDTH_FACTOR * self.compute_magnitudes(self.start)
        self.start_scales = np.where(small_mask, start_widths, 1)
        self._set_bounds((low - self._offset) / self._width, (high - self._offset) / self._width)
        self.integer_spacings = np.where(
            self.integer_mask, 1 / self.compute_jacobian(self.x_low), 0.0
        )

        # The round trip through scaled coordinates may change the last digits of `x0`.
        self._start_corrections: tuple[Array, Array, Array] | None = None
        if start is not None:
            inexact_mask = (self.decode(self.start[None])[0] != start) & ~self.integrality
            if inexact_mask.any():
                axes = np.flatnonzero(inexact_mask[self.free_mask])
                self._start_corrections = (axes, np.flatnonzero(inexact_mask), start[inexact_mask])

    def rescale_coordinates(self, origin: Array, scales: Array) -> Self:
        """Return this space in the coordinates `(point - origin) / scales`, starting at 0."""
        space = copy(self)
        space._change_coordinates(origin, scales)
        return space

    def _change_coordinates(self, origin: Array, scales: Array) -> None:
        self._offset = self._offset + origin * self._width
        self._width = self._width * scales
        self._start_corrections = None
        self.center = np.zeros(self.dim)
        self.start = np.zeros(self.dim)
        self.unit_lengths = self.unit_lengths / scales
        self.integer_spacings = self.integer_spacings / scales
        self.has_reliable_scale = True
        self.has_small_start = False
        self.start_scales = np.ones(self.dim)
        with np.errstate(over="ignore"):
            self._set_bounds((self.low - origin) / scales, (self.high - origin) / scales)

    def compute_magnitudes(self, point: Array) -> Array:
        """Return `(dim,)`: |x| as a distance in scaled coordinates, or else `unit_lengths`.

        The latter applies where `x` is 0 or on a logarithmic scale.
        """
        magnitudes = np.abs(point + self._offset / self._width)
        return np.where(self._linear_mask & (magnitudes > TINY), magnitudes, self.unit_lengths)

    def decode(self, points: Array) -> Array:
        """Map `(batch, dim)` points to `(batch, variable_count)` values of `x` in the bounds."""
        xs = points * self._width
        xs += self._offset
        if not self._is_affine:
            free_values = xs
            xs = np.tile(self.x_low, (len(points), 1))
            xs[:, self.free_mask] = free_values
            log_mask = self.log_scale & self.free_mask
            xs[:, log_mask] = np.exp(np.minimum(xs[:, log_mask], MAX_EXPONENT))
            # Adding 0 turns −0 into 0, so that equal integers have equal bytes.
            xs[:, self.integrality] = np.rint(xs[:, self.integrality]) + 0.0
        if self._start_corrections is not None:
            axes, columns, values = self._start_corrections
            xs[:, columns] = np.where(points[:, axes] == self.start[axes], values, xs[:, columns])
        return np.minimum(np.maximum(xs, self.x_low, out=xs), self.x_high, out=xs)

    def encode(self, xs: Array) -> Array:
        """Map `(..., variable_count)` values of `x` to `(..., dim)` points."""
        return (self._transform_variables(xs) - self._offset) / self._width

    def compute_jacobian(self, x: Array) -> Array:
        """Return `(dim,)`: the derivative of each free variable by its coordinate, at `x`."""
        return self._width * np.where(self.log_scale, x, 1)[self.free_mask]

    def is_valid(self, xs: Array) -> Array:
        """Return whether each `x` is within the bounds, with integers where they are required."""
        in_bounds = (xs >= self.x_low) & (xs <= self.x_high)
        return (in_bounds & (~self.integrality | (xs == np.rint(xs)))).all(axis=-1)

    def clip_points(self, points: Array) -> Array:
        """Return a copy of `points` within `low` and `high`."""
        return np.minimum(np.maximum(points, self.low), self.high)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Draw `count` points uniformly from the bounds, or around `x0` where there are none."""
        widths = self.sample_high - self.sample_low
        return self.sample_low + widths * rng.random((count, self.dim))

    def _set_bounds(self, low: Array, high: Array) -> None:
        self.low = np.maximum(low, -MAX_COORDINATE)
        self.high = np.minimum(high, MAX_COORDINATE)
        self.sample_low = np.maximum(self.low, self.center - HALF_WIDTH)
        self.sample_high = np.minimum(self.high, self.center + HALF_WIDTH)

    def _transform_variables(self, xs: Array) -> Array:
        """Take the logarithm where `log_scale` is set, and drop the fixed variables."""
        return np.log(xs, out=np.array(xs, float), where=self.log_scale)[..., self.free_mask]


def _parse_start(x0: Any) -> Array:
    try:
        start = np.atleast_1d(np.array(x0, float))
    except TypeError, ValueError, OverflowError:
        raise InputError(f"x0 must be a sequence of real numbers, not {x0!r:.100}.") from None
    if start.ndim != 1:
        hint = " If these are the bounds, write bounds=." if start.shape[1] == 2 else ""
        raise InputError(f"x0 must be one point, but it has shape {start.shape}.{hint}")
    if not np.isfinite(start).all():
        raise InputError(f"x0 must be finite, not {start}.")
    return start


def _parse_bounds(bounds: Any, start: Array | None) -> tuple[Array, Array]:
    if bounds is None:
        if start is None:
            raise InputError("Give bounds=[(low, high), ...], or a starting point x0, or both.")
        bounds = [(None, None)] * len(start)
    elif isinstance(bounds, HasBounds):
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
    try:
        pairs = [(-np.inf if a is None else a, np.inf if b is None else b) for a, b in bounds]
        low, high = np.array(pairs, float).reshape(-1, 2).T
    except TypeError, ValueError, OverflowError:
        raise InputError(f"Cannot read the bounds {bounds!r:.200}. {_BOUNDS_HINT}") from None
    if start is not None and len(low) == 1:
        low = low.repeat(len(start))
        high = high.repeat(len(start))
    if not 1 <= len(low) <= MAX_VARIABLES:
        raise InputError(f"There must be 1 to {MAX_VARIABLES:,} variables, not {len(low):,}.")
    if start is not None and len(start) != len(low):
        raise InputError(f"x0 has {len(start)} variables, but the bounds have {len(low)}.")
    empty_mask = ~(low <= high) | (low == np.inf) | (high == -np.inf)
    if empty_mask.any():
        i = empty_mask.argmax()
        raise InputError(
            f"No number is in variable {i}'s bounds ({low[i]:g}, {high[i]:g}). {_BOUNDS_HINT}"
        )
    return np.where(low < -HUGE, -np.inf, low), np.where(high > HUGE, np.inf, high)


def parse_mask(name: str, flags: Any, variable_count: int) -> Array:
    """Return the argument `name`, which is None, one flag or one for each variable, as a mask."""
    mask = np.asarray(False if flags is None else flags, object)
    if mask.shape not in ((), (1,), (variable_count,)) or not all(
        np.isscalar(flag) and flag in (0, 1) for flag in mask.flat
    ):
        raise InputError(
            f"{name} needs one true or false for each of {variable_count} variables: {flags!r}."
        )
    return np.broadcast_to(mask.astype(bool), variable_count)
