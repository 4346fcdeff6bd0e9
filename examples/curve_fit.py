"""Fit a damped oscillation. Its frequency has many local minima, which trap a local fit."""

import numpy as np

import fmc


def predict_signal(t, amplitude, decay, frequency, phase):
    return amplitude * np.exp(-decay * t) * np.sin(frequency * t + phase)


t = np.linspace(0, 10, 300)
measured = predict_signal(t, 2.5, 0.3, 7.1, 0.8) + np.random.default_rng(0).normal(0, 0.1, len(t))

result = fmc.minimize(
    lambda x: np.mean((predict_signal(t, *x) - measured) ** 2),
    bounds=[(0, 10), (1e-3, 10), (0.1, 30), (-np.pi, np.pi)],
    log_scale=[False, True, False, False],
    rng=0,
)
print("amplitude, decay, frequency, phase:", result.x.round(2))
assert abs(result.x[2] - 7.1) < 0.05
