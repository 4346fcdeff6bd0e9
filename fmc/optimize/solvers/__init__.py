"""The algorithms of the portfolio. Each is a generator that yields points and receives values."""
