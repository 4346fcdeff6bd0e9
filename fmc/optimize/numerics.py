"""Limits of double-precision arithmetic that the solvers share."""

TINY = 1e-300
"""Added to a denominator or a tolerance to keep it positive."""
HUGE = 1e300
"""A finite substitute for infinity."""
MAX_SQUARABLE = 1e150
"""The square of a number up to this size does not overflow."""
