import pytest

import fmc
from fmc.parallel.workers import create_pool, map_in_order


@pytest.mark.parametrize("workers", ["many", "ray:0", "ray:x", 1.5])
def test_invalid_workers_argument_is_rejected(plane, workers):
    with pytest.raises(fmc.InputError, match="workers must be"):
        fmc.plan(plane, horizon=5, workers=workers)


def test_one_worker_or_one_job_runs_in_this_process():
    assert create_pool(abs, 1) is None
    calls = []
    list(map_in_order(calls.append, [("job",)], workers=8))
    assert calls == ["job"]
