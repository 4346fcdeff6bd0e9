"""Behavior characterization by visited states, and maximum-entropy exploration."""
