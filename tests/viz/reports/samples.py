"""Small inputs for each report."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

import fmc
from fmc.behavior.comparison import Comparison
from fmc.learn.meta_rl.adaptation import Adaptation

MARKUP = "</script><img src=x onerror=alert(1)>$$x$$"


def create_comparison(scores=(1.5, None, 3.0)):
    positions = np.array([0.0, 1.0, 3.0])
    distances = np.subtract.outer(positions, positions) ** 2
    coordinates = np.column_stack([positions, np.zeros(3)])
    names = ["first.npz", MARKUP, "third.csv"]
    return Comparison(names, list(scores), distances, np.diag(distances, 1), coordinates)


def create_adaptation(task_size=2):
    """Return a result of 1 pass, 2 tasks and 3 episodes, in which episode i scores i."""
    rng = np.random.default_rng(0)
    scores = np.tile(np.arange(3.0), (1, 2, 1))
    paths = [list(rng.random((3, 5, 2))) for _ in range(2)]
    means = rng.random((1, 2, 3, 2))
    tasks = rng.random((2, task_size))
    return Adaptation(tasks, scores, scores > 1, means, np.full((1, 2, 3, 2), 0.25), paths)


def create_survey(layer="hidden"):
    """Return a stub of `Survey`, whose module requires PyTorch."""
    findings = [
        SimpleNamespace(layer=name, network=network, kind="ridge", quality={"r2": r2, "auc": auc})
        for name, network, r2, auc in [
            ("observations", "none", 0.1, 0.6),
            (layer, "trained", 0.7, 0.9),
            (layer, "untrained", 0.2, 0.65),
        ]
    ]
    return SimpleNamespace(
        findings=findings,
        best=findings[1],
        training_steps=3000,
        held_out_steps=1000,
        rows=lambda: [["layer", "r2"], [layer, "0.700"]],
    )


def create_minimum():
    """Return the fields of a `minimize` result that its report reads, and a trace."""
    minima = [(np.array([1.0, 2.0]), 0.5), (np.array([-1.0, 0.25]), 0.75)]
    result = SimpleNamespace(fun=0.5, nfev=1000, message=MARKUP, minima=minima)
    return result, [(1, 8.5), (10, 2.5), (100, 0.5)]


def load_mixture():
    return fmc.Mixture.load(Path(__file__).parents[2] / "fixtures/mixture-v1.npz")
