"""Closed-loop algorithms, which choose one action at a time."""
