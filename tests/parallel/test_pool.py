"""Job scheduling, tested without processes."""

import threading

import pytest

from fmc import InputError
from fmc.parallel.handler import WorkerHandler
from fmc.parallel.pool import MAX_ATTEMPTS_PER_JOB, Pool, WorkerExitError
from fmc.utils.validation import WorkerError


class InProcessPool(Pool):
    """Completes the latest job first. The first `exit_count` replies are worker exits."""

    def __init__(self, function, size, exit_count=0):
        super().__init__(function, size)
        self.exit_count = exit_count
        self.messages = {}
        self._idle += [WorkerHandler(self._pickled_function) for _ in range(size)]

    def _send_message(self, worker, message):
        self.messages[worker] = message

    def _wait_for_worker(self, busy_workers):
        return busy_workers[-1]

    def _receive_message(self, worker):
        if self.exit_count > 0:
            self.exit_count -= 1
            raise WorkerExitError("exit code 9")
        return worker.run_job(self.messages.pop(worker))

    def _replace_worker(self, worker):
        self._idle.append(WorkerHandler(self._pickled_function))


JOBS = [(-1,), (-2,), (-3,)]


def test_map_orders_results_that_complete_out_of_order():
    pool = InProcessPool(abs, 2)
    assert list(pool.as_completed(JOBS)) == [(1, 2), (2, 3), (0, 1)]
    assert pool.map(JOBS) == [1, 2, 3]


def test_job_is_retried_up_to_the_attempt_limit():
    assert InProcessPool(abs, 2, exit_count=MAX_ATTEMPTS_PER_JOB - 1).map(JOBS) == [1, 2, 3]
    with pytest.raises(WorkerError, match="exit code 9"):
        InProcessPool(abs, 2, exit_count=MAX_ATTEMPTS_PER_JOB).map(JOBS)


def test_pool_closes_if_iteration_ends_with_running_jobs():
    pool = InProcessPool(abs, 2)
    results = pool.as_completed(JOBS)
    next(results)
    results.close()
    with pytest.raises(WorkerError, match="stopped"):
        pool.map(JOBS)


def test_unpicklable_function_is_rejected():
    with pytest.raises(InputError, match="workers=1"):
        InProcessPool(threading.Lock().acquire, 2)
