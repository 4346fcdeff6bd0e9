"""Reward-free exploration, and the comparison of trajectories."""

import numpy as np
from sklearn.mixture import GaussianMixture
from timing import measure_seconds

import fmc
from interface_features.measurement import (
    PLOTTING_MODULE,
    Measurement,
    instrument_simulator,
    time_command,
    time_imports,
)

TRAJECTORY_STEPS = 1000
FEATURE_COUNT = 12
MAX_FITTED_STATES = 30_000


def measure_explore(size):
    budget = size.select_value(20_000, 2_000_000)
    epochs = size.select_value(3, 300)
    with instrument_simulator("Acrobot-v1") as timer:
        seconds = measure_seconds(
            fmc.explore, "Acrobot-v1", features=[4, 5], budget=budget, epochs=epochs, rng=0
        )
    yield Measurement("explore", seconds, timer.seconds, "simulator")
    seconds = time_command(
        f"explore Acrobot --features 4,5 --budget {budget} --epochs {epochs} "
        "--report report.html --overwrite"
    )
    baseline = time_imports("gymnasium", PLOTTING_MODULE) + timer.seconds
    yield Measurement("fmc explore --report", seconds, baseline, "simulator")


def compute_sklearn_statistics(trajectories, component_count, rng):
    """Fit a Gaussian mixture, and return the first-order statistics of each trajectory."""
    mixture = GaussianMixture(component_count, covariance_type="diag", random_state=0)
    mixture.fit(rng.permutation(np.concatenate(trajectories))[:MAX_FITTED_STATES])
    return [mixture.predict_proba(trajectory).T @ trajectory for trajectory in trajectories]


def measure_compare(size):
    rng = np.random.default_rng(0)
    component_count = size.select_value(8, 64)
    trajectories = [
        rng.normal(rng.normal(size=FEATURE_COUNT), size=(TRAJECTORY_STEPS, FEATURE_COUNT))
        for _ in range(size.select_value(4, 1000))
    ]
    baseline = measure_seconds(compute_sklearn_statistics, trajectories, component_count, rng)
    seconds = measure_seconds(
        lambda: fmc.BehaviorSpace(component_count, rng=0).fit(trajectories).distances(trajectories)
    )
    yield Measurement("BehaviorSpace", seconds, baseline, "scikit-learn")

    paths = [f"run{index}.csv" for index in range(len(trajectories))]
    for path, trajectory in zip(paths, trajectories, strict=True):
        np.savetxt(path, trajectory, fmt="%.5f", delimiter=",")
    baseline += measure_seconds(lambda: [np.loadtxt(path, delimiter=",") for path in paths])
    seconds = time_command(
        f"compare {' '.join(paths)} --components {component_count} --report report.html --overwrite"
    )
    baseline += time_imports("sklearn.mixture", PLOTTING_MODULE)
    yield Measurement("fmc compare --report", seconds, baseline, "scikit-learn")
