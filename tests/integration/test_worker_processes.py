import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from itertools import islice

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import fmc
from fmc import Swarm
from fmc.parallel import Parallel, distribute_environment
from fmc.parallel.workers import map_in_order
from fmc.utils.validation import WorkerError
from tests.environments import Plane
from tests.envs.helpers import assert_outcomes_equal


def list_loky_children():
    return {
        child.pid
        for child in psutil.Process().children()
        if child.status() != psutil.STATUS_ZOMBIE and "popen_loky" in str(child.cmdline())
    }


@pytest.fixture
def count_workers():
    """Count the worker processes that this test has started and that are still running."""
    earlier_workers = list_loky_children()
    return lambda: len(list_loky_children() - earlier_workers)


class FailingPlane(Plane):
    def __init__(self, fail):
        self.fail = fail

    def step(self, states, actions, repeats):
        self.fail()


def run_swarm(environment):
    swarm = Swarm(environment, 10, rng=0)
    list(islice(swarm, 20))
    return swarm.walkers.states


def test_workers_give_the_serial_result_and_stop_on_exit(plane, count_workers):
    with distribute_environment(plane, 1) as environment:
        assert environment is plane
    with distribute_environment(plane, 3) as environment:
        np.testing.assert_array_equal(run_swarm(environment), run_swarm(plane))
        assert count_workers() == 3
        assert not hasattr(environment, "play")
    assert count_workers() == 0


def test_play_is_split_among_workers_that_stop_on_garbage_collection(count_workers):
    def step(state, action):
        return (state[0] + action, os.getpid()), action, state[0] + action >= 4

    simulator = fmc.Simulator(step, (0, 0), actions=3, observe=lambda state: state[0])
    states = simulator.reset().states.repeat(5)
    plans = np.random.default_rng(0).integers(3, size=(5, 4))
    parallel = Parallel(simulator, 2)
    transition = parallel.play(states, plans)
    assert_outcomes_equal(transition, simulator.play(states, plans))
    assert len({pid for _, pid in transition.states} - {os.getpid()}) == 2
    assert count_workers() == 2
    del parallel
    assert count_workers() == 0


def test_worker_that_exits_is_replaced_with_the_same_result(tmp_path, count_workers):
    parent_pid = os.getpid()
    marker_path = tmp_path / "exited"

    class ExitOncePlane(Plane):
        def step(self, states, actions, repeats):
            if states[0, 0] > 3 and os.getpid() != parent_pid and not marker_path.exists():
                marker_path.touch()
                os._exit(1)
            return super().step(states, actions, repeats)

    serial, parallel = (
        fmc.plan(ExitOncePlane(), horizon=30, rng=0, workers=worker_count)
        for worker_count in (1, 2)
    )
    np.testing.assert_array_equal(serial.actions, parallel.actions)
    assert marker_path.exists()
    assert count_workers() == 0


def test_repeated_worker_exit_raises_with_the_exit_code(count_workers):
    with closing(Parallel(FailingPlane(lambda: os._exit(7)), 1)) as environment:
        with pytest.raises(WorkerError, match="exit code 7"):
            Swarm(environment, rng=0).step()
        assert count_workers() == 0


def test_simulator_exception_propagates_with_its_traceback():
    with (
        closing(Parallel(FailingPlane(lambda: 1 / 0), 1)) as environment,
        pytest.raises(ZeroDivisionError) as caught,
    ):
        Swarm(environment, rng=0).step()
    assert "in step" in caught.value.__notes__[0]


@pytest.mark.parametrize("backend", ["threads", "processes", "map"])
def test_minimize_accepts_an_executor_or_a_map_function(backend):
    options = {
        "fun": lambda x: np.abs(x - 0.3).sum(),
        "bounds": [(-5, 5)] * 3,
        "max_evals": 150,
        "rng": 0,
    }
    expected = fmc.minimize(**options)
    if backend == "processes":
        executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    else:
        executor = ThreadPoolExecutor(1)
    with executor:
        result = fmc.minimize(workers=map if backend == "map" else executor, **options)
        assert executor.submit(abs, -1).result() == 1  # minimize has not shut it down
    np.testing.assert_array_equal(result.x, expected.x)
    assert result.nfev == expected.nfev


def test_islands_backtrack_from_a_delayed_death(corridor):
    episode = fmc.plan(corridor, horizon=120, budget=18_000, islands=3, rng=0)
    assert len(episode.actions) == 120
    assert episode.score == episode.actions.sum() > 100


def test_atari_islands_do_not_depend_on_the_worker_count():
    options = {"horizon": 700, "budget": 3000, "islands": 2, "rng": 0}
    serial, parallel = (
        fmc.plan("MsPacman", workers=worker_count, **options) for worker_count in (1, 2)
    )
    np.testing.assert_array_equal(serial.actions, parallel.actions)
    assert serial.simulated <= 3000
    assert serial.score > 50


def test_each_worker_computes_on_one_thread_in_the_users_environment(monkeypatch):
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.delenv(variable)

    def run_job(vector):
        thread_counts = {library["num_threads"] for library in threadpool_info()}
        return vector @ vector, thread_counts, [name for name in os.environ if "THREADS" in name]

    jobs = [(np.random.default_rng(seed).random(50_000),) for seed in range(4)]
    with threadpool_limits(2):
        serial, parallel = (list(map_in_order(run_job, jobs, workers)) for workers in (1, 2))
        assert {library["num_threads"] for library in threadpool_info()} == {2}
    assert serial == parallel
    assert all(thread_counts == {1} for _, thread_counts, _ in parallel)


def test_parallel_rejects_an_object_that_is_not_an_environment():
    with pytest.raises(fmc.InputError, match="environment must have reset and step, not 'Pong'"):
        Parallel("Pong", 2)
