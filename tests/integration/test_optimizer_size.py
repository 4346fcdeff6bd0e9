"""`Optimizer` with many points."""

from unittest.mock import patch

import numpy as np
from scipy.spatial import KDTree

import fmc
from fmc.optimize.search_space import SearchSpace
from tests.optimize.helpers import perturb_points


def count_tell_operations(point_count):
    """Return the points that `tell` encodes, plus the neighbors that it looks up."""
    optimizer = fmc.Optimizer([(-5, 5)] * 4, rng=0)
    points = optimizer.ask(point_count).round(6)
    operation_count = 0
    encode = SearchSpace.encode
    query = KDTree.query

    def encode_and_count(space, xs):
        nonlocal operation_count
        operation_count += len(np.atleast_2d(xs))
        return encode(space, xs)

    def query_and_count(tree, point, neighbor_count, **options):
        nonlocal operation_count
        operation_count += neighbor_count
        return query(tree, point, neighbor_count, **options)

    with (
        patch.object(SearchSpace, "encode", encode_and_count),
        patch.object(KDTree, "query", query_and_count),
    ):
        # The first half is told at once, and the second in many calls.
        for part in [points[::2], *np.split(points[1::2], point_count // 20)]:
            optimizer.tell(part, (part**2).sum(axis=1))
    assert "external" not in optimizer.result.nfev_by_algorithm
    return operation_count


def test_cost_of_telling_rounded_points_is_linear():
    assert count_tell_operations(10_000) < 12 * count_tell_operations(1000)


def test_diverged_load_keeps_more_than_32_mib_of_points(tmp_path):
    # Fixed variables make the points large, and quick to compress.
    optimizer = fmc.Optimizer([(-5, 5)] * 4 + [(1, 1)] * 1996, rng=0)
    for _ in range(22):
        points = optimizer.ask(100)
        optimizer.tell(points, ((points - 1) ** 2).sum(axis=1))
    optimizer.save(tmp_path / "first.npz")
    with perturb_points():
        loaded = fmc.Optimizer.load(tmp_path / "first.npz")
    loaded.save(tmp_path / "second.npz")
    assert (loaded.result.nfev, loaded.result.fun) == (2200, optimizer.result.fun)
    with np.load(tmp_path / "first.npz") as first, np.load(tmp_path / "second.npz") as second:
        points = second["points"]
        assert points.nbytes > 2**25
        assert np.array_equal(points, first["points"])
        assert np.array_equal(second["values"], first["values"])
