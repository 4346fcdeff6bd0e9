"""Measure the overhead of checkpoints and of Ray, message sizes, and the scores of islands.

The timings require an otherwise idle machine. The `ray` part starts a two-node cluster on the
loopback interface.
"""

import argparse
import os
import pickle
from contextlib import closing
from functools import partial
from multiprocessing import Pool
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from time import sleep

import numpy as np
from atari import SAMPLE_GAMES
from markdown_table import print_header, print_row
from throughput import DEFAULT_GAMES, compare_workers
from timing import (
    compute_step_rate,
    instrument_function,
    measure_seconds,
    plan_with_timeline,
    time_call,
)

import fmc
from fmc.optimize.checkpoint import MinimizeCheckpoint
from fmc.parallel.ray_pool import LOOPBACK_ENVIRONMENT, disable_api_server
from fmc.parallel.workers import create_pool
from fmc.planning.checkpoint import PlanCheckpoint
from fmc.planning.islands import deserialize_island, serialize_island
from fmc.planning.swarm_search.search import SwarmSearch
from fmc.spec import describe_environment

HORIZON = 6000
BUDGET = 30 * HORIZON
WORKER_COUNT = 2
ROUND_TRIP_COUNT = 300
MAX_WARM_ROUND_TRIP_SECONDS = 0.05
POLL_INTERVAL_SECONDS = 0.1
MESSAGE_SAMPLE_FRAME = 3000
ISLAND_SEEDS = (2, 4)
ISLAND_BUDGET_FACTOR = 1.75  # with this multiple, two islands should take no longer than one swarm


def evaluate_slow_sphere(x):
    sleep(0.01)
    return x @ x


def measure_checkpoints():
    """Time the checkpoint's own calls, because noise would hide a difference between two runs."""
    minimize = partial(fmc.minimize, bounds=[(-5, 5)] * 10, rng=0)
    jobs = {
        f"Ms. Pac-Man, {HORIZON:,} frames": partial(fmc.plan, "MsPacman", horizon=HORIZON, rng=0),
        "Acrobot": partial(fmc.plan, "Acrobot-v1", rng=0),
        "200,000 evaluations of 2 µs": partial(minimize, np.linalg.norm, max_evals=200_000),
        "400 evaluations of 10 ms": partial(minimize, evaluate_slow_sphere, max_evals=400),
    }
    print_header(["Run", "Seconds", "Time in checkpoint writes", "File size"])
    for name, run_job in jobs.items():
        with (
            TemporaryDirectory() as directory,
            instrument_function(PlanCheckpoint, "save") as plan_timer,
            instrument_function(MinimizeCheckpoint, "add_evaluations") as minimize_timer,
        ):
            path = Path(directory, "run.ckpt")
            seconds = measure_seconds(run_job, checkpoint=path)
            kilobytes = path.stat().st_size / 1000
        fraction = (plan_timer.seconds + minimize_timer.seconds) / seconds
        print_row([name, f"{seconds:.1f}", f"{fraction:.1%}", f"{kilobytes:,.0f} kB"])


def measure_round_trip_milliseconds(workers):
    """Return the median latency of one trivial job for each worker, after all have started."""
    jobs = [(1,)] * WORKER_COUNT
    with closing(create_pool(abs, workers)) as pool:
        while (
            measure_seconds(pool.map, jobs) > MAX_WARM_ROUND_TRIP_SECONDS
            or len(pool._idle) < WORKER_COUNT
        ):
            sleep(POLL_INTERVAL_SECONDS)
        return 1000 * median(measure_seconds(pool.map, jobs) for _ in range(ROUND_TRIP_COUNT))


def measure_ray():
    os.environ |= LOOPBACK_ENVIRONMENT  # Ray reads these variables on import
    import ray
    from ray.cluster_utils import Cluster

    cluster = Cluster()  # it also shuts down at exit, if a measurement fails
    with disable_api_server():
        for _ in range(WORKER_COUNT):
            cluster.add_node(num_cpus=1, include_dashboard=False)
    cluster.connect()
    print_header(["Game", "Two processes, frames/s", "Two Ray nodes, frames/s", "Ratio"])
    for game in DEFAULT_GAMES:
        _, process_rate, ray_rate = compare_workers(game, WORKER_COUNT, "ray")
        print_row([game, round(process_rate), round(ray_rate), f"{ray_rate / process_rate:.0%}"])
    process_latency = measure_round_trip_milliseconds(WORKER_COUNT)
    ray_latency = measure_round_trip_milliseconds("ray")
    print(f"\nRound trip: {process_latency:.2f} ms with processes, {ray_latency:.2f} ms with Ray")
    ray.shutdown()
    cluster.shutdown()


def measure_messages():
    """Print the sizes of a pickled state and island, partway through a standard Atari run."""
    environment = fmc.envs.Atari("MsPacman", autofire=True)
    spec = describe_environment(environment)
    search = SwarmSearch(environment, spec, budget=540_000, horizon=18_000, rng=0)
    while search.population.times.max() < MESSAGE_SAMPLE_FRAME:
        search.step()
    print(f"State: {len(pickle.dumps(search.swarm.walkers.states[0])):,} bytes")
    seconds, data = time_call(serialize_island, search)
    seconds += measure_seconds(deserialize_island, data, environment)
    print(f"Island: {len(data) / 1e6:.1f} MB, {1000 * seconds:.0f} ms to serialize and deserialize")


def run_search(game, seed, budget=BUDGET, **plan_arguments):
    """Return the score, and the seconds of the search at its rate after the first step."""
    episode, timeline = plan_with_timeline(
        game, horizon=HORIZON, budget=budget, rng=seed, **plan_arguments
    )
    return episode.score, episode.simulated / compute_step_rate(timeline)


def compare_islands(pool, game, seed):
    """Return the scores of one swarm, the better of two and two islands, and then the seconds."""
    scores, durations = np.transpose(pool.starmap(run_search, [(game, seed), (game, seed + 1)]))
    island_score, island_seconds = run_search(
        game, seed, int(ISLAND_BUDGET_FACTOR * BUDGET), islands=WORKER_COUNT, workers=WORKER_COUNT
    )
    return [scores[0], scores.max(), island_score, durations.mean(), island_seconds]


def measure_islands():
    score_titles = ["One swarm", "Best of two swarms", "Two islands"]
    print_header(["Game", "Seed", *score_titles, "Swarm seconds", "Island seconds"])
    rows = []
    with Pool(WORKER_COUNT) as pool:
        for seed in ISLAND_SEEDS:
            for game in SAMPLE_GAMES:
                row = compare_islands(pool, game, seed)
                rows.append(row)
                print_row([game, seed, *(round(value) for value in row)])
    means = (f"{geometric_mean(column):,.1f}" for column in np.transpose(rows))
    print_row(["Geometric mean", "", *means])


PARTS = {
    "checkpoints": measure_checkpoints,
    "ray": measure_ray,
    "messages": measure_messages,
    "islands": measure_islands,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all"
    )
    for name in parser.parse_args().parts:
        PARTS[name]()
        print()


if __name__ == "__main__":
    main()
