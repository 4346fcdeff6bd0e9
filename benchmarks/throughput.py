"""Measure the Atari frames per second of `fmc.plan`, against a plain `ale.act` loop.

The loop replays the planned episode. Two further runs of Ms. Pac-Man show how time and peak memory
grow with the budget.
"""

import argparse
import resource

import numpy as np
from markdown_table import print_table
from timing import compute_step_rate, measure_frame_seconds, measure_seconds, plan_with_timeline

import fmc

DEFAULT_GAMES = ["MsPacman", "Seaquest", "BeamRider"]
HORIZON = 3000
REPLAY_COUNT = 8
WARM_UP_DIVISOR = 10
SCALING_HORIZON = 1000
SCALING_BUDGETS = [30_000, 300_000]


def measure_search_rate(game, workers, horizon=HORIZON):
    """Return the planned episode, and the frames per second of its search.

    The rate excludes the final replay and the first tenth of the steps, which includes start-up.
    """
    episode, timeline = plan_with_timeline(game, horizon=horizon, rng=0, workers=workers)
    return episode, compute_step_rate(timeline, len(timeline) // WARM_UP_DIVISOR)


def compare_workers(game, first_workers, second_workers, horizon=HORIZON):
    """Return the episode, which must not depend on `workers`, and the two frame rates."""
    episode, first_rate = measure_search_rate(game, first_workers, horizon)
    second_episode, second_rate = measure_search_rate(game, second_workers, horizon)
    assert np.array_equal(episode.actions, second_episode.actions), (
        f"workers={first_workers!r} and workers={second_workers!r} gave different plans of {game}."
    )
    return episode, first_rate, second_rate


def measure_game(game, horizon):
    """Return the table row of one game."""
    episode, serial_rate, parallel_rate = compare_workers(game, 1, 2, horizon)
    loop_rate = 1 / measure_frame_seconds(episode, REPLAY_COUNT)
    return [
        game,
        round(loop_rate),
        round(serial_rate),
        f"{serial_rate / loop_rate:.0%}",
        round(parallel_rate),
        f"{parallel_rate / serial_rate:.2f}",
    ]


def measure_budget(budget):
    """Return the table row of one budget. The peak memory is that of the process so far."""
    seconds = measure_seconds(fmc.plan, "MsPacman", horizon=SCALING_HORIZON, budget=budget, rng=0)
    peak_kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return [budget, f"{seconds:.1f}", round(peak_kilobytes / 1024)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=DEFAULT_GAMES, help="default: %(default)s")
    parser.add_argument(
        "--horizon", type=int, default=HORIZON, help="frames to play (default: %(default)s)"
    )
    parser.add_argument(
        "--budgets",
        nargs="+",
        type=int,
        default=SCALING_BUDGETS,
        help="frames to simulate in the further runs (default: %(default)s)",
    )
    options = parser.parse_args()
    titles = ["Game", "`ale.act` loop, frames/s", "One worker", "Ratio", "Two workers", "Speedup"]
    print_table(titles, (measure_game(game, options.horizon) for game in options.games))
    titles = ["Budget", "Seconds", "Peak memory, MB"]
    print_table(titles, map(measure_budget, options.budgets), text_column_count=0)


if __name__ == "__main__":
    main()
