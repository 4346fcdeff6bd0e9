"""Tests whether an objective still returns the values that a checkpoint has stored."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from fmc.optimize.evaluation_log import EvaluationLog
from fmc.optimize.objective import Failure
from fmc.utils.types import Array

RELATIVE_TOLERANCE = 1e-9
ABSOLUTE_TOLERANCE = 1e-12
"""Allows for rounding errors in a value near 0. It is scaled down if all values are below 1."""
MAX_ATTEMPTS = 5
"""A failed evaluation is attempted this many times, because the failure may be random."""
SAMPLE_COUNT = 10
MAX_STANDARD_SCORE = 3
"""A noisy objective is accepted after one sample within this many standard deviations."""
SIGNIFICANCE_LEVEL = 1e-4
MIN_STORED_SAMPLES = 5
"""With fewer samples of one point, the noise is bounded by the spread of `RECENT_VALUE_COUNT`."""
RECENT_VALUE_COUNT = 20
_MAD_TO_STANDARD_DEVIATION = 1.4826  # for a normal distribution


class ObjectiveMismatchError(Exception):
    """The objective does not reproduce a stored value. The message gives both values."""


@dataclass
class ObjectiveVerifier:
    """Evaluates stored points again. The new values are neither stored nor counted.

    Attributes:
        log: The stored evaluations.
        evaluate_point: Returns the value to minimize at one `x`.
        sign: −1 if the user's function is maximized, and 1 otherwise.
        is_code_changed: Whether the objective's fingerprint is new.
    """

    log: EvaluationLog
    evaluate_point: Callable[[Array], float]
    sign: float
    is_code_changed: bool

    def __post_init__(self) -> None:
        values = self.log.get_point_values()
        finite_mask = np.isfinite(values)
        self._xs = self.log.get_points()[finite_mask]
        self._values = values[finite_mask]
        scale = min(np.abs(self._values).max(initial=0), 1)
        self._absolute_tolerance = ABSOLUTE_TOLERANCE * scale

    def verify_values(self, is_noisy: bool, best_value: float | None) -> None:
        """Compare the objective with the stored values.

        Args:
            is_noisy: Whether the objective is declared as noisy.
            best_value: The value of the stored result, if known. Under constraints it need not be
                the lowest.

        Raises:
            ObjectiveMismatchError: If they differ by more than rounding errors or noise.
        """
        if not len(self._values):
            return
        try:
            if is_noisy or not self._verify_exact_values(best_value):
                self._verify_mean()
        except _ProgramOutageError as outage:
            warnings.warn(
                f"The checkpoint's values cannot be verified, because a run failed. {outage}",
                stacklevel=1,
            )

    def _verify_exact_values(self, best_value: float | None) -> bool:
        """Return false if the objective turns out to be noisy."""
        best_indices = np.flatnonzero(self._values == best_value)
        best_index = int(best_indices[0] if len(best_indices) else self._values.argmin())
        # Different functions often agree at the minimum, so a doubtful case needs a second point.
        for index in dict.fromkeys([best_index, self._find_median_index()]):
            stored_value = self._values[index]
            value = self._sample_value(index)
            if not self._is_close(value, stored_value):
                if self._sample_value(index) != value:
                    return False
                raise self._make_error(stored_value, value)
            is_precise = math.isclose(value, stored_value, rel_tol=RELATIVE_TOLERANCE)
            if is_precise and not self.is_code_changed:
                break
        return True

    def _verify_mean(self) -> None:
        """Apply Student's two-sample t-test at one point, unless one sample is as expected."""
        # The lowest single sample is biased, so it cannot represent the mean at its point.
        index = self._find_median_index()
        if resampled := self.log.find_resampled_point():
            index = int((self._xs == resampled[0]).all(axis=1).argmax())
        stored = self._values[(self._xs == self._xs[index]).all(axis=1)]
        if len(stored) >= MIN_STORED_SAMPLES:
            deviation = stored.std(ddof=1)
        else:
            recent = self._values[-RECENT_VALUE_COUNT:]
            deviation = _MAD_TO_STANDARD_DEVIATION * np.median(np.abs(recent - np.median(recent)))
        samples = [self._sample_value(index)]
        is_expected = abs(samples[0] - stored.mean()) <= MAX_STANDARD_SCORE * deviation
        if is_expected and not self.is_code_changed:
            return
        samples += [self._sample_value(index) for _ in range(SAMPLE_COUNT - 1)]
        mean = float(np.mean(samples))
        if self._is_close(mean, stored.mean()):
            return
        if _compute_p_value(stored, np.array(samples)) < SIGNIFICANCE_LEVEL:
            raise self._make_error(stored.mean(), mean)

    def _sample_value(self, index: int) -> float:
        for _ in range(MAX_ATTEMPTS):
            value = self.evaluate_point(self._xs[index])
            if math.isfinite(value):
                return value
        if isinstance(value, Failure) and not self.is_code_changed:
            raise _ProgramOutageError(value.reason)
        raise self._make_error(self._values[index], value)

    def _find_median_index(self) -> int:
        return int(np.argsort(self._values)[len(self._values) // 2])

    def _is_close(self, value: float, stored_value: float) -> bool:
        return math.isclose(
            value, stored_value, rel_tol=RELATIVE_TOLERANCE, abs_tol=self._absolute_tolerance
        )

    def _make_error(self, stored_value: float, value: float) -> ObjectiveMismatchError:
        return ObjectiveMismatchError(
            f"its objective was {self.sign * stored_value:.12g} at a point where this one is "
            f"{self.sign * value:.12g}"
        )


class _ProgramOutageError(Exception):
    """An unchanged external program fails at a point at which it has succeeded."""


def _compute_p_value(first: Array, second: Array) -> float:
    """Return the two-sided p-value of the t-test. Importing `scipy.stats` would be slow."""
    degrees_of_freedom = len(first) + len(second) - 2
    variance = (len(first) * first.var() + len(second) * second.var()) / degrees_of_freedom
    standard_error = math.sqrt(variance * (1 / len(first) + 1 / len(second)))
    if not standard_error:
        return 0.0
    statistic = abs(first.mean() - second.mean()) / standard_error
    return float(2 * stdtr(degrees_of_freedom, -statistic))
