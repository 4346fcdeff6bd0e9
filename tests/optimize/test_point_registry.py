import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import fmc
from fmc.optimize import point_registry
from fmc.optimize.point_registry import KEY_BYTES, PointRegistry
from fmc.optimize.search_space import SearchSpace
from tests.optimize.helpers import RecordingObjective

GRID = {"bounds": [(0, 9)] * 2, "integrality": True, "rng": 0}
TABLE = np.random.default_rng(0).random((10, 10))


def read_table(x):
    return TABLE[int(x[0]), int(x[1])]


def count_distinct_points(xs):
    return len(np.unique(xs, axis=0))


@pytest.mark.parametrize("max_evals", [100, 500])
@pytest.mark.parametrize("batch_size", [None, 1, 7, 64, 300])
def test_minimize_evaluates_each_grid_point_once(batch_size, max_evals):
    objective = RecordingObjective(read_table)
    result = fmc.minimize(objective, max_evals=max_evals, batch_size=batch_size, **GRID)
    assert result.nfev == len(objective.xs) == count_distinct_points(objective.xs) == 100
    assert result.success and result.fun == TABLE.min()
    assert ("no more points" in result.message) == (max_evals > 100)


@pytest.mark.parametrize(("batch_size", "pending_limit"), [(None, 0), (1, 5), (16, 20), (300, 0)])
def test_optimizer_asks_for_each_grid_point_once(batch_size, pending_limit, tmp_path):
    optimizer = fmc.Optimizer(batch_size=batch_size, **GRID)
    asked = []
    pending = []
    for _ in range(110):
        points = optimizer.ask()
        asked.extend(points)
        pending.extend(points)
        while len(pending) > (pending_limit if len(points) else 0):
            x = pending.pop(0)
            optimizer.tell(x, read_table(x))
    assert len(asked) == count_distinct_points(asked) == 100
    optimizer.save(tmp_path / "optimizer.npz")
    for instance in (optimizer, fmc.Optimizer.load(tmp_path / "optimizer.npz")):
        assert instance.ask().shape == (0, 2)
        assert instance.result.fun == TABLE.min() and "no more points" in instance.result.message


def test_overdue_grid_point_is_retried_once():
    optimizer = fmc.Optimizer(**GRID)
    lost_point = optimizer.ask(1)[0]
    retry_count = 0
    while len(points := optimizer.ask(1)):
        if (points[0] == lost_point).all():
            retry_count += 1
        else:
            optimizer.tell(points, read_table(points[0]))
    assert (retry_count, optimizer.result.nfev) == (1, 99)


def test_grid_search_skips_warm_start_and_excluded_points():
    objective = RecordingObjective(read_table)
    constraint = LinearConstraint([1, 1], -np.inf, 9, keep_feasible=True)
    fmc.minimize(objective, warm_start=([[-0.0, 0]], [0.5]), constraints=constraint, **GRID)
    expected = [(i, j) for i in range(10) for j in range(10) if 0 < i + j <= 9]
    assert sorted(map(tuple, objective.xs)) == expected


def test_noisy_grid_search_repeats_points():
    assert fmc.minimize(read_table, noisy=True, max_evals=300, **GRID).nfev == 300


def test_registry_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(point_registry, "MAX_CACHED_VALUES", 50)
    registry = PointRegistry(SearchSpace([(0, 999)] * 100, integrality=True))
    for index in range(200):
        registry.add_values(np.full((1, 100), index), np.zeros(1))
        assert len(registry) <= 50
    assert {len(key) for key in registry.values} == {KEY_BYTES}
